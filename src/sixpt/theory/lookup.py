"""Interpolation of several functions at the same moving points, with one gather."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array


def lagrange_lookup(values: Array, position: Array, points: int) -> Array:
    """`values` (n, functions) at fractional row indices `position` (m,), as (m, functions).

    The polynomial goes through `points` rows. Positions beyond the ends take the end values.
    """
    position = jnp.clip(position, 0, len(values) - 1)
    start = jnp.clip(jnp.floor(position) - (points // 2 - 1), 0, len(values) - points)
    rows = jax.lax.gather(
        values,
        start.astype(jnp.int32)[:, None],
        jax.lax.GatherDimensionNumbers((1, 2), (), (0,)),
        slice_sizes=(points, values.shape[1]),
        mode="promise_in_bounds",
    )
    centred = np.arange(points) - (points - 1) / 2
    t = (position - start + centred[0])[:, None]
    weights = jnp.zeros((len(position), points))
    for coefficients in np.linalg.inv(np.vander(centred)):
        weights = weights * t + coefficients
    return jnp.einsum("mp,mpf->mf", weights, rows)


def fractional_index(ascending: Array, values: Array) -> Array:
    """Where `values` lie among `ascending`, by linear interpolation."""
    method = "compare_all" if len(ascending) * len(values) < 200_000 else "scan"
    below = jnp.searchsorted(ascending[1:-1], values, method=method)
    low, high = jax.vmap(lambda i: jax.lax.dynamic_slice_in_dim(ascending, i, 2))(below).T
    return below + (values - low) / (high - low)
