"""`sixpt tension`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from sixpt.cli.options import Overwrite, console, print_table
from sixpt.runtime.errors import SixptError

app = typer.Typer()


@app.command()
def tension(
    runs: Annotated[
        list[Path],
        typer.Argument(metavar="RUN RUN...", help="Runs' folders, or roots of GetDist chains."),
    ],
    parameter: Annotated[
        list[str] | None,
        typer.Option(
            "--parameter",
            "-p",
            metavar="NAME",
            help="Compare these, not the shared cosmological ones. Repeat it, or use commas.",
        ),
    ] = None,
    label: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="A name for each run, in order.")
    ] = None,
    rename: Annotated[
        list[str] | None,
        typer.Option(metavar="OLD=NEW", help="Rename a GetDist chain's column. May be repeated."),
    ] = None,
    burn_in: Annotated[
        float, typer.Option(help="The share of each GetDist file's rows to drop, like 0.3.")
    ] = 0.0,
    out: Annotated[
        Path | None, typer.Option(help="A folder for tension.json and the matrix, tension.png.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Measure the tension between each pair of posteriors, and say if they may be combined."""
    from sixpt.inference import comparison
    from sixpt.report.figures import save_figure
    from sixpt.report.tension import tension_exhibit, tension_statements, tension_table
    from sixpt.runtime.files import refuse_existing, write_text

    if label and not len(runs) == len(label) == len(set(label)):
        raise SixptError(f"--label: give a different one for each of the {len(runs)} runs.")
    paths = [out / "tension.json", out / "tension.png"] if out else []
    for path in paths:
        refuse_existing(path, overwrite)
    result = comparison.tension(
        dict(zip(label, runs, strict=True)) if label else runs,
        ",".join(parameter).replace(",", " ").split() if parameter else None,
        burn_in=burn_in,
        rename=dict(map(_renaming, rename or ())),
        progress=True,
    )
    print_table(tension_table(result))
    console.print(*tension_statements(result), sep="\n")
    if paths:
        write_text(paths[0], json.dumps(result.to_dict(), indent=1) + "\n")
        save_figure(tension_exhibit(result).figure, paths[1])
        console.print(f"Wrote {paths[0]} and {paths[1].name}.")
    for line in result.warnings:
        typer.echo(f"Warning: {line}", err=True)


def _renaming(assignment: str) -> tuple[str, str]:
    old, _, new = (part.strip() for part in assignment.partition("="))
    if not (old and new):
        raise SixptError(f"--rename {assignment}: write it as OLD=NEW, like omega_m=Omega_m.")
    return old, new
