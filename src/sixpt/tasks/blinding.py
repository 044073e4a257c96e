"""Checking a blind run, and revealing it."""

import json
import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from sixpt.analysis import Analysis
from sixpt.assembly.cosmology import cosmology_parameters
from sixpt.inference import criteria
from sixpt.inference.criteria import Criterion
from sixpt.inference.folder import UNBLINDING
from sixpt.inference.run import Run, RunSource, as_run, load_run
from sixpt.runtime.errors import RunError, RunWarning, SixptError
from sixpt.runtime.files import write_text
from sixpt.tasks.partitions import partition_configs
from sixpt.tasks.sampling import unblinded
from sixpt.tasks.stored import analysis_of, highest_sample

PARTITIONS = "partitions"  # the folder, within the run's
_RECORD_VERSION = 1


@dataclass(frozen=True)
class Readiness:
    """A blind run's checks. Print it, or read `criteria`."""

    criteria: tuple[Criterion, ...]
    partitions: tuple[str, ...]  # where each is kept

    @property
    def failed(self) -> list[str]:
        return [criterion.name for criterion in self.criteria if not criterion.passed]

    def __str__(self) -> str:
        return "\n".join(
            f"{'passed' if passed else 'FAILED'}  {name}. {detail}"
            for name, passed, detail in self.criteria
        )


class StillBlind(RunError):
    """A check failed, and was not overridden."""


def check_blind(
    run: RunSource,
    partitions: Sequence[RunSource] | None = None,
    *,
    analysis: Analysis | None = None,
    progress: bool = True,
) -> Readiness:
    """The checks of `unblind`, which reveal nothing."""
    run = _blind_run(run)
    return _examine(run, analysis or analysis_of(run), partitions, progress)[0]


def unblind(
    run: RunSource,
    partitions: Sequence[RunSource] | None = None,
    *,
    override: str | None = None,
    analysis: Analysis | None = None,
    progress: bool = True,
) -> Run:
    """Checks a blind run, and rewrites its folder with nothing hidden. This cannot be undone.

    `partitions` are runs on parts of the data, or with other choices; by default the usual ones
    are sampled, and revealed with the run. `override` is the reason to go on despite a failed
    check. A run with your own systematic or likelihood needs its `analysis`.
    """
    if override is not None and not (isinstance(override, str) and override.strip()):
        raise SixptError("override: give the reason, in words. It is kept with the run.")
    run = _blind_run(run)
    analysis = analysis or analysis_of(run)
    readiness, own = _examine(run, analysis, partitions, progress)
    if readiness.failed and not override:
        raise StillBlind(
            f"{run.folder}: stays blind.\n{readiness}\nFind the cause, or go on with --override "
            "REASON (override= in Python), which is recorded."
        )
    record = {
        "version": _RECORD_VERSION,
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "criteria": [criterion._asdict() for criterion in readiness.criteria],
        "partitions": list(readiness.partitions),
        "overridden": readiness.failed,
        "reason": override if readiness.failed else None,
    }
    revealed = _reveal(analysis, run, record)
    for each, part in own:
        if part.summary["blind"]:
            _reveal(each, part, record)
    return revealed


def _blind_run(source: RunSource) -> Run:
    folder = source.folder if isinstance(source, Run) else source
    if folder is None:
        raise RunError("Only a run that was kept can be unblinded: use sample(out=FOLDER).")
    if not (run := load_run(folder)).summary["blind"]:
        record = run.summary["unblinding"]
        state = f"was unblinded on {record['date']}" if record else "is not blind"
        raise RunError(f"{folder}: {state}, so there is nothing to reveal.")
    return run


def _examine(
    run: Run, analysis: Analysis, partitions: Sequence[RunSource] | None, progress: bool
) -> tuple[Readiness, list[tuple[Analysis, Run]]]:
    """The checks, and the partitions that were sampled for them."""
    highest_sample(analysis, run)  # refuses another analysis
    own = _sample_partitions(run, analysis, progress) if partitions is None else []
    given = [partitions] if isinstance(partitions, RunSource) else partitions or ()
    others = [part for _, part in own] + list(map(as_run, given))
    runs = _labelled(run, others)
    cosmology = cosmology_parameters(analysis.config)
    draws = zip(analysis.sampled, analysis.prior.draws(4096).T, strict=True)
    found = (
        criteria.convergence(runs),
        criteria.consistency(runs),
        criteria.goodness(run),
        criteria.interior(run, {name: x for name, x in draws if name not in cosmology}),
    )
    return Readiness(found, tuple(str(p.folder or p.summary["title"]) for p in others)), own


def _sample_partitions(run: Run, analysis: Analysis, progress: bool) -> list[tuple[Analysis, Run]]:
    assert run.folder is not None
    if analysis.extensions.systematics or analysis.extensions.terms:
        raise RunError(
            f"{run.folder}: has your own systematic or likelihood, which sixpt cannot split. "
            "Sample the partitions yourself, and pass them as `partitions`."
        )
    found = []
    for label, config in partition_configs(analysis).items():
        folder = run.folder / PARTITIONS / label
        if progress:
            print(f"Partition {label}, in {folder}", file=sys.stderr)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", RunWarning)  # the checks report on convergence
                found.append((part := Analysis(config), part.sample(folder, progress=progress)))
        except SixptError as error:
            raise RunError(
                f"Partition {label}: {error}\nIf {folder} is left from an earlier run, remove it. "
                "Or sample partitions of your choice, and give each with --partition."
            ) from None
    return found


def _labelled(run: Run, others: list[Run]) -> dict[str, Run]:
    runs = {"this run": run}
    for number, other in enumerate(others, 1):
        name = other.folder.resolve().name if other.folder else f"partition {number}"
        if any(np.array_equal(other.log_posterior, known.log_posterior) for known in runs.values()):
            raise RunError(f"{other.folder or name}: repeats a run. Give each partition once.")
        runs[f"{name} ({number})" if name in runs else name] = other
    return runs


def _reveal(analysis: Analysis, run: Run, record: dict[str, Any]) -> Run:
    assert run.folder is not None
    revealed = unblinded(analysis, run.folder, record)
    write_text(run.folder / UNBLINDING, json.dumps(record, indent=1) + "\n")
    return revealed
