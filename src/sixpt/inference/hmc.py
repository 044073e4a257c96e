"""BlackJAX's Hamiltonian Monte Carlo, a round of draws at a time, on every core.

In whitened coordinates the best trajectory length is known. Drawing lengths around it needs fewer
gradients than the no-U-turn rule, and lets a batch of chains move in step.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields, replace
from threading import Event
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from blackjax.mcmc import hmc
from jax import Array

from sixpt.inference.coordinates import FUNNEL_TERMS, Coordinates
from sixpt.inference.laplace import mode_and_root
from sixpt.inference.target import Target
from sixpt.likelihood.posterior import Posterior
from sixpt.runtime.compiled import bind
from sixpt.runtime.parallel import core_count

WARM_UP = (30, 50, 80, 40)  # draws of each of four chains; the last round leaves the metric alone
STATISTICS = ("acceptance", "gradients", "divergent", "rejected", "at_prior_edge")
TOLERATED = 0.005  # the share of draws that may be in doubt
_SHORTEST = 2.0  # the mean trajectory length for a unit Gaussian
_MOST_STEPS = 128
_DIVERGENT_ENERGY = 1000


@dataclass(frozen=True)
class Chains:
    """All that sampling needs to go on. The next round depends on nothing else."""

    seed: int
    rounds: int
    mode: np.ndarray
    peak: float  # the log density there
    step_size: float
    length: float  # of the mean trajectory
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


class Sampler:
    """Moves `lanes` chains at once in one program, and each such batch on a thread of its own."""

    def __init__(
        self, posterior: Posterior, make_target: Callable[[], Target], acceptance: float, lanes: int
    ) -> None:
        """Compiles the sampler's program and the target's side by side."""
        coordinates, size = Coordinates(posterior), len(posterior.prior.names)
        funnels = np.zeros((len(coordinates.power_laws), FUNNEL_TERMS))
        example = np.zeros((lanes, 4), np.uint32), np.zeros((lanes, 2 * size + 1)), np.float64(1)
        self._acceptance, self._lanes = acceptance, lanes
        self._draw = bind(_draw_batch, coordinates)
        with ThreadPoolExecutor(1) as pool:
            compiled = pool.submit(self._draw, *example, 0, np.eye(size), funnels)
            self.target = make_target()
            compiled.result()

    def start(self, count: int, seed: int) -> Chains:
        """Chains scattered around the mode, with the Laplace approximation as their metric."""
        mode, root = mode_and_root(self.target)
        size = len(mode)
        peak = float(self.target.evaluate(mode).log_density)
        offsets = np.random.default_rng(seed).standard_normal((count, size)) @ root.T
        for offset in offsets:
            while not self.target.evaluate(mode + offset).log_density > peak - 3 * size - 10:
                offset *= 0.8
        empty = [np.zeros((count, 0, *shape)) for shape in ([size], [], [len(STATISTICS)])]
        return Chains(seed, 0, mode, peak, 0.25, _SHORTEST, root @ root.T, mode + offsets, *empty)

    def advance(self, chains: Chains, most_draws: int) -> Chains:
        """One more round, of warm-up or of kept draws."""
        warming, count = chains.rounds < len(WARM_UP), len(chains.latest)
        if warming:
            draws = round(WARM_UP[chains.rounds] * np.clip(4 / count, 0.5, 1))
        else:
            draws = min(max(50, 400 // count, chains.draws // 12), most_draws - chains.draws)
        stop = Event()

        def run(batch: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
            return self._run_batch(chains, batch, draws, warming, stop)

        with ThreadPoolExecutor(core_count()) as pool:
            try:
                results = list(pool.map(run, np.arange(count).reshape(-1, self._lanes)))
            finally:
                stop.set()
        states, statistics, step_sizes = zip(*results, strict=True)
        log_density, positions, gradients = _unpacked(np.concatenate(states))
        chains = replace(chains, rounds=chains.rounds + 1, latest=positions[:, -1])
        if warming:
            chains = replace(chains, step_size=float(np.exp(np.log(step_sizes).mean())))
        else:
            chains = replace(
                chains,
                positions=(positions := np.hstack([chains.positions, positions])),
                log_density=np.hstack([chains.log_density, log_density]),
                statistics=np.hstack([chains.statistics, np.concatenate(statistics)]),
            )
        if chains.rounds < len(WARM_UP):
            chains = replace(chains, metric=_adapted_metric(chains.metric, positions, gradients))
        chains = replace(chains, length=_trajectory_length(chains.metric, positions))
        return _started_again(chains) if _should_slow_down(chains) else chains

    def _run_batch(
        self, chains: Chains, batch: np.ndarray, draws: int, adapt: bool, stop: Event
    ) -> tuple[np.ndarray, np.ndarray, float]:
        points = map(self.target.evaluate, starts := chains.latest[batch])
        state = np.array(
            [np.r_[p.log_density, x, p.gradient] for p, x in zip(points, starts, strict=True)]
        )
        random = np.random.default_rng([chains.seed, batch[0], chains.rounds])
        states, statistics, step_sizes = [], [], [chains.step_size]
        for draw in range(draws):
            if stop.is_set():
                return np.zeros(0), np.zeros(0), 0
            # Now and then a short step lets a chain into, or out of, a narrow place.
            step = np.float64(step_sizes[-1] * (1.15 - 0.85 * random.uniform() ** 4))
            steps = int(
                np.clip(chains.length * random.uniform(0.5, 1.5) / step + 0.5, 1, _MOST_STEPS)
            )
            counters = np.array([[chains.seed, c, chains.rounds, draw] for c in batch], np.uint32)
            moved = self._draw(counters, state, step, steps, chains.metric, self.target.funnels)
            state, statistic = map(np.asarray, moved)
            states.append(state)
            statistics.append(statistic)
            if adapt:  # Robbins-Monro. A trajectory that ends in a wall says nothing of the step.
                excess = (statistic[:, 0] - self._acceptance) * (1 - statistic[:, -1])
                step_sizes.append(step_sizes[-1] * np.exp(excess.mean() / (draw + 2) ** 0.6))
        settled = np.exp(np.log(step_sizes[len(step_sizes) // 3 :]).mean())
        return np.stack(states, axis=1), np.stack(statistics, axis=1), settled


def _should_slow_down(chains: Chains) -> bool:
    """Whether more trajectories diverge than chance allows, and shorter steps can be afforded."""
    count = chains.statistics[..., STATISTICS.index("divergent")].sum()
    too_many = count > max(TOLERATED * chains.log_density.size, 4)
    return too_many and chains.length / chains.step_size < _MOST_STEPS / 4


def _started_again(chains: Chains) -> Chains:
    """With shorter steps. The draws so far count as warm-up."""
    none = {
        name: getattr(chains, name)[:, :0] for name in ("positions", "log_density", "statistics")
    }
    return replace(chains, step_size=0.7 * chains.step_size, **none)


def _unpacked(state: Any) -> tuple[Any, Any, Any]:
    """A state is the log density, the position and the gradient, end to end."""
    size = state.shape[-1] // 2
    return state[..., 0], state[..., 1 : size + 1], state[..., size + 1 :]


def _draw_batch(
    coordinates: Coordinates, counters: Array, states: Array, *settings: Array
) -> tuple[Array, Array]:
    def draw(counter: Array, state: Array) -> tuple[Array, Array]:
        return _draw(coordinates, counter, state, *settings)

    if len(states) > 1:
        return jax.vmap(draw)(counters, states)
    return jax.tree.map(lambda result: result[None], draw(counters[0], states[0]))


def _draw(
    coordinates: Coordinates,
    counter: Array,
    state: Array,
    step_size: Array,
    steps: Any,
    metric: Array,
    funnels: Array,
) -> tuple[Array, Array]:
    log_density, position, gradient = _unpacked(state)
    new, info = hmc.build_kernel()(
        jax.random.fold_in(jax.random.wrap_key_data(counter[:2]), counter[2] * 2**20 + counter[3]),
        hmc.HMCState(position, log_density, gradient),
        lambda position: coordinates.log_density(_coasting(position), funnels),
        step_size,
        metric,
        steps,
    )
    end = info.proposal
    too_fast = ~(end.momentum @ metric @ end.momentum / 2 < _DIVERGENT_ENERGY)
    divergent = too_fast | (info.is_divergent & jnp.isfinite(end.logdensity))
    undefined, at_edge = (
        jnp.array([jnp.isnan(end.logdensity), end.logdensity == -jnp.inf]) & ~too_fast
    )
    statistics = jnp.array([info.acceptance_rate, steps, divergent, undefined, at_edge])
    return jnp.concatenate([new.logdensity[None], new.position, new.logdensity_grad]), statistics


@jax.custom_vjp
def _coasting(position: Array) -> Array:
    """No force acts where the model is undefined, so the momentum still shows a divergence."""
    return position


_coasting.defvjp(lambda x: (x, None), lambda _, force: (jnp.where(jnp.isnan(force), 0, force),))


def _whitened(metric: np.ndarray, positions: np.ndarray) -> np.ndarray:
    flat = positions.reshape(-1, len(metric))
    return np.linalg.solve(np.linalg.cholesky(metric), (flat - flat.mean(axis=0)).T).T


def _trajectory_length(metric: np.ndarray, positions: np.ndarray) -> float:
    """About a quarter period of the widest direction. It settles as the draws accumulate."""
    white = _whitened(metric, positions)
    widest = np.sqrt(np.linalg.eigvalsh(white.T @ white / len(white))[-1])
    return max(_SHORTEST, 1.4 * float(widest))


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

    extent = scatter(_whitened(metric, positions))
    stiffness = scatter(gradients.reshape(-1, size) @ root)
    outer, inner = root @ power(stiffness, -0.5), power(stiffness, 0.5)
    adapted = outer @ power(inner @ extent @ inner, 0.5) @ outer.T
    return (adapted + adapted.T) / 2
