"""One cosmology: distances, growth and linear total-matter power, from the table fitted to CAMB.

Lengths are in Mpc/h and wavenumbers in h/Mpc.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import spherical_jn

from sixpt.cosmology.background import Z_NODES, Redshifts, expansion_rate
from sixpt.cosmology.constants import HUBBLE_DISTANCE, NEUTRINO_DENSITY_PER_EV, PIVOT_WAVENUMBER
from sixpt.cosmology.table import Domain, Params, Table, nan_outside
from sixpt.cosmology.wavenumbers import KNEE, LOG_X, position, sound_horizon, variance_matrix
from sixpt.numerics.interpolation import cubic_lookup
from sixpt.runtime.files import Archive

LINEAR_TABLE = Archive("linear power table", 1)
LINEAR_TABLE_PATH = Path(__file__).parent / "tables" / "linear_power.npz"

# Where the table was fitted; for A_s and n_s, which are analytic, where the model was checked.
LINEAR_DOMAIN: Domain = {
    "Omega_m": (0.1, 0.9),
    "Omega_b": (0.025, 0.07),
    "H0": (55.0, 91.0),
    "As_1e9": (0.1, 10.0),
    "n_s": (0.8, 1.2),
    "mnu": (0.0, 0.6),
}

_LOG_RADII, _RADIUS_STEP = np.linspace(-3.8, -1.2, 22, retstep=True)  # ln(8 Mpc/h / s) lies within


class LinearPower(eqx.Module):
    """Linear power at fixed redshifts.

    `flattened` is (redshifts, nodes): Delta^2 (1 + KNEE^2 / x^2)^2 at the table's wavenumbers.
    """

    flattened: Array
    horizon: Array

    def dimensionless(self, log_k: Array) -> Array:
        """Delta^2 = k^3 P / (2 pi^2). log_k: (redshifts, m) or (m,). Returns (redshifts, m)."""
        log_x = log_k + jnp.log(self.horizon)
        knee = 1 + KNEE**2 * jnp.exp(-2 * log_x)
        return cubic_lookup(self.flattened, position(log_x)) / knee**2


class Cosmology(eqx.Module):
    """Everything linear at one point in parameter space. Fields are tabulated at `Z_NODES`."""

    params: Params
    expansion: Array  # H / H0
    log_growth: Array
    redshift_modes: np.ndarray  # (Z_NODES, modes): how the spectrum's shape evolves
    amplitude_modes: Array  # (modes, wavenumber nodes): the square root of flattened power
    horizon: Array
    top_hat: np.ndarray

    def distance(self, at: Redshifts) -> Array:
        """Comoving distance."""
        return at.integral @ (HUBBLE_DISTANCE * (1 + Z_NODES) / self.expansion)

    def hubble_distance(self, at: Redshifts) -> Array:
        """c / H(z) = d(chi)/dz."""
        return at.value @ (HUBBLE_DISTANCE * (1 + Z_NODES) / self.expansion) / (1 + at.z)

    def growth(self, at: Redshifts) -> Array:
        """D(z) at k = 5e-4/Mpc, equal to 1 today."""
        return jnp.exp(at.value @ self.log_growth)

    def growth_rate(self, at: Redshifts) -> Array:
        """f = d ln D / d ln a."""
        return -at.slope @ self.log_growth

    def linear_power(self, at: Redshifts) -> LinearPower:
        evolution = self.growth(at)[:, None] * (at.value @ self.redshift_modes)
        return LinearPower((evolution @ self.amplitude_modes) ** 2, self.horizon)

    def linear_power_today(self) -> LinearPower:
        return LinearPower((self.redshift_modes[:1] @ self.amplitude_modes) ** 2, self.horizon)

    def sigma8(self) -> Array:
        log_variance = jnp.log(self.linear_power_today().flattened @ self.top_hat)
        index = (jnp.log(8 / self.horizon) - _LOG_RADII[0]) / _RADIUS_STEP
        return jnp.exp(cubic_lookup(log_variance, index[None])[0, 0] / 2)


class LinearTheory(eqx.Module):
    """Maps parameters to a `Cosmology`. A_s and n_s enter analytically; the rest is tabulated.

    The table's outputs are ln D at `Z_NODES`, the log of a smooth envelope of the transfer
    function, and the signed ratio of the transfer function to it in each redshift mode.
    """

    table: Table
    redshift_modes: np.ndarray
    top_hat: np.ndarray

    def __init__(self, table: Table, redshift_modes: np.ndarray) -> None:
        self.table = table
        self.redshift_modes = redshift_modes
        self.top_hat = variance_matrix(_LOG_RADII, lambda y: (3 * spherical_jn(1, y) / y) ** 2)

    def __call__(self, params: Params) -> Cosmology:
        splits = np.cumsum([len(Z_NODES), len(LOG_X)])
        log_growth, log_envelope, ratio = jnp.split(self.table(table_coordinates(params)), splits)
        valid = nan_outside(LINEAR_DOMAIN, params)
        horizon = sound_horizon(params)
        log_k = LOG_X + jnp.log(params["H0"] / 100 / horizon / PIVOT_WAVENUMBER)
        log_primordial = jnp.log(valid * 1e-9 * params["As_1e9"]) + (params["n_s"] - 1) * log_k
        return Cosmology(
            params=params,
            expansion=valid * expansion_rate(params),
            log_growth=valid * (log_growth - log_growth[0]),
            redshift_modes=self.redshift_modes,
            amplitude_modes=ratio.reshape(-1, len(LOG_X))
            * jnp.exp(log_envelope + log_primordial / 2),
            horizon=horizon,
            top_hat=self.top_hat,
        )

    def sigma8(self, params: Mapping[str, float]) -> float:
        """At one point, outside the compiled model."""
        return float(_sigma8(self, {name: params[name] for name in LINEAR_DOMAIN}))


_sigma8 = jax.jit(lambda theory, params: theory(params).sigma8())


def table_coordinates(params: Params) -> Array:
    """The combinations of parameters in which the transfer function is smoothest."""
    h2 = (params["H0"] / 100) ** 2
    cold = params["Omega_m"] * h2 - params["mnu"] * NEUTRINO_DENSITY_PER_EV
    logs = jnp.log(jnp.array([cold, params["mnu"] + 0.1, params["Omega_m"]]))
    return jnp.append(logs, params["Omega_b"] * h2 / cold)


@cache
def linear_theory() -> LinearTheory:
    """The linear theory that ships with sixpt, made by scripts/fit_linear_power.py."""
    arrays = LINEAR_TABLE.load(LINEAR_TABLE_PATH)
    return LinearTheory(Table.from_arrays(arrays), arrays["redshift_modes"])
