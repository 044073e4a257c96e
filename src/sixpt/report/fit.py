"""Figures of the data against the model."""

import numpy as np
from matplotlib.figure import Figure

from sixpt.inference.goodness import Observed
from sixpt.report.figures import COLOURS, Exhibit
from sixpt.survey.rows import PROBES, Rows

_MOST_SEGMENTS = 16  # side by side


def fit_exhibits(observed: Observed, best: np.ndarray, models: np.ndarray) -> list[Exhibit]:
    """One figure for each probe. `models` are (draws, rows), at posterior samples."""
    errors, exhibits = np.sqrt(np.diag(observed.covariance)), []
    band = np.quantile(models, [0.023, 0.977], axis=0)
    for probe in observed.rows.probes:
        chosen = observed.rows.probe == probe
        rows = observed.rows[chosen]
        figure = _probe_figure(
            rows, observed.data[chosen], errors[chosen], best[chosen], band[:, chosen]
        )
        unit = "multipole" if rows[0].is_harmonic else "angle [arcmin]"
        caption = (
            "Data, the best fit, and the band that holds 95% of the posterior's models. Within "
            f"each pair of bins, log {unit} runs from {rows.scale.min():.4g} to "
            f"{rows.scale.max():.4g}."
        )
        if observed.point_mass[chosen].any():
            caption += " The models include the best-fitting point mass."
        exhibits.append(Exhibit(probe, caption, figure))
    return exhibits


def _probe_figure(
    rows: Rows, data: np.ndarray, errors: np.ndarray, best: np.ndarray, band: np.ndarray
) -> Figure:
    segments = list(rows.segments.values())
    lines = -(-len(segments) // _MOST_SEGMENTS)
    per_line = -(-len(segments) // lines)
    figure = Figure(figsize=(min(10.0, 4 + 1.5 * per_line), 3.2 * lines))
    margins = {"left": 0.11, "right": 0.99, "top": 1 - 0.07 / lines, "bottom": 0.15 / lines}
    grid = figure.add_gridspec(lines, 1, hspace=0.3, **margins)
    log_scale = np.log(rows.scale)
    x = 0.06 + 0.88 * (log_scale - log_scale.min()) / (np.ptp(log_scale) or 1)
    symbol = r"\ell" if rows[0].is_harmonic else r"\theta"
    for line in range(lines):
        cells = grid[line].subgridspec(2, 1, height_ratios=[2, 1], hspace=0)
        top, bottom = figure.add_subplot(cells[0]), figure.add_subplot(cells[1])
        shown = segments[line * per_line : (line + 1) * per_line]
        # A NaN after each segment breaks the lines there.
        order = np.concatenate([np.append(i[np.argsort(x[i])], -1) for i in shown])
        place = np.where(order < 0, np.nan, x[order] + np.cumsum(order < 0))
        scale = rows.scale[order]
        points: dict = {"fmt": "o", "color": "k", "markersize": 2, "linewidth": 0.6}
        top.fill_between(place, *(scale * band[:, order]), color=COLOURS[0], alpha=0.3, linewidth=0)
        top.plot(place, scale * best[order], color=COLOURS[0], linewidth=1)
        top.errorbar(place, scale * data[order], scale * errors[order], **points)
        bottom.axhspan(-1, 1, color="0.9")
        bottom.plot(place, ((data - best) / errors)[order], "ko", markersize=2)
        for axes in (top, bottom):
            axes.set(xlim=(0, per_line), xticks=[])
            axes.vlines(
                range(1, len(shown)),
                0,
                1,
                "0.7",
                linewidth=0.5,
                transform=axes.get_xaxis_transform(),
            )
            axes.tick_params(labelsize=8, bottom=False)
        top.ticklabel_format(axis="y", scilimits=(-2, 3))
        top.set_ylabel(rf"${symbol}\, {PROBES[rows[0].probe].latex}$")
        bottom.set_ylabel(r"residual / $\sigma$", fontsize=9)
        labels = [", ".join(str(n) for n in rows[i[0]][1:3] if n) for i in shown]
        bottom.set_xticks(np.arange(len(shown)) + 0.5, labels)
        bottom.set_xlabel("bins" if any(labels) else rf"log ${symbol}$", fontsize=9)
    return figure
