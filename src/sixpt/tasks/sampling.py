"""From an analysis to a run: sampling, resuming and writing the results."""

import warnings
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from sixpt.analysis import Analysis
from sixpt.config.loading import dump_config
from sixpt.inference import folder as run_folder
from sixpt.inference.nuts import Chains, Nuts
from sixpt.inference.run import SUMMARY, Run, load_run
from sixpt.inference.sampling import Goal, default_chain_count, sample_until_converged
from sixpt.runtime.errors import RunError, RunWarning
from sixpt.runtime.files import write_text
from sixpt.runtime.progress import Report, progress_reports
from sixpt.tasks.results import Results, inputs_of


def run_analysis(analysis: Analysis, out: Path | None, overwrite: bool, progress: bool) -> Run:
    with run_folder.locked(out) if out else nullcontext(), progress_reports(progress) as report:
        chains = None
        if out and not overwrite:
            run_folder.check_inputs(out, inputs_of(analysis))
            if finished := _finished(analysis, out):
                report(f"{out} already holds this run, finished. Nothing was changed.", 1)
                return finished
            chains = run_folder.load_checkpoint(out)
        run = _sample(analysis, out, chains, report)
    for message in run.summary["warnings"]:
        warnings.warn(message, RunWarning, stacklevel=3)
    return run


def goal_of(analysis: Analysis) -> Goal:
    settings = analysis.config.sampler
    return Goal(settings.r_minus_1, settings.ess, settings.max_draws)


def _finished(analysis: Analysis, out: Path) -> Run | None:
    if not (out / SUMMARY).exists() or not (run := load_run(out)).converged:
        return None
    goal, summary = goal_of(analysis), run.summary
    if summary["r_minus_1"] > goal.r_minus_1 or summary["sampler"]["least_ess"] < goal.ess:
        raise RunError(
            f"{out}: holds a run that finished at a looser goal. {run_folder.START_AGAIN}"
        )
    true = run.revealed()
    last = {name: true.samples[name][-1] for name in analysis.sampled}
    _check_same_posterior(out, analysis.log_posterior(last), run.log_posterior[-1, -1])
    return run


def _sample(analysis: Analysis, out: Path | None, chains: Chains | None, report: Report) -> Run:
    settings, goal = analysis.config.sampler, goal_of(analysis)
    report("Preparing the covariance and the model", None)
    posterior = analysis.posterior
    report("Compiling", None)
    nuts = Nuts(posterior, lambda: analysis.target, settings.acceptance)
    keep = partial(run_folder.save_checkpoint, out) if out else lambda chains: None
    if chains is None:
        report("Finding the peak", None)
        chains = nuts.start(settings.chains or default_chain_count(), settings.seed)
        if out:
            run_folder.begin(out, inputs_of(analysis))
    else:
        report(f"Resuming after {chains.log_density.size} draws", None)
        _check_same_posterior(out, nuts.target.evaluate(chains.mode).log_density, chains.peak)
    if out:
        write_text(out / run_folder.CONFIG, dump_config(analysis.config))
    chains, state = sample_until_converged(nuts, chains, goal, keep, report)
    report("Finding the best fit, and writing the results", 1)
    results = Results(analysis, nuts.target, chains, state, goal)
    if out:
        results.write(out)
    return replace(results.run, folder=out)


def _check_same_posterior(out: Path | None, now: object, stored: float) -> None:
    """Catches what the config does not show: a user's function, or another version of sixpt."""
    if not np.abs(np.asarray(now) - stored) < 1e-3:
        raise RunError(
            f"{out}: holds a run of another posterior: the model or a function added to it has "
            f"changed. {run_folder.START_AGAIN}"
        )
