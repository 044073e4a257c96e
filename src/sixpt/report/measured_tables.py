"""The summaries of `sixpt measure` and `sixpt psf` as rows of text."""

from collections.abc import Mapping
from typing import Any

from sixpt.measure.psf_fit import COEFFICIENTS
from sixpt.report.tables import Table, to_precision


def measurement_tables(summary: Mapping[str, Any]) -> list[Table]:
    tables = [_bins(summary), _nulls(summary), _norm(summary.get("mc_norm"))]
    return [table for table in tables if table and table.rows]


def psf_table(summary: Mapping[str, Any]) -> Table:
    rows = [
        (
            str(number),
            *(_with_error(**own[name]) for name in COEFFICIENTS),
            f"{own['chi2']:.1f} / {own['points']}",
            f"{own['p_value']:.2g}",
        )
        for number, own in enumerate(summary["bins"], 1)
    ]
    return Table("PSF coefficients", ("bin", *COEFFICIENTS, "chi2 / points", "p"), rows)


def _bins(summary: Mapping[str, Any]) -> Table:
    rows = []
    for name, own in summary["bins"].items():
        shapes = ["", "", ""]
        if "response" in own:
            mean = ", ".join(f"{component:.1e}" for component in own["mean_shear"])
            shapes = [f"{own['shape_noise']:.4f}", f"{own['response']:.4f}", mean]
        rows.append((name, str(own["count"]), f"{own['density']:.4g}", *shapes))
    header = ("bin", "count", "per arcmin2", "shape noise", "response", "mean shear")
    return Table("Bins", header, rows)


def _nulls(summary: Mapping[str, Any]) -> Table:
    rows = []
    for test in summary["null_tests"]:
        p_value = "too few patches" if test["p_value"] is None else f"{test['p_value']:.2g}"
        rows.append((test["name"], test["bins"], str(test["points"]), p_value))
    return Table("Null tests", ("null test", "bins", "points", "p"), list(rows))


def _norm(norm: Mapping[str, Any] | None) -> Table | None:
    if norm is None:
        return None
    columns = zip(norm["bands"], norm["factor"], norm["error"], strict=True)
    rows = [(f"{low}-{high}", _with_error(mean, sd)) for (low, high), mean, sd in columns]
    return Table("MC norm", ("L", f"MC norm ({'' if norm['applied'] else 'not '}applied)"), [*rows])


def _with_error(mean: float, sd: float) -> str:
    return f"{to_precision(mean, sd)} +- {to_precision(sd, sd)}"
