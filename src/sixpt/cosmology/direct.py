"""One cosmology straight from CAMB or another slow code, with no fitted table, for checks."""

from collections.abc import Mapping
from dataclasses import replace

import camb
import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.interpolate import CubicSpline

from sixpt.cosmology.background import Z_NODES, Redshifts
from sixpt.cosmology.boltzmann import camb_parameters, nonlinear_boost
from sixpt.cosmology.constants import GROWTH_WAVENUMBER
from sixpt.cosmology.halofit import Halofit
from sixpt.cosmology.linear import Cosmology, linear_theory
from sixpt.cosmology.nonlinear import NonlinearPower
from sixpt.cosmology.power_source import Point, PowerSource, with_derived
from sixpt.cosmology.table import Params
from sixpt.cosmology.tabulated import PowerGrid
from sixpt.cosmology.wavenumbers import KNEE, LOG_X, sound_horizon

_K_MAX = 50.0  # [1/Mpc]
CAMB_GRID = PowerGrid(k_min=1e-3, k_max=_K_MAX, z_max=30.0)


class DirectLinear(eqx.Module):
    """Takes the place of `LinearTheory`, at one cosmology."""

    cosmology: Cosmology

    def __call__(self, params: Params) -> Cosmology:
        return replace(self.cosmology, params=params)


class DirectPower(NonlinearPower):
    """A code's nonlinear power on a dense grid. Beyond it, the ratio to Halofit is held."""

    grid: PowerGrid = eqx.field(static=True)
    log_boost: np.ndarray
    halofit: Halofit

    def __init__(self, cosmology: Cosmology, source: PowerSource, grid: PowerGrid) -> None:
        self.grid, self.halofit = replace(grid, n_k=500, n_z=60), Halofit()
        k, at = self.grid.k(float(cosmology.horizon)), self.grid.redshifts
        linear = np.asarray(_linear(cosmology, at, jnp.log(k)))
        self.log_boost = source.log_boost(with_derived(cosmology.params), k, at.z, linear)

    def __call__(self, cosmology: Cosmology, at: Redshifts, log_k: Array) -> Array:
        return self.grid.power(jnp.asarray(self.log_boost), self.halofit, cosmology, at, log_k)


@eqx.filter_jit
def _linear(cosmology: Cosmology, at: Redshifts, log_k: Array) -> Array:
    return cosmology.linear_power(at).dimensionless(log_k)


def camb_cosmology(params: Mapping[str, float]) -> Cosmology:
    """CAMB's expansion rate, growth and linear power."""
    results = camb.get_results(camb_parameters(params, Z_NODES, _K_MAX))
    h, horizon = params["H0"] / 100, float(sound_horizon(params))
    k, _, power = results.get_linear_matter_power_spectrum()
    total = results.get_matter_transfer_data().transfer_data[camb.model.Transfer_tot - 1]
    amplitude = np.sign(total.T[::-1]) * np.sqrt(k**3 * power / (2 * np.pi**2))
    spline = CubicSpline(np.log(k * horizon), amplitude * (1 + (KNEE / (k * horizon)) ** 2), axis=1)
    # Beyond CAMB's modes the amplitude is flat at low k, and linear in ln k at high k.
    slope = spline(spline.x[-1]) - spline(spline.x[-1] - 1)
    flattened = spline(np.clip(LOG_X, *spline.x[[0, -1]]))
    flattened += np.maximum(slope, 0)[:, None] * np.maximum(LOG_X - spline.x[-1], 0)
    growth = spline(np.log(GROWTH_WAVENUMBER / h * horizon))
    growth /= growth[0]
    return Cosmology(
        params={name: np.asarray(value) for name, value in params.items()},
        expansion=jnp.asarray(results.hubble_parameter(Z_NODES) / params["H0"]),
        log_growth=jnp.asarray(np.log(growth)),
        redshift_modes=np.eye(len(Z_NODES)),
        amplitude_modes=jnp.asarray(flattened / growth[:, None]),
        horizon=jnp.asarray(horizon),
        top_hat=linear_theory().top_hat,
    )


def camb_source(version: str) -> PowerSource:
    """CAMB's nonlinear model of that name, such as "takahashi"."""

    def power(params: Point, k: np.ndarray, z: np.ndarray) -> np.ndarray:
        results = camb.get_transfer_functions(camb_parameters(params, z, max(k[-1], _K_MAX)))
        nodes, boost = nonlinear_boost(results, params, version)
        # CAMB's modes resolve the damped wiggles of the product better than those of the boost.
        values = boost * results.get_linear_matter_power_spectrum()[2]
        return np.exp(CubicSpline(np.log(nodes), np.log(values), axis=1)(np.log(k)))

    return PowerSource(power)
