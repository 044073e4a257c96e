"""Running a campaign: its emulators, then its members, then its report."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sixpt.analysis import load
from sixpt.campaign.execution import sample_members
from sixpt.campaign.findings import FINDINGS_VERSION, Findings, gather
from sixpt.campaign.members import emulator_path
from sixpt.campaign.outputs import Outputs
from sixpt.campaign.plan import plan_campaign
from sixpt.config.campaign import Campaign, load_campaign
from sixpt.inference.folder import locked
from sixpt.runtime.errors import ConfigError, explained
from sixpt.runtime.files import read_json, refuse_existing, write_text
from sixpt.runtime.progress import progress_reports
from sixpt.tasks.emulator import train_emulator

PAPER = "xu-2025"
_MARK = "campaign.json"  # shows that the folder's reports are a campaign's own


def run_campaign(
    source: str | Path,
    out: str | Path,
    overrides: Mapping[str, Any] | None = None,
    *,
    parts: str | Sequence[str] = (),
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Findings:
    """Runs what is missing of a campaign file or preset, or of its `parts`, and reports on it.

    A member that fails is listed in the result, and the others go on. `overwrite` samples and
    trains everything again.
    """
    out, parts = Path(out).expanduser().resolve(), [parts] if isinstance(parts, str) else parts
    campaign = load_campaign(source, dict(overrides or {}))
    try:
        plan = plan_campaign(campaign, parts, out)
    except ConfigError as error:
        raise ConfigError(f"{source}: {error}") from None
    path = out / ("-".join(["report", *(plan.parts if parts else ())]) + ".html")
    with locked(out):
        _claim(out, path, overwrite)
        failures = {}
        for name in plan.emulators:
            try:
                _train(campaign, name, out, scheduler, overwrite, progress)
            except ValueError as error:
                failures[f"emulators/{name}"] = explained(error)
        with progress_reports(progress) as report:
            failures |= sample_members(plan.members, out, overwrite, scheduler, report)
            findings = gather(Outputs(campaign, out, failures), plan, path, scheduler, report)
        findings.write(campaign.text)
    return findings


def reproduce(
    out: str | Path, overrides: Mapping[str, Any] | None = None, **options: Any
) -> Findings:
    """The campaign of Xu et al. 2025. The options are those of `run_campaign`."""
    return run_campaign(PAPER, out, overrides, **options)


def _claim(out: Path, report: Path, overwrite: bool) -> None:
    if (out / _MARK).exists():
        read_json(out / _MARK, FINDINGS_VERSION)
        return
    for path in (report, report.with_suffix(".json")):
        refuse_existing(path, overwrite)
    write_text(out / _MARK, f'{{"version": {FINDINGS_VERSION}}}\n')


def _train(
    campaign: Campaign, name: str, out: Path, scheduler: str | None, overwrite: bool, progress: bool
) -> None:
    """Each member checks that an emulator which is already there suits it."""
    entry, path = campaign.emulators[name], emulator_path(campaign, name, out)
    if entry.file is None and (overwrite or not path.exists()):
        analysis = load(entry.config or campaign.config, entry.set)
        train_emulator(
            analysis,
            path,
            samples=entry.samples,
            scheduler=scheduler,
            overwrite=overwrite,
            progress=progress,
        )
