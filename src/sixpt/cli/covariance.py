"""`sixpt covariance`."""

from pathlib import Path
from typing import Annotated

import typer

from sixpt.cli.options import ConfigArgument, Overwrite, Settings, console, load_analysis

app = typer.Typer()


@app.command()
def covariance(
    config: ConfigArgument,
    settings: Settings = None,
    out: Annotated[Path, typer.Option(help="The folder to write to.")] = Path("covariance"),
    all_rows: Annotated[
        bool, typer.Option("--all-rows", help="Include the rows that the config cuts.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Write the covariance and its terms, plot them, and print each probe's S/N."""
    from sixpt.runtime.files import refuse_existing

    paths = [out / name for name in ("covariance.npz", "correlation.png", "shares.png")]
    for path in paths:
        refuse_existing(path, overwrite)
    analysis = load_analysis(config, settings)

    from sixpt.report.covariance import correlation_figure, shares_figure
    from sixpt.report.figures import save_figure
    from sixpt.tasks.covariance import covariance_terms, signal_to_noise

    result = covariance_terms(analysis, all_rows=all_rows)
    ratios = signal_to_noise(analysis, covariance=result)
    result.save(paths[0])
    save_figure(correlation_figure(result), paths[1])
    save_figure(shares_figure(result), paths[2])

    console.print(*analysis.uncertainty.describe(), sep="\n")
    console.print(f"\n{'probe':<10}{'rows':>7}{'S/N alone':>12}{'S/N jointly':>14}")
    for name, ratio in ratios.items():
        console.print(f"{name:<10}{ratio.rows:>7}{ratio.alone:>12.2f}{ratio.jointly:>14.2f}")
    console.print(
        "Of the kept rows' data. Alone: as if no other probe were measured.\n"
        "Jointly: with the probe's block of the whole inverse covariance, as in Xu et al. 2025.\n"
        f"\nWrote {len(result.rows)} rows to {paths[0]}, with {paths[1].name} and {paths[2].name}."
    )
