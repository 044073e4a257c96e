"""A run's summary as rows of text, for the terminal and the report alike."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np


class Table(NamedTuple):
    title: str
    header: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]


def run_tables(summary: Mapping[str, Any]) -> list[Table]:
    tables = [_parameters(summary), _probes(summary)]
    return [table for table in tables if table.rows]


def run_statements(summary: Mapping[str, Any]) -> list[str]:
    """The goodness of fit and the diagnostics, in sentences."""
    sampler, p_value, worst = summary["sampler"], summary["p_value"], summary["r_minus_1"]
    fit = (
        f"Best fit: chi2 = {summary['chi2_best']:.1f} for {summary['n_data']} data and "
        f"{summary['effective_parameters']:.1f} effective parameters"
    )
    fit += "." if p_value is None else f" (p = {p_value:.2g})."
    parts = [f"{name} {chi2:.1f}" for name, chi2 in summary["chi2_parts"].items() if chi2]
    return [
        fit + (f" By data set: {', '.join(parts)}." if len(parts) > 1 else ""),
        f"{'Converged' if summary['converged'] else 'NOT CONVERGED'}: R-1 = "
        f"{np.inf if worst is None else worst:.4f} and ESS = {sampler['least_ess']:.0f}, from "
        f"{sampler['draws']} draws in {sampler['chains']} chains.",
        f"Trajectories: {sampler['divergent']} divergent, {sampler['rejected']} rejected where "
        f"the model is undefined, {sampler['at_prior_edge']} ended beyond the prior's edge. "
        f"Acceptance {sampler['acceptance']:.2f}.",
        *([_emulation(summary["emulator"])] if summary["emulator"] else []),
        *_blinding(summary),
    ]


def _blinding(summary: Mapping[str, Any]) -> list[str]:
    if not (record := summary["unblinding"]):
        return ["Blind: `sixpt unblind` checks this run and reveals it."] * summary["blind"]
    if not record["overridden"]:
        return [f"Unblinded on {record['date']}, with every check passed."]
    failed, reason = ", ".join(record["overridden"]), record["reason"]
    return [f"Unblinded on {record['date']} BY OVERRIDE of failed checks ({failed}): {reason}"]


def _emulation(record: Mapping[str, Any]) -> str:
    domain = f"Emulator: {record['outside_domain']:.2%} of the posterior lies outside its domain."
    if "efficiency" not in record:
        return f"{domain} The chains are not reweighted to the exact model."
    largest = max(map(abs, record["shifts_in_sd"].values()))
    return (
        f"{domain} Reweighting to the exact model kept {record['efficiency']:.1%} of the "
        f"effective samples, and moved no mean by more than {largest:.3f} sd."
    )


def to_precision(value: float | None, error: float) -> str:
    """To the second significant digit of `error`."""
    decimals = 1 - int(np.floor(np.log10(error))) if 0 < error < np.inf else 4
    return "blind" if value is None else f"{value:z.{max(decimals, 0)}f}"


def _parameters(summary: Mapping[str, Any]) -> Table:
    entries, truth = summary["parameters"], summary["truth"]
    rows = []
    for name in sorted(entries, key=lambda name: name in summary["sampled"]):
        entry = entries[name]
        values = [entry[key] for key in ("mean", "sd", "lower_68", "upper_68", "best")]
        texts = [
            to_precision(value, entry["sd"]) for value in values + ([truth[name]] if truth else [])
        ]
        rows.append((name, *texts, f"{entry['ess']:.0f}"))
    header = ("parameter", "mean", "sd", "16%", "84%", "best fit", *["input"] * bool(truth), "ESS")
    return Table("Parameters", header, rows)


def _probes(summary: Mapping[str, Any]) -> Table:
    rows = [
        (name, str(probe["n_data"]), f"{probe['chi2_best']:.1f}", f"{probe['predictive_p']:.2g}")
        for name, probe in summary["probes"].items()
    ]
    return Table("Probes", ("probe", "rows", "chi2", "posterior-predictive p"), rows)
