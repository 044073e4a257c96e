"""Figures of posteriors: contours, marginals and traces."""

from collections.abc import Mapping, Sequence

import numpy as np
from getdist import MCSamples
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from sixpt.formats.chains import HIDDEN_PREFIX, latex
from sixpt.inference.run import Run
from sixpt.report.figures import COLOURS, Exhibit, plain

_HEADLINE = ("Omega_m", "S8", "w0", "wa", "Q1", "A_IA", "sigma8", "H0", "Omega_b")
_MOST_SHOWN = 5


def headline_names(names: Sequence[str]) -> list[str]:
    """Those of `names` that a contour plot shows unless told otherwise."""
    known = [n for name in _HEADLINE for n in (name, HIDDEN_PREFIX + name) if n in names]
    return (known or list(names))[:_MOST_SHOWN]


def triangle(
    chains: Mapping[str, MCSamples], names: Sequence[str], truth: Mapping[str, float] | None = None
) -> Figure:
    """68% and 95% contours and the marginals of each labelled chain, where it has the parameter."""
    size, truth = len(names), truth or {}
    side = 1.6 * size + 1.2
    legend_left = max(side - 1.6 * (size // 2), 2.9)  # [inches], clear of the diagonal
    longest = min(max(map(len, chains)), 80) if len(chains) > 1 else None
    width = max(side + 0.2, legend_left + 0.8 + 0.08 * longest if longest else 0)
    figure = Figure(figsize=(width, side))
    margins = {"left": 0.85 / width, "bottom": 0.7 / side, "right": side / width, "top": 0.98}
    grid = figure.add_gridspec(size, size, hspace=0.05, wspace=0.05, **margins)
    limits = {name: _limits(list(chains.values()), name, truth.get(name)) for name in names}
    for row, y in enumerate(names):
        for column, x in enumerate(names[: row + 1]):
            axes = figure.add_subplot(grid[row, column], xlim=limits[x])
            for samples, colour in zip(chains.values(), COLOURS, strict=False):
                if x not in samples.index or y not in samples.index:
                    continue
                if x == y:
                    line = samples.get1DDensity(x)
                    axes.plot(line.x, line.P / line.P.max(), color=colour)
                    continue
                density = samples.get2DDensity(x, y)
                levels = np.sort(density.getContourLevels((0.683, 0.954)))
                axes.contourf(
                    density.x,
                    density.y,
                    density.P,
                    [*levels, np.inf],
                    colors=[(colour, 0.25), (colour, 0.55)],
                )
                axes.contour(density.x, density.y, density.P, levels, colors=colour, linewidths=0.8)
            for name, mark in ((x, axes.axvline), (y if y != x else None, axes.axhline)):
                if name and name in truth:
                    mark(truth[name], color="0.3", linewidth=0.7, linestyle="--")
            axes.set(ylim=(0, 1.08) if x == y else limits[y])
            axes.xaxis.set_major_locator(MaxNLocator(3, prune="both"))
            axes.yaxis.set_major_locator(MaxNLocator(3, prune="both"))
            labelled = column == 0 and x != y
            axes.tick_params(
                labelsize=8, labelbottom=row == size - 1, labelleft=labelled, left=x != y
            )
            axes.set_xlabel(f"${latex(x)}$" if row == size - 1 else "")
            axes.set_ylabel(f"${latex(y)}$" if labelled else "")
    if len(chains) > 1:
        keys = [Patch(color=colour, alpha=0.6) for colour in COLOURS[: len(chains)]]
        labels, corner = [" " + plain(label) for label in chains], (legend_left / width, 0.99)
        figure.legend(keys, labels, loc="upper left", bbox_to_anchor=corner, frameon=False)
    return figure


def posterior_exhibits(run: Run) -> list[Exhibit]:
    """GetDist leaves out what does not vary, as S8 at a fixed cosmology."""
    samples, truth = run.to_getdist(), run.summary["truth"]
    varying = {name: chains for name, chains in run.chains.items() if name in samples.index}
    marks = " Dashed lines mark the simulation's input." if truth else ""
    blind = " Hidden parameters are shown about their means." if run.summary["blind"] else ""
    contours = triangle({"": samples}, headline_names(list(varying)), truth)
    return [
        Exhibit("Posterior", f"68% and 95% contours.{marks}{blind}", contours),
        Exhibit("Marginals", "Each parameter, with one line for each chain.", _marginals(varying)),
    ]


def _marginals(parameters: Mapping[str, np.ndarray]) -> Figure:
    columns = min(6, len(parameters))
    rows = -(-len(parameters) // columns)
    figure = Figure(figsize=(1.6 * columns, 1.25 * rows))
    margins = {"left": 0.02, "right": 0.98, "top": 1 - 0.04 / rows, "bottom": 0.38 / rows}
    grid = figure.add_gridspec(rows, columns, hspace=0.7, wspace=0.15, **margins)
    for index, (name, chains) in enumerate(parameters.items()):
        axes, edges = figure.add_subplot(grid[index], yticks=[]), np.histogram_bin_edges(chains, 16)
        counts = np.array([np.histogram(chain, edges)[0] for chain in chains])
        axes.plot((edges[1:] + edges[:-1]) / 2, counts.T, color=COLOURS[0], linewidth=0.7)
        axes.xaxis.set_major_locator(MaxNLocator(3, prune="both"))
        axes.tick_params(labelsize=7)
        axes.set_xlabel(name, fontsize=8, labelpad=1)
    return figure


def _limits(chains: Sequence[MCSamples], name: str, truth: float | None) -> tuple[float, float]:
    """A chain that is far wider than most does not set the range."""
    having = [samples for samples in chains if name in samples.index]
    spans = np.array([[s.confidence(name, 1e-3, upper=up) for up in (False, True)] for s in having])
    widths = np.ptp(spans, axis=1)
    ends = [*spans[widths <= 5 * np.median(widths)].ravel(), *([] if truth is None else [truth])]
    margin = 0.04 * (max(ends) - min(ends))
    return min(ends) - margin, max(ends) + margin
