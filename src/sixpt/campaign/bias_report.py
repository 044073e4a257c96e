"""The biases as a table, and as plots like Figs. 7 and 8 of Xu et al. 2025."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.lines import Line2D

from sixpt.campaign.biases import BUDGET, Bias
from sixpt.report.figures import COLOURS, Exhibit, panels, plain
from sixpt.report.tables import Table

_MOST_IN_LEGEND = 24


def bias_table(biases: Sequence[Bias]) -> Table:
    rows = [
        (
            bias.choice,
            *(label or "-" for label in (bias.baryons, bias.psf, bias.nonlinear)),
            f"{bias.bias_2d:.2f}",
            "-" if bias.bias_q1 is None else f"{bias.bias_q1:+z.2f}",
            f"{bias.budget:.2f}",
            "within" if bias.within_budget else "OVER",
        )
        for bias in biases
    ]
    header = ("choice", "baryons", "PSF", "nonlinear", "2D bias", "Q1 bias", "budget", "")
    return Table("Biases, in sigma", header, rows)


def bias_exhibit(choice: str, biases: Sequence[Bias]) -> Exhibit:
    """One column for each set of systematics, and one symbol for each scenario."""
    columns = dict(sorted({_systematics(b): b.budget for b in biases}.items(), key=lambda c: c[1]))
    scenarios = list(dict.fromkeys(bias.baryons for bias in biases))
    styles = dict(zip(scenarios, zip(cycle(COLOURS), cycle("osD^v")), strict=False))
    quantities = {"bias_2d": r"$\Omega_\mathrm{m}$-$S_8$ bias [$\sigma$]"}
    if any(bias.bias_q1 is not None for bias in biases):
        quantities["bias_q1"] = r"$Q_1$ bias [$\sigma$]"
    size = (min(3.2 + 0.9 * len(columns), 14), 2.8)
    figure, grid = panels(len(quantities), size=size, sharex=True)
    for axes, (quantity, label) in zip(grid[:, 0], quantities.items(), strict=True):
        budgets, edges = np.array(list(columns.values())), np.arange(len(columns) + 1) - 0.5
        floor = 0 if quantity == "bias_2d" else -budgets
        axes.stairs(budgets, edges, baseline=floor, fill=True, color="0.9")
        axes.axhline(0, color="0.5", linewidth=0.6)
        for bias in biases:
            place = (scenarios.index(bias.baryons) + 0.5) / len(scenarios) - 0.5
            colour, marker = styles[bias.baryons]
            x = list(columns).index(_systematics(bias)) + 0.7 * place
            axes.plot(x, getattr(bias, quantity), marker, color=colour, markersize=5)
        axes.set(ylabel=label, xlim=edges[[0, -1]])
        axes.set_xticks(range(len(columns)), map(plain, columns), fontsize=8)
    if len(scenarios) <= _MOST_IN_LEGEND:
        keys = [Line2D([], [], color=c, marker=m, linestyle="") for c, m in styles.values()]
        names = [" " + plain(name or "no scenario") for name in scenarios]
        figure.legend(keys, names, loc="outside right upper", frameon=False, fontsize=8)
    caption = (
        "The shift of the mean from that of the uncontaminated analysis, and of Q1 from the "
        f"scenario's own. Grey marks the budget: {BUDGET:g} sqrt(n) sigma for n systematics."
    )
    return Exhibit(f"Biases with the choice '{choice}'", caption, figure)


def _systematics(bias: Bias) -> str:
    labels = ("baryons" if bias.baryons else None, bias.nonlinear, bias.psf)
    return "\n+ ".join(label for label in labels if label)
