"""Figures of baryonic feedback, after Figs. 1 to 3 and 14 to 16 of Xu et al. 2025."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sixpt.baryons.pca import Calibration
from sixpt.baryons.relation import BaryonFractionPrior
from sixpt.baryons.scenario import Scenario
from sixpt.baryons.suppression import Band
from sixpt.formats.chains import to_getdist
from sixpt.report.figures import COLOURS, panels, plain
from sixpt.survey.rows import PROBES, Rows

_K_LABEL = r"$k$ [$h$/Mpc]"
_RATIO_LABEL = r"$P_\mathrm{hydro} / P_\mathrm{gravity}$"
_FRACTION_LABEL = r"$\bar{Y}_\mathrm{b}$"
_MOST_LIBRARY_LINES = 400
_DASHES = ("-.", "--", ":")


class Marked(NamedTuple):
    """A scenario that figures name."""

    scenario: Scenario
    amplitudes: np.ndarray
    change: np.ndarray  # of the model vector


class Q1Panel(NamedTuple):
    """Posteriors whose Q1 have one scale, with the scenarios and the observed range on it."""

    samples: dict[str, tuple[np.ndarray, tuple[float, float]]]  # and the prior's bounds
    marked: Sequence[Marked]
    observed: np.ndarray | None


def scenarios_figure(
    library: Sequence[Scenario],
    marked: Sequence[Marked],
    rows: Rows,
    errors: np.ndarray,
    pcs: np.ndarray,
) -> Figure:
    """Fig. 1: power ratios, what they do to the two most affected probes, and the first PCs."""
    figure, axes = panels(2, 3, size=(4.4, 3.3))
    k = np.geomspace(0.1, 30, 120)
    for axis, z in zip(axes[:, 0], (0, 1), strict=True):
        thinned = library[:: 1 + (len(library) - 1) // _MOST_LIBRARY_LINES]
        for scenario in thinned:
            axis.plot(k, scenario.ratio(k, z), color="0.8", lw=0.4)
        _draw_ratios(axis, marked, k, z, label=z == 0)
        axis.set(ylim=(0.55, 1.2), title=f"$z$ = {z}")
    affected = _most_affected(rows, pcs[0] / errors)
    for (middle, right), members in zip(axes[:, 1:], affected, strict=False):
        scale, row = rows.scale[members], rows[int(members[0])]
        for entry, style in zip(marked, _styles(), strict=False):
            middle.plot(scale, (entry.change / errors)[members], **style)
        for number, (pc, colour) in enumerate(zip(pcs[:3], COLOURS, strict=False), 1):
            size = np.abs(pc / errors).max() or 1
            right.plot(scale, (pc / errors)[members] / size, ".-", c=colour, label=f"PC{number}")
        title = f"${PROBES[row.probe].latex}$ ({row.pair[0]}, {row.pair[1]})"
        for axis, label in ((middle, "change / error"), (right, "PC / error, peak scaled to 1")):
            axis.axhline(0, color="k", lw=0.5)
            axis.set(xscale="log", title=title, ylabel=label)
            axis.set_xlabel(r"$\ell$" if row.is_harmonic else r"$\theta$ [arcmin]")
        right.legend(fontsize="small")
    for axis in axes[len(affected) :, 1:].flat:
        axis.set_axis_off()
    _legend(figure, axes[0, 0])
    return figure


def amplitudes_figure(calibration: Calibration, marked: Sequence[Marked]) -> Figure:
    """Fig. 2: Q2 against Q1."""
    figure, [[axis]] = panels(size=(7.8, 4.4))
    q1, q2 = calibration.amplitudes.T[:2]
    known = np.isfinite(calibration.baryon_fractions)
    axis.plot(q1[~known], q2[~known], ".", color="0.6", ms=4)
    if known.any():
        dots = axis.scatter(q1[known], q2[known], 9, calibration.baryon_fractions[known])
        figure.colorbar(dots, label=_FRACTION_LABEL)
    _draw_points(axis, marked, [entry.amplitudes[1] for entry in marked])
    axis.set(xlabel="$Q_1$", ylabel="$Q_2$")
    _legend(figure, axis)
    return figure


def relation_figure(
    calibration: Calibration,
    marked: Sequence[Marked],
    prior: BaryonFractionPrior,
    alternatives: Mapping[str, float],
) -> Figure:
    """Fig. 3: Y_b against Q1. `alternatives` holds other observations' Y_b."""
    figure, [[axis]] = panels(size=(7.8, 4.4))
    fractions, relation = calibration.baryon_fractions, prior.relation
    label = plain(calibration.library)
    axis.plot(calibration.amplitudes[:, 0], fractions, ".", color="0.6", ms=4, label=label)
    y = np.linspace(0.1, 1.05, 200)
    label = f"$Q_b$ = {relation.q_b:.3g}, $Q_p$ = {relation.q_p:.3g}"
    axis.plot(relation.amplitude(y), y, "k--", label=label)
    axis.axhspan(*prior.baryon_fraction([-1, 1]), color=COLOURS[0], alpha=0.15, lw=0)
    axis.axhline(prior.baryon_fraction(0), color=COLOURS[0], label="the prior, with 68%")
    for (name, fraction), colour in zip(alternatives.items(), cycle(COLOURS[2:])):
        axis.axhline(fraction, color=colour, lw=1, ls=":", label=name)
    _draw_points(axis, marked, [entry.scenario.baryon_fraction for entry in marked])
    axis.set(xlabel="$Q_1$", ylabel=_FRACTION_LABEL)
    _legend(figure, axis)
    return figure


def q1_figure(groups: Sequence[Q1Panel]) -> Figure:
    """Fig. 14: posteriors of Q1."""
    figure, axes = panels(len(groups), size=(8.4, 4.0))
    colours = cycle(COLOURS)
    for axis, group in zip(axes[:, 0], groups, strict=True):
        for name, (q1, bounds) in group.samples.items():
            density = to_getdist({"Q1": q1[None]}, bounds={"Q1": bounds}).get1DDensity("Q1")
            axis.plot(density.x, density.P, color=next(colours), lw=2.2, label=_text(name))
        if group.observed is not None:
            axis.axvspan(*group.observed, color="0.88", lw=0, label="baryon fraction, 68%")
        for entry, style in zip(group.marked, _styles(), strict=False):
            axis.axvline(entry.amplitudes[0], label=_text(entry.scenario.name), **style)
        axis.set(xlabel="$Q_1$", ylabel="posterior density / peak", ylim=(0, 1.05))
    _legend(figure, *axes[:, 0])
    return figure


def suppression_figure(bands: Mapping[str, Band], marked: Sequence[Marked], z: float) -> Figure:
    """Fig. 15: the suppression, beside scenarios."""
    figure, [[axis]] = panels(size=(8.4, 4.0))
    _draw_bands(axis, bands)
    _draw_ratios(axis, marked, next(iter(bands.values())).k, z)
    axis.set_title(f"$z$ = {z:g}")
    _legend(figure, axis)
    return figure


def comparison_figure(
    bands: Mapping[str, Band], tables: Sequence[tuple[str, Mapping[str, np.ndarray]]], z: float
) -> Figure:
    """Fig. 16: the suppression, with one panel for each table of other results."""
    figure, axes = panels(1, len(tables), size=(5.2, 4.2), sharey=True)
    for axis, (title, results) in zip(axes[0], tables, strict=True):
        _draw_bands(axis, bands)
        looks = zip(cycle(np.roll(COLOURS, -len(bands))), cycle(("//", "\\\\", "||", "..", "xx")))
        for (name, (k, lower, upper)), (colour, hatch) in zip(results.items(), looks, strict=False):
            if len(k) == 1:
                axis.vlines(k, lower, upper, colour, lw=3, label=_text(name))
                continue
            axis.fill_between(
                k, lower, upper, fc="none", ec=colour, hatch=hatch, lw=0.8, label=_text(name)
            )
        axis.set_title(f"{plain(title)}, $z$ = {z:g}")
        axis.legend(fontsize="small", loc="lower left")
        axis.label_outer()
    return figure


def _styles() -> list[dict]:
    """The same for a scenario in every figure, and apart from the posteriors' solid lines."""
    colours = [*colormaps["Dark2"](range(8)), *colormaps["tab20b"](range(0, 20, 4))]
    return [
        {"color": colours[i % len(colours)], "ls": _DASHES[i % len(_DASHES)], "lw": 1.2}
        for i in range(len(colours) * len(_DASHES))
    ]


def _text(name: str) -> str:
    """Legends drop a label that starts with an underscore."""
    return " " * name.startswith("_") + plain(name)


def _legend(figure: Figure, *axes: Axes) -> None:
    entries: dict[str, Artist] = {}
    for axis in axes:
        handles, labels = axis.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    if entries:
        figure.legend(entries.values(), list(entries), loc="outside right upper", fontsize="small")


def _ratio_axes(axis: Axes) -> None:
    axis.axhline(1, color="k", lw=0.5)
    axis.set(xscale="log", xlabel=_K_LABEL, ylabel=_RATIO_LABEL)
    axis.margins(x=0)


def _draw_ratios(
    axis: Axes, marked: Sequence[Marked], k: np.ndarray, z: float, label: bool = True
) -> None:
    for entry, style in zip(marked, _styles(), strict=False):
        name = _text(entry.scenario.name) if label else None
        axis.plot(k, entry.scenario.ratio(k, z), label=name, **style)
    _ratio_axes(axis)


def _draw_bands(axis: Axes, bands: Mapping[str, Band]) -> None:
    for (name, band), colour in zip(bands.items(), cycle(COLOURS)):
        axis.fill_between(band.k, band.lower_68, band.upper_68, color=colour, alpha=0.25, lw=0)
        axis.plot(band.k, band.median, color=colour, lw=2.2, label=_text(name))
    _ratio_axes(axis)


def _draw_points(axis: Axes, marked: Sequence[Marked], heights: Sequence[float]) -> None:
    for entry, y, style, marker in zip(marked, heights, _styles(), cycle("osD^vPX")):
        if np.isfinite(y):
            name, colour = _text(entry.scenario.name), style["color"]
            axis.plot(entry.amplitudes[0], y, marker, color=colour, mec="k", ms=8, label=name)


def _most_affected(rows: Rows, significance: np.ndarray) -> list[np.ndarray]:
    """The rows of one tracer pair from each of two probes."""
    ranked = sorted(rows.segments.items(), key=lambda item: -np.sum(significance[item[1]] ** 2))
    best: dict[str, np.ndarray] = {}
    for (probe, _), members in ranked:
        best.setdefault(probe, members[np.argsort(rows.scale[members])])
    return list(best.values())[:2]
