"""Tensions as a table, and as a matrix like Fig. 11 of Xu et al. 2025."""

import numpy as np
from matplotlib.patches import Rectangle

from sixpt.inference.comparison import THRESHOLD, PairTension, Tensions
from sixpt.inference.tension import MOST_SIGMA
from sixpt.report.figures import Exhibit, panels, plain
from sixpt.report.tables import Table

_LONGEST_LABEL = 32


def tension_table(tensions: Tensions) -> Table:
    rows = [
        (
            f"{pair.first} / {pair.second}",
            _sigma(pair.n_sigma) + f" ± {pair.uncertainty:.2f}" * (pair.n_sigma < MOST_SIGMA),
            _sigma(pair.gaussian),
            *("-" if shift is None else f"{shift:.2f}" for shift in (pair.shift_2d, pair.shift_s8)),
            pair.verdict,
        )
        for pair in tensions.pairs
    ]
    return Table("Tension", ("runs", "n_sigma", "Gaussian", "Omega_m-S8", "S8", "verdict"), rows)


def tension_statements(tensions: Tensions) -> list[str]:
    """What the table's numbers mean, and in which parameters."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for pair in tensions.pairs:
        groups.setdefault(pair.parameters, []).append(f"{pair.first} / {pair.second}")
    return [
        *(
            f"Compared in {', '.join(names)}"
            + (f": {'; '.join(pairs)}." if len(groups) > 1 else ".")
            for names, pairs in groups.items()
        ),
        f"Independent runs are consistent, and may be combined, below {THRESHOLD:g} sigma.",
    ]


def tension_exhibit(tensions: Tensions) -> Exhibit:
    """It shows no parameter's value, so it suits blind runs."""
    labels, size = tensions.labels, len(tensions.labels) - 1
    shown = [
        plain(s if len(s) <= _LONGEST_LABEL else "…" + s[1 - _LONGEST_LABEL :]) for s in labels
    ]
    side = 0.85 * size + 0.07 * max(map(len, shown)) + 1.2
    figure, ((axes,),) = panels(size=(side + 1.5, side))
    matrix = np.full((size, size), np.nan)
    for pair in tensions.pairs:
        row, column = labels.index(pair.second) - 1, labels.index(pair.first)
        matrix[row, column] = pair.n_sigma
        colour = "white" if pair.n_sigma > 2.6 else "black"
        axes.text(column, row, _cell(pair), ha="center", va="center", color=colour, fontsize=10)
        if pair.shared_data:
            corner = column - 0.5, row - 0.5
            axes.add_patch(Rectangle(corner, 1, 1, hatch="//", fill=False, color="0.7", lw=0))
    image = axes.imshow(matrix, cmap="YlOrRd", vmin=0, vmax=4, aspect="auto")
    axes.set_xticks(range(size), shown[:-1], rotation=35, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(size), shown[1:])
    axes.spines[:].set_visible(False)
    figure.colorbar(image, label=r"$n_\sigma$", extend="max", shrink=0.8)
    if any(pair.shared_data for pair in tensions.pairs):
        axes.set_title("Hatched pairs share data", fontsize=10)
    caption = (
        "The parameter-difference tension of each pair, with its uncertainty. It assumes "
        "independent data, so it understates the difference of a hatched pair, which shares data."
    )
    return Exhibit("Tension", caption, figure)


def _cell(pair: PairTension) -> str:
    if pair.n_sigma >= MOST_SIGMA:
        return _sigma(pair.n_sigma)
    error = f"± {pair.uncertainty:.2f}" if pair.converged else "unreliable"
    return f"{pair.n_sigma:.2f}\n{error}"


def _sigma(value: float) -> str:
    return f"> {MOST_SIGMA:g}" if value >= MOST_SIGMA else f"{value:.2f}"
