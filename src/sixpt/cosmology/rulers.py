"""The standard ruler of the BAO, and distances. Lengths here are in Mpc, without h."""

from functools import cache
from pathlib import Path

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from sixpt.cosmology.background import Z_NODES, expansion_rate
from sixpt.cosmology.constants import HUBBLE_DISTANCE, NEUTRINO_DENSITY_PER_EV, PHOTON_DENSITY
from sixpt.cosmology.dark_energy import (
    dark_energy_density,
    dark_energy_validity,
    is_cosmological_constant,
)
from sixpt.cosmology.table import Domain, Params, Table, nan_outside
from sixpt.runtime.files import Archive

DRAG_TABLE = Archive("drag scale table", 1)
DRAG_TABLE_PATH = Path(__file__).parent / "tables" / "drag_scale.npz"

DRAG_DOMAIN: Domain = {
    "Omega_m": (0.1, 0.9),
    "Omega_b": (0.025, 0.07),
    "H0": (55.0, 91.0),
    "mnu": (0.0, 0.6),
}

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(6)
_BEFORE_DRAG = (_NODES + 1) / 2 / 1061  # scale factors
_RADIATION_DENSITY = 1.692 * PHOTON_DENSITY  # with neutrinos, which are still relativistic


class DragScale(eqx.Module):
    """r_d, the sound horizon at the end of the baryon drag epoch. NaN outside `DRAG_DOMAIN`."""

    table: Table

    def __call__(self, params: Params) -> Array:
        log_scale = self.table(drag_coordinates(params))[0]
        scale = nan_outside(DRAG_DOMAIN, params) * jnp.exp(log_scale)
        return scale if is_cosmological_constant(params) else scale * _early_dark_energy(params)


def _early_dark_energy(params: Params) -> Array:
    """The factor by which dark energy shortens the integral of c_s da / (a^2 H)."""
    a, (baryons, cold) = _BEFORE_DRAG, physical_densities(params)
    others = _RADIATION_DENSITY + (baryons + cold) * a
    today = (1 - params["Omega_m"]) * (params["H0"] / 100) ** 2
    dark = today * dark_energy_density(params, 1 / a - 1) * a**4
    sound = _WEIGHTS / jnp.sqrt(1 + 0.75 * baryons * a / PHOTON_DENSITY)
    return dark_energy_validity(params) * (sound @ (others + dark) ** -0.5) / (sound @ others**-0.5)


def drag_coordinates(params: Params) -> Array:
    baryons, cold = physical_densities(params)
    return jnp.array([jnp.log(baryons), jnp.log(baryons + cold), params["mnu"]])


def physical_densities(params: Params) -> tuple[Array, Array]:
    """Omega_b h^2 and Omega_c h^2."""
    h2 = (params["H0"] / 100) ** 2
    baryons = params["Omega_b"] * h2
    return baryons, params["Omega_m"] * h2 - baryons - params["mnu"] * NEUTRINO_DENSITY_PER_EV


def distance_slope(params: Params) -> Array:
    """d(chi) / d ln(1+z) at `Z_NODES`."""
    return 100 * HUBBLE_DISTANCE / params["H0"] * (1 + Z_NODES) / expansion_rate(params)


@cache
def drag_theory() -> DragScale:
    """The drag scale that ships with sixpt, made by scripts/fit_drag_scale.py."""
    return DragScale(Table.from_arrays(DRAG_TABLE.load(DRAG_TABLE_PATH)))
