"""Figures of a covariance."""

import numpy as np
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from sixpt.covariance.labelled import Covariance
from sixpt.report.figures import COLOURS, panels
from sixpt.survey.rows import PROBES, Rows

_MOST_PIXELS = 2000  # along each side of the matrix


def correlation_figure(covariance: Covariance) -> Figure:
    """The correlation matrix, by probe. A large one shows every n-th row."""
    rows = covariance.rows
    shown = _by_probe(rows)[:: -(-len(rows) // _MOST_PIXELS)]
    scale = np.sqrt(np.diag(covariance.matrix))[shown]
    correlation = covariance.matrix[np.ix_(shown, shown)] / np.outer(scale, scale)
    figure, ((axes,),) = panels(size=(10.0, 8.6))
    image = axes.imshow(correlation, cmap="RdBu_r", vmin=-1, vmax=1, interpolation_stage="data")
    figure.colorbar(image, label="correlation", shrink=0.8)
    for axis, line in ((axes.xaxis, axes.axvline), (axes.yaxis, axes.axhline)):
        for edge in _label_probes(axis, rows.probe[shown]):
            line(edge, color="black", linewidth=0.4)
    return figure


def shares_figure(covariance: Covariance) -> Figure:
    """Each term's share of each row's variance, in a panel for each term."""
    rows, terms = covariance.rows, covariance.terms
    order, variance = _by_probe(rows), np.diag(covariance.matrix)
    figure, grid = panels(len(terms), size=(11.0, max(2.0, 3.5 / len(terms))), sharex=True)
    for index, (axes, (name, matrix)) in enumerate(zip(grid[:, 0], terms.items(), strict=True)):
        share = 100 * (np.diag(matrix) / variance)[order]
        edges = np.arange(len(rows) + 1) - 0.5
        axes.stairs(share, edges, fill=True, color=COLOURS[index % len(COLOURS)])
        axes.set(ylabel=f"{name}\n[% of variance]", xlim=edges[[0, -1]])
        for edge in _label_probes(axes.xaxis, rows.probe[order]):
            axes.axvline(edge, color="black", linewidth=0.4)
    grid[-1, 0].set_xlabel("rows, by probe, then by pair of bins, then by angle or multipole")
    return figure


def _by_probe(rows: Rows) -> np.ndarray:
    rank = {probe: index for index, probe in enumerate(PROBES)}
    return np.array(sorted(range(len(rows)), key=lambda i: (rank[rows[i].probe], *rows[i][1:])))


def _label_probes(axis: Axis, probes: np.ndarray) -> np.ndarray:
    """Name each probe at the middle of its rows. Returns the boundaries between probes."""
    starts = np.flatnonzero(np.r_[True, probes[1:] != probes[:-1]])
    edges = np.r_[starts, len(probes)] - 0.5
    axis.set_ticks((edges[1:] + edges[:-1]) / 2, [f"${PROBES[p].latex}$" for p in probes[starts]])
    axis.set_tick_params(length=0)
    return edges[1:-1]
