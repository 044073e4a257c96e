"""From an analysis to a run: sampling, resuming and writing the results."""

import warnings
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np

from sixpt.analysis import Analysis
from sixpt.config.loading import dump_config
from sixpt.inference import folder as run_folder
from sixpt.inference.hmc import Chains, Sampler
from sixpt.inference.reweighting import ExactModel
from sixpt.inference.run import SUMMARY, Run, load_run
from sixpt.inference.sampling import Draws, Goal, sample_until_converged
from sixpt.likelihood.posterior import Posterior
from sixpt.runtime.compiled import bind
from sixpt.runtime.errors import RunError, RunWarning
from sixpt.runtime.files import write_text
from sixpt.runtime.parallel import core_count
from sixpt.runtime.progress import Report, progress_reports
from sixpt.tasks.inputs import inputs_of
from sixpt.tasks.results import Results

_LANES = 8  # chains that one program moves at once, where batches are faster


def run_analysis(
    analysis: Analysis, out: Path | None, overwrite: bool, progress: bool, with_report: bool = True
) -> Run:
    analysis.require_sampled()
    with run_folder.locked(out) if out else nullcontext(), progress_reports(progress) as report:
        chains, unblinding = None, None
        if out and not overwrite:
            finished = finished_run(analysis, out)
            if finished and not (with_report and _lacks_only_report(finished, out)):
                _check_same_posterior(out, *_at_last_sample(analysis, finished))
                report(f"{out} already holds this run, finished. Nothing was changed.", 1)
                return finished
            chains = run_folder.load_checkpoint(out)
            if chains and (out / SUMMARY).exists():  # a run that was revealed stays so
                unblinding = load_run(out).summary["unblinding"]
        results = _sample(analysis, out, chains, report, unblinding)
        if out:
            results.write(out, with_report)
    for message in results.run.summary["warnings"]:
        warnings.warn(message, RunWarning, stacklevel=3)
    return replace(results.run, folder=out)


def unblinded(analysis: Analysis, folder: Path, record: dict[str, Any]) -> Run:
    """Writes a blind run's outputs again from its checkpoint, with nothing hidden."""
    with run_folder.locked(folder), progress_reports(False) as report:
        run_folder.check_inputs(folder, inputs_of(analysis))
        if (chains := run_folder.load_checkpoint(folder)) is None:
            raise RunError(f"{folder}: unblinding needs its checkpoint. Restore it from a copy.")
        results = _sample(analysis, folder, chains, report, record)
        results.write(folder, with_report=True)
    return replace(results.run, folder=folder)


def goal_of(analysis: Analysis) -> Goal:
    settings = analysis.config.sampler
    return Goal(settings.r_minus_1, settings.ess, settings.max_draws)


def finished_run(analysis: Analysis, out: Path) -> Run | None:
    """The converged run in `out`, if any. A run of another analysis is refused."""
    run_folder.check_inputs(out, inputs_of(analysis))
    if not (out / SUMMARY).exists() or not (run := load_run(out)).converged:
        return None
    goal, summary = goal_of(analysis), run.summary
    if summary["r_minus_1"] > goal.r_minus_1 or summary["sampler"]["least_ess"] < goal.ess:
        raise RunError(
            f"{out}: holds a run that finished at a looser goal. {run_folder.START_AGAIN}"
        )
    return run


def _lacks_only_report(run: Run, out: Path) -> bool:
    """As a campaign's members do."""
    resumable = (out / run_folder.CHECKPOINT).exists() and not run.summary["unblinding"]
    return resumable and not (out / run_folder.REPORT).exists()


def _at_last_sample(analysis: Analysis, run: Run) -> tuple[Any, float]:
    """The log posterior now, and as stored."""
    posterior = analysis.posterior if _is_exact(analysis) else analysis.explored
    samples = run.revealed().samples
    last = {name: samples[name][-1] for name in analysis.sampled}
    return bind(Posterior.log_posterior, posterior, "once")(last), run.log_posterior[-1, -1]


def _is_exact(analysis: Analysis) -> bool:
    """Whether its runs hold the exact model's posterior."""
    return analysis.config.sampler.reweight is not False


def _sample(
    analysis: Analysis,
    out: Path | None,
    chains: Chains | None,
    report: Report,
    unblinding: dict[str, Any] | None = None,
) -> Results:
    settings = analysis.config.sampler
    report("Preparing the covariance and the model", None)
    posterior = analysis.explored
    report("Compiling", None)
    count, lanes = _chain_layout(analysis, len(chains.latest) if chains else settings.chains)
    sampler = Sampler(posterior, lambda: analysis.target, settings.acceptance, lanes)
    if chains is None:
        report("Finding the peak", None)
        chains = sampler.start(count, settings.seed)
        if out:
            run_folder.begin(out, inputs_of(analysis))
    else:
        report(f"Resuming after {chains.log_density.size} draws", None)
        _check_same_posterior(out, sampler.target.evaluate(chains.mode).log_density, chains.peak)
    if out:
        write_text(out / run_folder.CONFIG, dump_config(analysis.config))
    keep = partial(run_folder.save_checkpoint, out) if out else lambda chains: None
    emulated = posterior is not analysis.posterior
    exact = ExactModel(analysis.posterior) if emulated and _is_exact(analysis) else None
    correct = partial(_checked_emulation, analysis, exact) if emulated else None
    sampled = sample_until_converged(sampler, chains, goal_of(analysis), keep, correct, report)
    report("Finding the best fit, and writing the results", 1)
    return Results(analysis, sampled, exact, unblinding)


def _chain_layout(analysis: Analysis, count: int | None) -> tuple[int, int]:
    """How many chains there are, and how many of them one program moves at once."""
    if analysis.explored is analysis.posterior and jax.default_backend() == "cpu":
        return count or -(-4 // core_count()) * core_count(), 1  # the same number on each core
    count = count or 2 * _LANES
    return count, max(lanes for lanes in range(1, _LANES + 1) if count % lanes == 0)


def _checked_emulation(analysis: Analysis, exact: ExactModel | None, draws: Draws) -> Draws:
    draws = exact.reweighted(draws) if exact else draws
    outside = analysis.outside_emulator(draws.values)
    return draws._replace(emulation={"outside_domain": outside, **(draws.emulation or {})})


def _check_same_posterior(out: Path | None, now: object, stored: float) -> None:
    """Catches what the config does not show: a user's function, or another version of sixpt."""
    if not np.abs(np.asarray(now) - stored) < 1e-3:
        raise RunError(
            f"{out}: holds a run of another posterior: the model or a function added to it has "
            f"changed. {run_folder.START_AGAIN}"
        )
