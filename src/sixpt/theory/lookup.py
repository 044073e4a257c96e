"""Indexing and interpolation, written so that their gradients compile into few, quick kernels."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array


def take_rows(values: Array, rows: np.ndarray | Array) -> Array:
    """values[rows], without the bounds checks that each cost a compiled kernel."""
    return jnp.asarray(values).at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)


def repeated(values: Array, count: int, axis: int) -> Array:
    """A broadcast along a new axis. Its gradient is a chain of sums, which beats a reduction."""
    return jax.lax.concatenate([jnp.expand_dims(values, axis)] * count, axis)


@partial(jax.custom_jvp, nondiff_argnums=(2,))
def lagrange_lookup(values: Array, position: Array, points: int) -> Array:
    """`values` (n, functions) at fractional row indices `position` (m,), as (m, functions).

    The polynomial goes through `points` rows. Positions beyond the ends take the end values.
    """
    start, weights, _ = _stencil(len(values), position, points)
    return _weighted_sum(_windows(values, start, points), weights)


@lagrange_lookup.defjvp
def _lookup_derivative(points: int, primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    (values, position), (d_values, d_position) = primals, tangents
    start, weights, slopes = _stencil(len(values), position, points)
    rows = _windows(values, start, points)
    moved = _weighted_sum(rows, slopes) * repeated(d_position, values.shape[1], 1)
    changed = jnp.sum(_windows(d_values, start, points) * weights[..., None], axis=1)
    return _weighted_sum(rows, weights), moved + changed


def fractional_index(ascending: Array, values: Array) -> Array:
    """Where `values` lie among `ascending`, by linear interpolation."""
    method = "compare_all" if len(ascending) * len(values) < 200_000 else "scan"
    below = jnp.searchsorted(ascending[1:-1], values, method=method)
    low, high = _windows(ascending[:, None], below, 2)[..., 0].T
    return below + (values - low) / (high - low)


def _stencil(size: int, position: Array, points: int) -> tuple[Array, Array, Array]:
    """The first row for each position, and the (m, points) weights of the value and the slope."""
    inside = jnp.clip(position, 0, size - 1)
    start = jnp.clip(jnp.floor(inside) - (points // 2 - 1), 0, size - points)
    centred = np.arange(points) - (points - 1) / 2
    t = (inside - start + centred[0])[:, None]
    weights = slopes = jnp.zeros((len(position), points))
    for coefficients in np.linalg.inv(np.vander(centred)):
        weights, slopes = weights * t + coefficients, slopes * t + weights
    return start.astype(jnp.int32), weights, slopes * (inside == position)[:, None]


def _windows(values: Array, start: Array, points: int) -> Array:
    """(m, points, functions): the rows from each `start` on."""
    numbers = jax.lax.GatherDimensionNumbers((1, 2), (), (0,))
    sizes = (points, values.shape[1])
    return jax.lax.gather(values, start[:, None], numbers, sizes, mode="promise_in_bounds")


def _weighted_sum(rows: Array, weights: Array) -> Array:
    return sum(rows[:, n] * weights[:, n, None] for n in range(weights.shape[1]))  # type: ignore[return-value]
