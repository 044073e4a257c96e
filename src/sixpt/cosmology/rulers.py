"""The standard ruler of the BAO, and distances. Lengths here are in Mpc, without h."""

from functools import cache
from pathlib import Path

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from sixpt.cosmology.background import Z_NODES, expansion_rate
from sixpt.cosmology.constants import HUBBLE_DISTANCE, NEUTRINO_DENSITY_PER_EV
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


class DragScale(eqx.Module):
    """r_d, the sound horizon at the end of the baryon drag epoch. NaN outside `DRAG_DOMAIN`."""

    table: Table

    def __call__(self, params: Params) -> Array:
        log_scale = self.table(drag_coordinates(params))[0]
        return nan_outside(DRAG_DOMAIN, params) * jnp.exp(log_scale)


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
