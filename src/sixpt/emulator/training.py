"""Fitting one group of networks to whitened model vectors."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from sixpt.emulator.network import Dense, Networks, Numbers, Swish
from sixpt.emulator.optimiser import Moments
from sixpt.emulator.recipe import Recipe

_STEPS = 32  # in one compiled call, after which SOAP's axes are renewed
_WARM_UP = 200  # steps
_GROWTH = 0.1  # the scale of the hidden layer's part in the exponent
_HOPELESS = 2.0  # a greater delta chi^2 draws no more attention
_EVENLY = 0.3  # the weight that every point has, in units of the mean
_PLATEAU = 1e-4  # a relative fall in the loss that counts as none


class Examples(NamedTuple):
    features: Numbers  # (points, features)
    terms: Numbers  # (points, networks, terms)
    targets: Numbers  # (points, networks, modes), in which delta chi^2 is a sum of squares


class Scales(NamedTuple):
    """What turns the trained matrices, whose entries are of order one, into networks."""

    mask: np.ndarray  # (networks, features, 1): zero for those that do not matter
    outputs: np.ndarray  # (networks, 1, terms x modes)
    knee: float


class Progress(NamedTuple):
    """All that a resumed training needs."""

    moments: list[Moments]
    epoch: int
    rate: float
    best_loss: float
    best_epoch: int


class Training:
    """`mask` is (networks, features). `fiducial` is (networks, modes), the targets' origin."""

    def __init__(
        self,
        examples: Examples,
        held_out: Examples,
        mask: np.ndarray,
        fiducial: np.ndarray,
        recipe: Recipe,
        seed: int,
    ) -> None:
        self._recipe, self._seed = recipe, seed
        rng = np.random.default_rng(seed)
        matrices, outputs = _initial(examples, mask, fiducial, recipe, rng)
        self._scales = _single(Scales(mask[..., None], outputs, recipe.knee))
        self._examples, self._held_out = jax.device_put(_single((examples, held_out)))
        moments = [Moments.start(matrix, recipe.rotate) for matrix in _single(matrices)]
        self.start = Progress(moments, 0, recipe.rate, np.inf, 0)

    def epochs(self, progress: Progress) -> Iterator[tuple[Progress, float]]:
        """Goes on from `progress`. Yields after each epoch, with the held-out loss."""
        recipe, count = self._recipe, len(self._examples.features)
        calls = -(-count // (recipe.batch * _STEPS))
        while progress.epoch < recipe.epochs:
            batches = self._batches(progress, calls * _STEPS).reshape(
                calls, _STEPS, recipe.batch, -1
            )
            steps = (
                1 + np.arange(calls * _STEPS).reshape(calls, -1) + progress.epoch * calls * _STEPS
            )
            rates = np.full(steps.shape, progress.rate)
            if recipe.patience is None:
                rates *= np.minimum(
                    steps / _WARM_UP, (1 - steps / (recipe.epochs * steps.size)) ** 1.5
                )
            moments = progress.moments
            for schedule in zip(batches, *_single((rates, steps)), strict=True):
                moments = _advance(
                    moments, self._scales, self._examples, schedule, recipe.weight_decay
                )
            loss = float(_held_out_loss([m.value for m in moments], self._scales, self._held_out))
            progress = self._after_epoch(progress._replace(moments=moments), loss)
            yield progress, loss * recipe.knee

    def networks(self, progress: Progress) -> Networks:
        return _networks([np.asarray(m.value) for m in progress.moments], self._scales)

    def _batches(self, progress: Progress, steps: int) -> np.ndarray:
        """(steps x batch, networks or 1): the points that each network sees in this epoch."""
        rng, size = np.random.default_rng([self._seed, progress.epoch]), steps * self._recipe.batch
        count = len(self._examples.features)
        if not self._recipe.focus:
            return np.resize(rng.permutation(count), (size, 1))
        matrices = [m.value for m in progress.moments]
        errors = np.asarray(_all_errors(matrices, self._scales, self._examples), float).T
        weights = np.sqrt(np.fmin(errors, _HOPELESS)) + 1e-6
        cumulative = np.cumsum(weights + _EVENLY * weights.mean(axis=1, keepdims=True), axis=1)
        evenly = (np.arange(size) + rng.random()) / size
        return np.transpose(
            [rng.permutation(np.searchsorted(c, evenly * c[-1])) for c in cumulative]
        )

    def _after_epoch(self, progress: Progress, loss: float) -> Progress:
        epoch, patience = progress.epoch + 1, self._recipe.patience
        if loss < progress.best_loss * (1 - _PLATEAU):
            return progress._replace(epoch=epoch, best_loss=loss, best_epoch=epoch)
        if patience and epoch - progress.best_epoch >= patience:
            return progress._replace(epoch=epoch, rate=progress.rate / 10, best_epoch=epoch)
        return progress._replace(epoch=epoch)


def hyperbolic_loss(delta_chi2: Array) -> Array:
    """Xu et al. 2025, Eq. 15, without its cancellation."""
    return 2 * delta_chi2 / (jnp.sqrt(1 + 2 * delta_chi2) + 1)


def _errors(matrices: list[Array], scales: Scales, examples: Examples) -> Array:
    """Delta chi^2, as (points, networks)."""
    outputs = jax.vmap(_networks(matrices, scales).__call__)(examples.features, examples.terms)
    return jnp.sum((outputs - examples.targets) ** 2, axis=2)


@jax.jit
def _all_errors(matrices: list[Array], scales: Scales, examples: Examples) -> Array:
    """In batches that stay in the processor's cache."""
    count = len(examples.features)

    def errors(chosen: Array) -> Array:
        return _errors(matrices, scales, jax.tree.map(lambda values: values[chosen], examples))

    batches = jnp.arange(count + -count % 256).reshape(-1, 256) % count
    return jax.lax.map(errors, batches).reshape(-1, len(scales.mask))[:count]


def _loss(matrices: list[Array], scales: Scales, examples: Examples) -> Array:
    """Summed over the networks, which therefore learn independently."""
    return hyperbolic_loss(_errors(matrices, scales, examples) / scales.knee).mean(axis=0).sum()


_held_out_loss = jax.jit(_loss)


@partial(jax.jit, static_argnames="weight_decay")
def _advance(
    moments: list[Moments], scales: Scales, examples: Examples, schedule: tuple, weight_decay: float
) -> list[Moments]:
    def one_step(moments: list[Moments], scheduled: tuple) -> tuple[list[Moments], None]:
        chosen, rate, step = scheduled
        own = chosen, np.arange(len(scales.mask))
        features = examples.features[chosen if chosen.shape[1] > 1 else chosen[:, 0]]
        batch = Examples(features, examples.terms[own], examples.targets[own])
        gradients = jax.grad(_loss)([m.value for m in moments], scales, batch)
        return [
            m.stepped(gradient + weight_decay * m.value, rate, step)
            for m, gradient in zip(moments, gradients, strict=True)
        ], None

    return [m.realigned() for m in jax.lax.scan(one_step, moments, schedule)[0]]


def _networks(matrices: list, scales: Scales) -> Networks:
    """Each dense layer's last row is its bias."""

    def dense(matrix: Numbers, mask: Numbers | int = 1) -> Dense:
        return Dense(matrix[:, :-1] * mask, matrix[:, -1])

    first, hidden, swish, last, *growth = matrices
    depth = len(hidden) // len(first)
    hidden, swish = (each.reshape(depth, -1, *each.shape[1:]) for each in (hidden, swish))
    return Networks(
        dense(first, scales.mask),
        tuple(map(dense, hidden)),
        tuple(Swish(1 + each[:, 0], each[:, 1]) for each in swish),
        dense(last * scales.outputs),
        (dense(growth[0], scales.mask), dense(_GROWTH * growth[1])) if growth else (),
    )


def _initial(
    examples: Examples,
    mask: np.ndarray,
    fiducial: np.ndarray,
    recipe: Recipe,
    rng: np.random.Generator,
) -> tuple[list[np.ndarray], np.ndarray]:
    """The matrices that `_networks` takes, and the scale of each output."""
    count, width, depth = len(mask), recipe.width, 2 * recipe.blocks
    first = rng.normal(size=(count, mask.shape[1] + 1, width))
    first *= 0.5 / np.sqrt(1 + mask.sum(axis=1))[:, None, None]
    hidden = rng.normal(size=(depth * count, width + 1, width)) / np.sqrt(width)
    swish = np.zeros((depth * count, 2, width))
    n_terms = examples.terms.shape[2]
    last = np.zeros((count, width + 1, n_terms * fiducial.shape[1]))
    if not recipe.structured:
        last[:, -1] = fiducial
        return [first, hidden, swish, last], np.ones((count, 1, 1))
    features, terms, targets = (np.asarray(values[:4096]) for values in examples)
    fits = [_power_law(features * mask[i], terms[:, i], targets[:, i]) for i in range(count)]
    growth, constants, sizes = map(np.array, zip(*fits, strict=True))
    outputs = np.tile(sizes, n_terms)
    last[:, -1] = constants.reshape(count, -1) / np.maximum(outputs, 1e-30)
    exponents = np.tile(growth[..., None], n_terms), np.zeros((count, width + 1, n_terms))
    return [first, hidden, swish, last, *exponents], outputs[:, None]


def _power_law(
    features: np.ndarray, terms: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """targets = exp(features @ slopes) terms @ constants. Also the size of what that leaves."""
    design = np.column_stack([features, np.ones(len(features))])
    slopes = np.linalg.lstsq(design, np.log(np.linalg.norm(targets, axis=1) + 1e-9), 1e-3)[0]
    slopes[-1] = 0
    scaled = targets / np.exp(design @ slopes)[:, None]
    constants = np.linalg.lstsq(terms, scaled)[0]
    return slopes, constants, np.std(scaled - terms @ constants, axis=0)


def _single(tree: Any) -> Any:
    return jax.tree.map(lambda values: np.asarray(values, np.float32), tree)
