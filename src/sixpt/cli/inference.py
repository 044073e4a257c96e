"""Commands that fit the model to the data."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sixpt.cli.options import (
    ConfigArgument,
    Overwrite,
    Settings,
    console,
    load_analysis,
    print_table,
)
from sixpt.runtime.errors import RunWarning

if TYPE_CHECKING:
    from sixpt.inference.run import Run

app = typer.Typer()
NOT_CONVERGED = 3  # the exit status


@app.command()
def run(
    config: ConfigArgument,
    out: Annotated[Path, typer.Option(help="The run's folder. An interrupted run resumes.")],
    settings: Settings = None,
    overwrite: Overwrite = False,
) -> None:
    """Sample the posterior until it has converged, and write the chains and a report."""
    analysis = load_analysis(config, settings)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RunWarning)  # they are printed last, to be seen
        result = analysis.sample(out, overwrite=overwrite)
    print_run(result)
    if not result.converged:
        raise typer.Exit(NOT_CONVERGED)


def print_run(result: "Run") -> None:
    from sixpt.report.tables import run_statements, run_tables

    summary = result.summary
    console.print(summary["title"])
    for table in run_tables(summary):
        print_table(table)
    for line in [
        *summary["notes"],
        *run_statements(summary),
        f"Report: {result.folder}/report.html",
    ]:
        console.print(line)
    for line in summary["warnings"]:
        typer.echo(f"Warning: {line}", err=True)
