"""What a campaign found, part by part, and the files that record it."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from sixpt.campaign.bias_report import bias_exhibit, bias_table
from sixpt.campaign.biases import Bias, bias_of
from sixpt.campaign.comparisons import Comparison, comparison_table, runs_table
from sixpt.campaign.figures import FIGURES
from sixpt.campaign.members import Simulated
from sixpt.campaign.numbers import NUMBERS, marginal
from sixpt.campaign.outputs import Outputs
from sixpt.campaign.plan import Plan
from sixpt.config.campaign import Item, Part
from sixpt.report.figures import Exhibit
from sixpt.report.page import page
from sixpt.report.tables import Table
from sixpt.runtime.errors import explained
from sixpt.runtime.files import write_text
from sixpt.runtime.parallel import run_tasks
from sixpt.runtime.progress import Report

FINDINGS_VERSION = 1


@dataclass
class PartFindings:
    title: str
    text: list[str]
    comparisons: list[Comparison] = field(default_factory=list)
    biases: list[Bias] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    exhibits: list[Exhibit] = field(default_factory=list)


@dataclass(repr=False)
class Findings:
    """`failures` and `warnings` say what went wrong, by member, number or figure."""

    title: str
    parts: dict[str, PartFindings]
    failures: dict[str, str]
    warnings: dict[str, str]
    report: Path

    @property
    def biases(self) -> list[Bias]:
        return [bias for part in self.parts.values() for bias in part.biases]

    def write(self, text: list[str]) -> None:
        """The report, and beside it the numbers as JSON."""
        problems = [f"{name} failed: {why}" for name, why in self.failures.items()]
        html = page(
            title=self.title,
            warnings=problems + [f"{name}: {why}" for name, why in self.warnings.items()],
            statements=text,
            parts=self.parts.values(),
            footer=f"Made by sixpt {version('sixpt')}.",
        )
        write_text(self.report, html)
        numbers = {
            name: [c._asdict() | {"sigma": c.sigma, "width_ratio": c.width_ratio} for c in found]
            for name, part in self.parts.items()
            if (found := part.comparisons)
        }
        record = {
            "version": FINDINGS_VERSION,
            "title": self.title,
            "failures": self.failures,
            "warnings": self.warnings,
            "numbers": numbers,
            "biases": [b._asdict() | {"within_budget": b.within_budget} for b in self.biases],
        }
        write_text(self.report.with_suffix(".json"), json.dumps(record, indent=1) + "\n")

    def __repr__(self) -> str:
        return f"Findings({self.title!r}, {len(self.failures)} failures, {self.report})"


def gather(
    outputs: Outputs, plan: Plan, path: Path, scheduler: str | None, report: Report
) -> Findings:
    finished = [member.name for member in plan.members if member.name not in outputs.failures]
    doubts = {name: " ".join(outputs.member(name).summary["warnings"]) for name in finished}
    warnings = {name: doubt for name, doubt in doubts.items() if doubt}
    findings = Findings(outputs.campaign.title, {}, dict(outputs.failures), warnings, path)
    items = [
        (name, index, item, is_figure)
        for is_figure in (True, False)  # a figure's slow results are then in the cache
        for name, part in plan.parts.items()
        for index, item in enumerate(part.figures if is_figure else part.numbers)
    ]
    results = {}
    for (name, index, item, is_figure), result in run_tasks(
        partial(_made, outputs), items, scheduler
    ):
        results[name, is_figure, index] = item, result
        report(f"Report: {item.label}", len(results) / len(items))
    for name, part in plan.parts.items():
        found = findings.parts[name] = PartFindings(part.title, part.text)
        _add_runs(found, part, outputs, findings.failures)
        for item, result in (results[key] for key in sorted(results) if key[0] == name):
            _add_item(found, item, result, findings.failures)
        if found.comparisons:
            found.tables.insert(0, comparison_table(found.comparisons))
        if part.simulations:
            _add_biases(found, plan.grid, outputs)
    return findings


def _made(outputs: Outputs, job: tuple[str, int, Item, bool]) -> Any:
    """The number or the figures, or else the reason why not."""
    *_, item, is_figure = job
    kind: Callable = (FIGURES if is_figure else NUMBERS)[item.kind]
    try:
        return kind(outputs, **item.arguments)
    except Exception as error:
        return explained(error)


def _add_item(found: PartFindings, item: Item, result: Any, failures: dict[str, str]) -> None:
    if isinstance(result, str):
        failures[item.label] = result
    elif isinstance(result, list):
        titles = [f"{item.label}: {e.title}" if len(result) > 1 else item.label for e in result]
        found.exhibits += [e._replace(title=t) for e, t in zip(result, titles, strict=True)]
    else:
        found.comparisons.append(Comparison(item.label, result[0], result[1], item.published))


def _add_runs(found: PartFindings, part: Part, outputs: Outputs, failures: dict[str, str]) -> None:
    names = [name for name in part.runs if f"runs/{name}" not in outputs.failures]
    runs = outputs.labelled(names)
    for name, (label, run) in zip(names, runs.items(), strict=True):
        for parameter, published in outputs.campaign.runs[name].published.items():
            try:
                estimate = marginal(run, parameter)
            except ValueError as error:
                failures[f"runs.{name}.published.{parameter}"] = str(error)
            else:
                found.comparisons.append(Comparison(f"{label}: {parameter}", *estimate, published))
    if runs:
        found.tables.append(runs_table(runs))


def _add_biases(found: PartFindings, grid: list[Simulated], outputs: Outputs) -> None:
    for point in grid:
        names = point.member.name, point.reference.name
        if point.labels and outputs.failures.keys().isdisjoint(names):
            found.biases.append(bias_of(point, *map(outputs.member, names)))
    if found.biases:
        found.tables.append(bias_table(found.biases))
    for choice in dict.fromkeys(bias.choice for bias in found.biases):
        found.exhibits.append(bias_exhibit(choice, [b for b in found.biases if b.choice == choice]))
