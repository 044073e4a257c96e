"""Sampling a campaign's members, here or on a cluster."""

import time
import uuid
import warnings
from collections import OrderedDict
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path

from sixpt.analysis import Analysis
from sixpt.campaign.members import Member
from sixpt.config.loading import in_turn, load_config
from sixpt.runtime.errors import RunWarning, explained
from sixpt.runtime.parallel import run_tasks
from sixpt.runtime.progress import Report, duration
from sixpt.tasks.sampling import finished_run, run_analysis

_KEPT_BATCHES = 2
_batches: OrderedDict[str, Analysis] = OrderedDict()  # this process's first member of each


def sample_members(
    members: Sequence[Member], out: Path, overwrite: bool, scheduler: str | None, report: Report
) -> dict[str, str]:
    """Samples those that are not finished. Returns what went wrong, by member."""
    work, failures = partial(_attempt, out, overwrite, uuid.uuid4().hex), {}
    report(f"Sampling {len(members)} analyses", 0)
    start = time.perf_counter()
    for done, (member, failure) in enumerate(run_tasks(work, members, scheduler), 1):
        if failure:
            failures[member.name] = failure
        left = duration((time.perf_counter() - start) * (len(members) / done - 1))
        state = f"FAILED: {failure}" if failure else "done"
        report(
            f"{done} of {len(members)}, about {left} left. {member.name} {state}",
            done / len(members),
        )
    return {member.name: failures[member.name] for member in members if member.name in failures}


def _attempt(out: Path, overwrite: bool, campaign: str, member: Member) -> str | None:
    """Whatever stops one member must not stop the others."""
    try:
        analysis, folder = _analysis(member, campaign), out / member.name
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RunWarning)  # the summary keeps them
            run = None if overwrite else finished_run(analysis, folder)
            # That of another version is kept only if the model is still the same.
            if run is None or run.summary["sixpt"] != version("sixpt"):
                run = run_analysis(analysis, folder, overwrite, progress=False, with_report=False)
    except Exception as error:
        return explained(error)
    return None if run.converged else run.summary["warnings"][0]


def _analysis(member: Member, campaign: str) -> Analysis:
    key = repr((campaign, member.config, member.settings))
    if (like := _batches.get(key)) is None:
        like = _batches[key] = Analysis(load_config(member.config, member.settings))
        if len(_batches) > _KEPT_BATCHES:
            _batches.popitem(last=False)
    truth = dict(member.truth)
    if member.at_prior_centre:
        prior = like.baryons.fraction_prior
        truth["data.simulate.at.Q1"] = float(prior.relation.amplitude(prior.baryon_fraction(0)))
    if not truth:
        return like
    return Analysis(load_config(member.config, in_turn(member.settings, truth)), like=like)
