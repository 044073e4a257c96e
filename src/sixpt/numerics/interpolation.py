"""Interpolation: as constant matrices for fixed points, and as look-ups for moving ones."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import BSpline, make_interp_spline


def spline_basis(nodes: np.ndarray, degree: int = 5) -> BSpline:
    """The spline whose value at x is the row of weights that interpolates `nodes` to x."""
    return make_interp_spline(nodes, np.eye(len(nodes)), k=degree)


def spaced_nodes(
    start: float, stop: float, density: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Nodes from `start` to `stop`, with at least `density(x)` per unit of x."""
    x = np.linspace(start, stop, 4001)
    count = cumulative_trapezoid(density(x), x, initial=0)
    return np.interp(np.linspace(0, count[-1], max(int(np.ceil(count[-1])), 6) + 1), count, x)


def cubic_lookup(values: Array, position: Array) -> Array:
    """Four-point interpolation of each row of `values` at fractional column indices.

    values: (rows, n). position: (rows, m), or (m,) for the same points in every row. Positions
    beyond the ends take the end values. Returns (rows, m).
    """
    rows, n = values.shape
    position = jnp.clip(position, 0, n - 1)
    second = jnp.clip(jnp.floor(position), 1, n - 3)
    t = position - second
    index = second.astype(jnp.int32) + n * np.arange(rows, dtype=np.int32)[:, None]
    flat = values.ravel()
    a, b, c, d = (
        flat.at[index + shift].get(mode="promise_in_bounds", wrap_negative_indices=False)
        for shift in (-1, 0, 1, 2)
    )
    return (
        t * (t - 1) * ((t + 1) * d - (t - 2) * a) / 6
        + (t + 1) * (t - 2) * ((t - 1) * b - t * c) / 2
    )


def cubic_weights(position: Array, n: int) -> Array:
    """(n, m): the matrix that does `cubic_lookup` at the same m positions for every row."""
    return cubic_lookup(jnp.eye(n), position)
