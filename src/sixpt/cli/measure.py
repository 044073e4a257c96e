"""`sixpt measure`, `sixpt psf` and `sixpt mock`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from sixpt.cli.options import (
    ConfigArgument,
    Overwrite,
    Settings,
    console,
    load_analysis,
    overrides_of,
    print_table,
)
from sixpt.runtime.errors import SixptError

app = typer.Typer()
OwnConfig = Annotated[Path, typer.Argument(metavar="CONFIG", help="A YAML file.")]
Folder = Annotated[Path, typer.Option(help="The folder to write to. Interrupted counts resume.")]
_POOR_FIT = 0.01


@app.command()
def measure(
    config: OwnConfig,
    out: Folder,
    settings: Settings = None,
    plot: Annotated[bool, typer.Option("--plot", help="Draw measurement.png too.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Measure the correlation functions of catalogues and a CMB lensing map, into a SACC file."""
    _check_first("MeasureConfig", config, settings)
    with _measure_extra():
        from sixpt.report.measured_tables import measurement_tables
        from sixpt.runtime.files import refuse_existing
        from sixpt.tasks.measure import measure_catalogues

        if plot:
            refuse_existing(out / "measurement.png", overwrite)
        result = measure_catalogues(config, out, overrides_of(settings), overwrite=overwrite)
    summary = result.summary
    _print_tallies(summary)
    for table in measurement_tables(summary):
        print_table(table)
    for note in summary["notes"]:
        typer.echo(f"Warning: {note}", err=True)
    if plot:
        from sixpt.report.figures import save_figure
        from sixpt.report.measurement import measurement_figure

        nulls = summary["null_tests"], summary["edges_arcmin"]
        save_figure(measurement_figure(result.rows, result.values, *nulls), out / "measurement.png")
    if summary["reused_counts"]:
        console.print(f"Reused {summary['reused_counts']} finished pair counts.")
    console.print(f"Wrote {len(result.rows)} rows to {result.file}, with summary.json.")


@app.command()
def psf(
    config: OwnConfig,
    out: Folder,
    settings: Settings = None,
    analysis: Annotated[
        str | None,
        typer.Option(metavar="CONFIG", help="Give the contamination on this analysis's rows."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit the PSF coefficients to rho and tau statistics, and give the contamination of shear."""
    _check_first("PsfConfig", config, settings)
    target = load_analysis(analysis, None) if analysis else None
    from sixpt.report.measured_tables import psf_table
    from sixpt.tasks.psf import fit_psf

    with _measure_extra():
        result = fit_psf(config, out, overrides_of(settings), analysis=target, overwrite=overwrite)
    summary = result.summary
    _print_tallies(summary)
    print_table(psf_table(summary))
    if sizes := summary.get("delta_chi2"):
        console.print(
            f"Contamination of {analysis}: delta chi2 = {sizes['best_fit']:.3g} at the best fit, "
            f"and {sizes['plus_2_sigma']:.3g} at +2 sigma."
        )
    if poor := [str(i) for i, own in enumerate(summary["bins"], 1) if own["p_value"] < _POOR_FIT]:
        typer.echo(
            f"Warning: the fit is poor in source bin {', '.join(poor)}, so the errors of the "
            "coefficients may be too small.",
            err=True,
        )
    console.print(f"Wrote {out / 'psf.npz'}, with contamination.txt, summary.json and two figures.")


@app.command()
def mock(
    config: ConfigArgument,
    out: Annotated[Path, typer.Option(help="The folder to write to.")],
    settings: Settings = None,
    seed: Annotated[int, typer.Option(min=0, help="Which realisation.")] = 0,
    nside: Annotated[int, typer.Option(help="The HEALPix resolution of the fields.")] = 256,
    randoms: Annotated[float, typer.Option(help="Random points for each lens.")] = 5.0,
    overwrite: Overwrite = False,
) -> None:
    """Draw mock catalogues and a CMB lensing map from a simulated survey's cosmology."""
    with _measure_extra():
        from sixpt.runtime.files import refuse_existing
        from sixpt.tasks.mock import MockSurvey

    refuse_existing(out / "measure.yaml", overwrite)
    survey = MockSurvey(config, overrides_of(settings), nside=nside, randoms=randoms)
    files = survey.write(out, seed, overwrite=overwrite)
    angles = ", ".join(f"{probe} {angle:.3g}" for probe, angle in survey.smallest_angles.items())
    console.print(
        f"Wrote {', '.join(file.name for file in files)} to {out}.\n"
        f"The fields are gravity only, and hold the model from these angles [arcmin]: {angles}.\n"
        f"Next: sixpt measure {out / 'measure.yaml'} --out {out / 'measured'}\n"
        f"Then: sixpt run {out / 'fit.yaml'} --out {out / 'run'}"
    )


def _check_first(schema: str, config: Path, settings: list[str] | None) -> None:
    """A mistake in the config is reported before the slow imports."""
    from sixpt.config import loading, measure

    loading.checked(
        getattr(measure, schema), loading.read_entries(config, overrides_of(settings)), config
    )


def _print_tallies(summary: Mapping[str, Any]) -> None:
    for name, tally in summary["catalogues"].items():
        dropped = "".join(f"; dropped {count} for {why}" for why, count in tally["dropped"].items())
        console.print(f"{name}: kept {tally['kept']} of {tally['read']} rows{dropped}.")


@contextmanager
def _measure_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise SixptError(f"This needs {error.name}. Run pip install 'sixpt[measure]'.") from None
