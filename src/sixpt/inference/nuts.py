"""BlackJAX's no-U-turn sampler, a round of draws at a time, with each chain on its own thread."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields, replace
from threading import Event
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from blackjax.mcmc import hmc, nuts
from jax import Array

from sixpt.inference.best_fit import fiducial_mode
from sixpt.inference.coordinates import FUNNEL_TERMS, Coordinates
from sixpt.inference.target import Target
from sixpt.likelihood.posterior import Posterior
from sixpt.runtime.compiled import bind
from sixpt.runtime.parallel import core_count

WARM_UP = (30, 50, 70, 25)  # draws of each chain; the last round tunes only the step size
_MOST_DOUBLINGS = 9
STATISTICS = ("acceptance", "gradients", "divergent", "rejected", "at_prior_edge")


@dataclass(frozen=True)
class Chains:
    """All that sampling needs to go on. The next round depends on nothing else."""

    seed: int
    rounds: int
    mode: np.ndarray
    peak: float  # the log density there
    step_size: float
    metric: np.ndarray  # the inverse mass matrix
    latest: np.ndarray  # (chains, sampled)
    positions: np.ndarray  # (chains, draws, sampled), without the warm-up
    log_density: np.ndarray  # (chains, draws)
    statistics: np.ndarray  # (chains, draws, STATISTICS)

    @property
    def draws(self) -> int:
        """Of each chain."""
        return self.positions.shape[1]

    def to_arrays(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any]) -> "Chains":
        return cls(**{key: value if value.ndim else value.item() for key, value in arrays.items()})


class Nuts:
    def __init__(
        self, posterior: Posterior, make_target: Callable[[], Target], acceptance: float
    ) -> None:
        """Compiles the sampler's program and the target's side by side."""
        coordinates, size = Coordinates(posterior), len(posterior.prior.names)
        funnels = np.zeros((len(coordinates.power_laws), FUNNEL_TERMS))
        example = np.zeros(4, np.uint32), np.zeros(2 * size + 1), np.float64(1e9), np.eye(size)
        self._acceptance = acceptance
        self._draw = bind(_draw, coordinates)
        with ThreadPoolExecutor(1) as pool:
            compiled = pool.submit(self._draw, *example, funnels)
            self.target = make_target()
            compiled.result()

    def start(self, count: int, seed: int) -> Chains:
        """Chains scattered around the mode, with the Laplace approximation as their metric."""
        mode, curvature = fiducial_mode(self.target)
        stiffness, axes = np.linalg.eigh(curvature)
        root, size = axes / np.sqrt(np.maximum(stiffness, 0.5)), len(mode)
        peak = float(self.target.evaluate(mode).log_density)
        offsets = np.random.default_rng(seed).standard_normal((count, size)) @ root.T
        for offset in offsets:
            while not self.target.evaluate(mode + offset).log_density > peak - 3 * size - 10:
                offset *= 0.8
        empty = [np.zeros((count, 0, *shape)) for shape in ([size], [], [len(STATISTICS)])]
        return Chains(seed, 0, mode, peak, 0.25, root @ root.T, mode + offsets, *empty)

    def advance(self, chains: Chains, most_draws: int) -> Chains:
        """One more round, of warm-up or of kept draws."""
        warming = chains.rounds < len(WARM_UP)
        wanted = min(max(50, chains.draws // 16), most_draws - chains.draws)
        length = WARM_UP[chains.rounds] if warming else wanted
        stop = Event()

        def run(chain: int) -> tuple[np.ndarray, np.ndarray, float]:
            return self._run_chain(chains, chain, length, warming, stop)

        with ThreadPoolExecutor(core_count()) as pool:
            try:
                results = list(pool.map(run, range(len(chains.latest))))
            finally:
                stop.set()
        states, statistics, step_sizes = map(np.array, zip(*results, strict=True))
        positions, gradients = np.split(states[..., 1:], 2, axis=-1)
        chains = replace(chains, rounds=chains.rounds + 1, latest=positions[:, -1])
        if not warming:
            return replace(
                chains,
                positions=np.hstack([chains.positions, positions]),
                log_density=np.hstack([chains.log_density, states[..., 0]]),
                statistics=np.hstack([chains.statistics, statistics]),
            )
        chains = replace(chains, step_size=float(np.exp(np.log(step_sizes).mean())))
        if chains.rounds == len(WARM_UP):
            return chains
        return replace(chains, metric=_adapted_metric(chains.metric, positions, gradients))

    def _run_chain(
        self, chains: Chains, chain: int, length: int, adapt: bool, stop: Event
    ) -> tuple[np.ndarray, np.ndarray, float]:
        point = self.target.evaluate(chains.latest[chain])
        state = np.r_[point.log_density, chains.latest[chain], point.gradient]
        states, statistics, step_sizes = [], [], [np.float64(chains.step_size)]
        for draw in range(length):
            if stop.is_set():
                break
            counter = np.array([chains.seed, chain, chains.rounds, draw], np.uint32)
            state, statistic = map(
                np.asarray,
                self._draw(counter, state, step_sizes[-1], chains.metric, self.target.funnels),
            )
            states.append(state)
            statistics.append(statistic)
            gain = adapt * 2 / (draw + 2) ** 0.6  # Robbins-Monro
            step_sizes.append(step_sizes[-1] * np.exp(gain * (statistic[0] - self._acceptance)))
        settled = np.exp(np.log(step_sizes[len(states) // 3 :]).mean())
        return np.array(states), np.array(statistics), settled


def _draw(
    coordinates: Coordinates,
    counter: Array,
    state: Array,
    step_size: Array,
    metric: Array,
    funnels: Array,
) -> tuple[Array, Array]:
    """`state` is the log density, the position and the gradient, end to end."""
    key = jax.random.key(counter[0])
    for count in counter[1:]:
        key = jax.random.fold_in(key, count)
    position, gradient = jnp.split(state[1:], 2)
    new, info = nuts.build_kernel()(
        key,
        hmc.HMCState(position, state[0], gradient),
        lambda position: coordinates.log_density(position, funnels),
        step_size,
        metric,
        _MOST_DOUBLINGS,
    )
    ends = info.trajectory_leftmost_state, info.trajectory_rightmost_state
    at_edge = (ends[0].logdensity == -jnp.inf) | (ends[1].logdensity == -jnp.inf)
    stopped = ~jnp.isfinite(sum(end.logdensity + end.logdensity_grad.sum() for end in ends))
    # The step that meets a wall says nothing of the step size.
    steps = info.num_integration_steps
    acceptance = info.acceptance_rate * steps / jnp.maximum(steps - stopped, 1)
    divergent = info.is_divergent & ~stopped
    statistics = jnp.array([acceptance, steps, divergent, stopped & ~at_edge, at_edge])
    return jnp.concatenate([new.logdensity[None], new.position, new.logdensity_grad]), statistics


def _adapted_metric(metric: np.ndarray, positions: np.ndarray, gradients: np.ndarray) -> np.ndarray:
    """The geometric mean of the draws' covariance and the inverse of their gradients'.

    It is exact for a Gaussian from few draws, and otherwise lies between the posterior's extent
    and its curvature. The present metric counts as ten more draws.
    """
    root, size = np.linalg.cholesky(metric), len(metric)

    def scatter(whitened: np.ndarray) -> np.ndarray:
        centred = whitened - whitened.mean(axis=0)
        return centred.T @ centred + 10 * np.eye(size)

    def power(matrix: np.ndarray, exponent: float) -> np.ndarray:
        values, axes = np.linalg.eigh(matrix)
        return axes * values**exponent @ axes.T

    extent = scatter(np.linalg.solve(root, positions.reshape(-1, size).T).T)
    stiffness = scatter(gradients.reshape(-1, size) @ root)
    outer, inner = root @ power(stiffness, -0.5), power(stiffness, 0.5)
    adapted = outer @ power(inner @ extent @ inner, 0.5) @ outer.T
    return (adapted + adapted.T) / 2
