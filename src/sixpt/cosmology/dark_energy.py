"""Dark energy with w(a) = w0 + wa (1 - a): its density, and what it does to linear growth."""

from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from sixpt.cosmology.constants import NEUTRINO_DENSITY_PER_EV
from sixpt.cosmology.table import Domain, Params, Table, nan_outside
from sixpt.numerics.interpolation import cubic_weights
from sixpt.runtime.files import Archive

DARK_ENERGY_TABLE = Archive("dark energy table", 1)
DARK_ENERGY_TABLE_PATH = Path(__file__).parent / "tables" / "dark_energy.npz"

COSMOLOGICAL_CONSTANT = {"w0": -1.0, "wa": 0.0}
DARK_ENERGY_DOMAIN: Domain = {"w0": (-3.0, 0.0), "wa": (-3.0, 2.7)}
# The most that w0 + wa may be. Above it, dark energy matters before recombination.
MOST_EARLY_W = -0.3

LOG_K, _STEP = np.linspace(np.log(1e-5), np.log(2.0), 32, retstep=True)  # [h/Mpc]


def equation_of_state(params: Params) -> tuple[Any, Any]:
    """w0 and wa, which `params` may leave out."""
    return params.get("w0", -1.0), params.get("wa", 0.0)


def is_cosmological_constant(params: Params) -> bool:
    """True only if that is known while tracing, so that the compiled model can omit dark energy."""
    w0, wa = equation_of_state(params)
    traced = isinstance(w0, jax.core.Tracer) or isinstance(wa, jax.core.Tracer)
    return not traced and (float(w0), float(wa)) == (-1.0, 0.0)


def dark_energy_density(params: Params, z: Any) -> Any:
    """Relative to today's."""
    if is_cosmological_constant(params):
        return 1.0
    w0, wa = equation_of_state(params)
    return jnp.exp(3 * (1 + w0 + wa) * jnp.log1p(z) - 3 * wa * z / (1 + z))


def dark_energy_validity(params: Params) -> Array:
    """1 inside the table's range, and NaN outside."""
    w0, wa = equation_of_state(params)
    domain = {**DARK_ENERGY_DOMAIN, "early": (-np.inf, MOST_EARLY_W + 1e-12)}
    return nan_outside(domain, {"w0": w0, "wa": wa, "early": w0 + wa})


def log_transfer_ratio(table: Table, params: Params) -> Array:
    """ln of the transfer function over that with a cosmological constant, as (Z_NODES, LOG_K).

    The fit's own value for a cosmological constant is subtracted, so the result is 0 there.
    """
    points = [dark_energy_coordinates(p) for p in (params, {**params, **COSMOLOGICAL_CONSTANT})]
    return table.difference(*points).reshape(-1, len(LOG_K))


def wavenumber_weights(log_k: Array) -> Array:
    """(LOG_K, m): interpolates to ln k [h/Mpc]. The ratio is flat beyond both ends."""
    return cubic_weights((log_k - LOG_K[0]) / _STEP, len(LOG_K))


def dark_energy_coordinates(params: Params) -> Array:
    w0, wa = equation_of_state(params)
    h = params["H0"] / 100
    f_nu = params["mnu"] * NEUTRINO_DENSITY_PER_EV / (params["Omega_m"] * h**2)
    # Growth changes fastest as w nears 0, today or at early times.
    return jnp.log(jnp.array([params["Omega_m"], 1 - w0, 0.1 - w0 - wa, h, f_nu + 0.02]))
