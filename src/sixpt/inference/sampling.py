"""Sampling until the chains have converged."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sixpt.inference.diagnostics import Convergence, convergence
from sixpt.inference.nuts import WARM_UP, Chains, Nuts
from sixpt.inference.target import Target
from sixpt.runtime.parallel import core_count
from sixpt.runtime.progress import Report, duration


class Goal(NamedTuple):
    r_minus_1: float
    ess: float
    max_draws: int  # of each chain


def default_chain_count() -> int:
    """At least four, and the same number on every core."""
    return -(-4 // core_count()) * core_count()


def sample_until_converged(
    nuts: Nuts, chains: Chains, goal: Goal, keep: Callable[[Chains], None], report: Report
) -> tuple[Chains, Convergence]:
    """Goes on from `chains`, and hands them to `keep` after each round."""
    seconds_per_draw = None
    while True:
        if chains.draws:
            state = convergence(labelled(nuts.target, chains)[0], nuts.target.sampled)
            shortfall = state.shortfall(goal.r_minus_1, goal.ess)
            if shortfall <= 1 or chains.draws >= goal.max_draws:
                return chains, state
            needed = min(chains.draws * shortfall, goal.max_draws)
            left = seconds_per_draw and duration(seconds_per_draw * (needed - chains.draws))
            report(
                f"{chains.log_density.size} draws: R-1 = {state.r_minus_1:.3f}, "
                f"ESS = {state.ess:.0f}" + (f", about {left} left" if left else ""),
                chains.draws / needed,
            )
        elif chains.rounds < len(WARM_UP):
            report(f"Warming up, round {chains.rounds + 1} of {len(WARM_UP)}", None)
        before, start = chains.draws, time.perf_counter()
        chains = nuts.advance(chains, goal.max_draws)
        keep(chains)
        if chains.draws:
            seconds_per_draw = (time.perf_counter() - start) / (chains.draws - before)


def labelled(target: Target, chains: Chains) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each parameter as (chains, draws), and the log posterior there."""
    shape = chains.log_density.shape
    values, jacobian = target.describe(chains.positions.reshape(-1, len(target.sampled)))
    by_name = dict(zip(target.names, values.T.reshape(-1, *shape), strict=True))
    return by_name, chains.log_density + jacobian.reshape(shape)
