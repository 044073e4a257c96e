"""`sixpt unblind`."""

from pathlib import Path
from typing import Annotated

import typer

from sixpt.cli.explore import CHECK_FAILED
from sixpt.cli.inference import print_run
from sixpt.cli.options import console
from sixpt.runtime.errors import SixptError

app = typer.Typer()


@app.command()
def unblind(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A finished blind run's folder.")],
    partitions: Annotated[
        list[Path] | None,
        typer.Option(
            "--partition",
            metavar="RUN",
            help="A run on part of the data, or with other choices. May be repeated. "
            "Default: sample the usual partitions.",
        ),
    ] = None,
    no_partitions: Annotated[
        bool, typer.Option("--no-partitions", help="Sample none. That check then fails.")
    ] = False,
    check: Annotated[bool, typer.Option("--check", help="Only check: reveal nothing.")] = False,
    override: Annotated[
        str | None,
        typer.Option(metavar="REASON", help="Reveal although a check fails. This is recorded."),
    ] = None,
) -> None:
    """Check a blind run against the unblinding criteria, and reveal it if it meets them."""
    from sixpt.tasks import blinding

    if partitions and no_partitions:
        raise SixptError("Give --partition or --no-partitions, not both.")
    if check and override is not None:
        raise SixptError("--check reveals nothing, so it takes no --override.")
    chosen = [] if no_partitions else partitions or None
    if check:
        console.print(str(readiness := blinding.check_blind(run, chosen)))
        raise typer.Exit(CHECK_FAILED if readiness.failed else 0)
    try:
        revealed = blinding.unblind(run, chosen, override=override)
    except blinding.StillBlind as error:
        console.print(str(error))
        raise typer.Exit(CHECK_FAILED) from None
    record = revealed.summary["unblinding"]
    criteria = tuple(blinding.Criterion(**entry) for entry in record["criteria"])
    console.print(str(blinding.Readiness(criteria, ())), "", sep="\n")
    print_run(revealed)
