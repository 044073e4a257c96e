"""Sampling until the chains have converged."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sixpt.inference.diagnostics import Convergence, convergence
from sixpt.inference.hmc import WARM_UP, Chains, Sampler
from sixpt.inference.target import Target
from sixpt.runtime.progress import Report, duration


class Goal(NamedTuple):
    r_minus_1: float
    ess: float
    max_draws: int  # of each chain


class Draws(NamedTuple):
    """Equally weighted samples of each parameter, and the log posterior, as (chains, draws)."""

    values: dict[str, np.ndarray]
    log_posterior: np.ndarray
    emulation: dict[str, Any] | None = None  # an emulator's part in them, for the summary


class Sampled(NamedTuple):
    chains: Chains
    draws: Draws
    state: Convergence  # of `draws`
    goal: Goal


def sample_until_converged(
    sampler: Sampler,
    chains: Chains,
    goal: Goal,
    keep: Callable[[Chains], None],
    correct: Callable[[Draws], Draws] | None,
    report: Report,
) -> Sampled:
    """Goes on from `chains`, and hands them to `keep` after each round.

    With `correct`, the draws that it returns must meet the goal too.
    """
    seconds_per_draw, names = None, sampler.target.sampled

    def is_over(state: Convergence) -> bool:
        return state.shortfall(goal.r_minus_1, goal.ess) <= 1 or chains.draws >= goal.max_draws

    while True:
        if chains.draws:
            draws = labelled(sampler.target, chains)
            if is_over(state := convergence(draws.values, names)) and correct:
                report("Checking the emulator's draws", 1)
                state = convergence((draws := correct(draws)).values, names)
            if is_over(state):
                return Sampled(chains, draws, state, goal)
            needed = min(chains.draws * state.shortfall(goal.r_minus_1, goal.ess), goal.max_draws)
            left = seconds_per_draw and duration(seconds_per_draw * (needed - chains.draws))
            report(
                f"{chains.log_density.size} draws: R-1 = {state.r_minus_1:.3f}, "
                f"ESS = {state.ess:.0f}" + (f", about {left} left" if left else ""),
                chains.draws / needed,
            )
        elif chains.rounds < len(WARM_UP):
            report(f"Warming up, round {chains.rounds + 1} of {len(WARM_UP)}", None)
        elif chains.rounds > len(WARM_UP):
            report("Trajectories diverged: starting again with shorter steps", None)
        before, start = chains.draws, time.perf_counter()
        chains = sampler.advance(chains, goal.max_draws)
        keep(chains)
        if chains.draws:
            seconds_per_draw = (time.perf_counter() - start) / (chains.draws - before)


def labelled(target: Target, chains: Chains) -> Draws:
    shape = chains.log_density.shape
    values, jacobian = target.describe(chains.positions.reshape(-1, len(target.sampled)))
    by_name = dict(zip(target.names, values.T.reshape(-1, *shape), strict=True))
    return Draws(by_name, chains.log_density + jacobian.reshape(shape))
