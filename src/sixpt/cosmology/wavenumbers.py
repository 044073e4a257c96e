"""The wavenumber grid of the linear-power table.

Its coordinate is x = k s, with s an estimate of the sound horizon, so that the baryon wiggles of
all cosmologies line up. Nodes are dense across those wiggles and sparse elsewhere.
"""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from sixpt.cosmology.constants import CMB_TEMPERATURE, NEUTRINO_DENSITY_PER_EV
from sixpt.cosmology.table import Params
from sixpt.numerics.interpolation import spline_basis

KNEE = 4.0  # T (x^2 + KNEE^2) is nearly flat, so it interpolates well


def position(log_x: Any) -> Any:
    """The fractional index of ln(x) among the nodes."""
    offset = log_x - 3.3
    sqrt = jnp.sqrt if isinstance(offset, Array) else np.sqrt  # XLA's power of 0.5 is slow
    return 72.0 + 2.3 * offset + 48.0 * offset / sqrt(1.3 + offset**2)


_DENSE = np.linspace(-9, 16, 250_001)
LOG_X = np.interp(np.arange(144), position(_DENSE), _DENSE)


def sound_horizon(params: Params) -> Array:
    """The drag scale s [Mpc/h] of Eisenstein & Hu 1998, Eqs. 2-6. Only a coordinate here."""
    h = params["H0"] / 100
    baryons = params["Omega_b"] * h**2
    matter = params["Omega_m"] * h**2 - params["mnu"] * NEUTRINO_DENSITY_PER_EV
    theta = CMB_TEMPERATURE / 2.7
    k_equality = 7.46e-2 * matter / theta**2
    loading_drag = 31.5e3 * baryons / theta**4 / 1020
    loading_equality = 31.5e3 * baryons / (2.5e4 * matter)
    ratio = jnp.sqrt(1 + loading_drag) + jnp.sqrt(loading_drag + loading_equality)
    log = jnp.log(ratio / (1 + jnp.sqrt(loading_equality)))
    return h * 2 / (3 * k_equality) * jnp.sqrt(6 / loading_equality) * log


def variance_matrix(
    log_radii: np.ndarray, window_squared: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """(nodes, radii) weights that turn flattened power at the nodes into sigma^2(R / s)."""
    log_x, step = np.linspace(LOG_X[0], LOG_X[-1], 4000, retstep=True)
    x = np.exp(log_x)
    windows = window_squared(x[:, None] * np.exp(log_radii))
    weights = step * (x**2 / (x**2 + KNEE**2))[:, None] ** 2 * windows
    return spline_basis(np.arange(len(LOG_X)), 3)(position(log_x)).T @ weights
