"""Figures of measured correlation functions, null tests and PSF statistics."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from sixpt.measure.psf_fit import PsfFit, Tau
from sixpt.report.figures import COLOURS, panels
from sixpt.survey.rows import PROBES, Rows

_ANGLE = r"$\theta$ [arcmin]"
_MOST_IN_LEGEND = 10
_NULLS = {"gamma_x": r"\gamma_\times", "w_xk": r"w_{\times\kappa}"}


def measurement_figure(
    rows: Rows, values: np.ndarray, nulls: Sequence[Mapping[str, Any]], edges: Sequence[float]
) -> Figure:
    """A panel for each probe, and one for each cross component in units of its error."""
    probes = [probe for probe in rows.probes if probe != "c_kk"]
    names = list(dict.fromkeys(test["name"] for test in nulls if any(test["errors"])))
    count = len(probes) + len(names)
    figure, axes = panels(-(-count // 4), min(count, 4), (4.0, 3.2))
    for axis, probe in zip(axes.flat, probes, strict=False):
        _draw_segments(axis, rows[rows.probe == probe], values[rows.probe == probe], marker="o")
        _finish(axis, rf"$\theta\,{PROBES[probe].latex}$ [arcmin]")
    centres = np.sqrt(np.multiply(edges[1:], edges[:-1]))
    for axis, name in zip(axes.flat[len(probes) :], names, strict=False):
        tests = [test for test in nulls if test["name"] == name and all(test["errors"] or [0])]
        for test, colour in zip(tests, cycle(COLOURS)):
            pulls = np.divide(test["values"], test["errors"])
            axis.plot(centres, pulls, "o", color=colour, markersize=3, label=test["bins"])
        axis.axhspan(-1, 1, color="0.9", zorder=0)
        _finish(axis, rf"${_NULLS[name]}$ / error")
    for axis in axes.flat[count:]:
        axis.remove()
    return figure


def tau_figure(fit: PsfFit, taus: Sequence[Tau]) -> Figure:
    """The points are multiplied by theta, so that their errors are alike."""
    figure, axes = panels(2, 3, (4.4, 3.2))
    centres = np.sqrt(fit.edges[1:] * fit.edges[:-1])
    for index, (tau, colour) in enumerate(zip(taus, cycle(COLOURS))):
        errors = np.sqrt(np.diag(tau.covariance)).reshape(tau.values.shape) * centres
        model = np.tensordot(fit.mean[index], fit.rho, 1) * centres
        shifted = centres * (fit.edges[1] / fit.edges[0]) ** (0.4 * index / len(taus))
        for field, sign in np.ndindex(3, 2):
            axis: Any = axes[sign, field]
            points = tau.values[field, sign] * centres
            style = {"color": colour, "markersize": 3, "label": f"source_{index + 1}"}
            axis.errorbar(shifted, points, errors[field, sign], fmt="o", linewidth=0.7, **style)
            axis.plot(shifted[fit.fitted], model[field, sign, fit.fitted], color=colour)
    for field, sign in np.ndindex(3, 2):
        label = rf"$\theta\,\tau_{{{'025'[field]}{'+-'[sign]}}}$ [arcmin]"
        _finish(axes[sign, field], label, legend=field == sign == 0)
    return figure


def contamination_figure(rows: Rows, best: np.ndarray, high: np.ndarray) -> Figure:
    figure, axes = panels(1, len(rows.probes))
    for axis, probe in zip(axes.flat, rows.probes, strict=True):
        own = rows.probe == probe
        _draw_segments(axis, rows[own], best[own])
        _draw_segments(axis, rows[own], high[own], linestyle="--", label=None)
        _finish(axis, rf"$\theta\,\delta{PROBES[probe].latex}$ [arcmin]")
    figure.suptitle(r"PSF contamination: best fit (solid) and $+2\sigma$ (dashed)")
    return figure


def _draw_segments(axis: Any, rows: Rows, values: np.ndarray, **style: Any) -> None:
    for ((_, (first, second)), own), colour in zip(rows.segments.items(), cycle(COLOURS)):
        defaults = {"color": colour, "markersize": 3, "label": f"{first} x {second}"}
        axis.plot(rows.scale[own], (rows.scale * values)[own], linewidth=1, **defaults | style)


def _finish(axis: Any, label: str, legend: bool = True) -> None:
    axis.axhline(0, color="0.5", linewidth=0.5)
    axis.set(xscale="log", xlabel=_ANGLE, ylabel=label)
    axis.tick_params(axis="x", which="minor", labelsize=7)
    axis.ticklabel_format(axis="y", scilimits=(-2, 3))
    if legend and 0 < len(axis.get_legend_handles_labels()[0]) <= _MOST_IN_LEGEND:
        axis.legend(fontsize=7, frameon=False)
