"""`sixpt init`, `inspect`, `convert`, `predict` and `simulate`."""

from pathlib import Path
from typing import Annotated

import typer

from sixpt.cli.options import (
    ConfigArgument,
    Overwrite,
    Settings,
    console,
    load_analysis,
    overrides_of,
    refuse_out,
)

app = typer.Typer()

_FORMATS = ".fits, .sacc or .hdf5 (add .gz to compress) for SACC; .dataset for CosmoLike text."
Source = Annotated[str, typer.Argument(metavar="SOURCE", help="A data file, a config or a preset.")]
Point = Annotated[
    list[str] | None,
    typer.Option(
        "--at", metavar="NAME=VALUE", help="Move a parameter, or sigma8. May be repeated."
    ),
]
TextOut = Annotated[Path | None, typer.Option("--out", help="Write to this file, not the screen.")]


@app.command()
def init(
    file: Annotated[str, typer.Argument(help="SACC, two-point FITS or a CosmoLike .dataset.")],
    settings: Settings = None,
    out: TextOut = None,
    overwrite: Overwrite = False,
) -> None:
    """Print a commented config for a data file."""
    from sixpt.tasks.starter import starter_config

    refuse_out(out, overwrite)
    _emit(starter_config(file, overrides_of(settings)), out)


@app.command()
def inspect(source: Source, settings: Settings = None) -> None:
    """Describe a data file, or what a config keeps of its data."""
    from sixpt.tasks import datasets

    console.print(str(datasets.inspect(source, overrides_of(settings))))


@app.command()
def convert(
    source: Source,
    out: Annotated[Path, typer.Argument(help=_FORMATS)],
    settings: Settings = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a data file, or a config's kept rows, in another format."""
    from sixpt.tasks import datasets

    _report(datasets.convert(source, out, overrides_of(settings), overwrite=overwrite))


@app.command()
def predict(
    config: ConfigArgument,
    settings: Settings = None,
    at: Point = None,
    out: TextOut = None,
    overwrite: Overwrite = False,
) -> None:
    """Print the model on the kept rows, as CSV."""
    refuse_out(out, overwrite)
    analysis = load_analysis(config, settings)
    from sixpt.tasks.datasets import prediction_table

    _emit(prediction_table(analysis, overrides_of(at, "--at")), out)


@app.command()
def simulate(
    config: ConfigArgument,
    out: Annotated[Path, typer.Option(help=_FORMATS)],
    settings: Settings = None,
    at: Point = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Add noise, from this seed.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a data set made by the model, with its covariance."""
    analysis = load_analysis(config, settings)
    from sixpt.tasks import datasets

    simulated = datasets.simulate(analysis, overrides_of(at, "--at"), seed)
    _report(datasets.convert(simulated, out, overwrite=overwrite))


def _emit(text: str, out: Path | None) -> None:
    from sixpt.runtime.files import write_text

    if out is None:
        typer.echo(text, nl=False)
    else:
        write_text(out, text)
        _report([out])


def _report(paths: list[Path]) -> None:
    beside = f", with {', '.join(path.name for path in paths[:-1])}" if paths[:-1] else ""
    console.print(f"Wrote {paths[-1]}{beside}.")
