"""Lensed CMB spectra, from the table fitted to CAMB around the measured CMB."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.interpolate import CubicSpline

from sixpt.cosmology.background import Redshifts
from sixpt.cosmology.constants import Z_LAST_SCATTERING
from sixpt.cosmology.dark_energy import COSMOLOGICAL_CONSTANT
from sixpt.cosmology.rulers import distance_slope, physical_densities
from sixpt.cosmology.table import Domain, Params, Table
from sixpt.runtime.files import Archive

CMB_TABLE = Archive("CMB table", 1)
CMB_TABLE_PATH = Path(__file__).parent / "tables" / "cmb_spectra.npz"

SPECTRA = ("TT", "TE", "EE")
ELL_MAX = 6325

# A box in `cmb_coordinates`.
CMB_REGION: Domain = {
    "Omega_b h^2": (0.0210, 0.0240),
    "Omega_c h^2": (0.104, 0.136),
    "100 theta_*": (1.035, 1.047),
    "As_1e9 exp(-2 tau)": (1.70, 2.10),
    "n_s": (0.92, 1.02),
    "tau": (0.02, 0.11),
    "mnu": (0.0, 0.6),
}

_LOW, _HIGH = np.array(list(CMB_REGION.values())).T
_LAST_SCATTERING = Redshifts(np.array(Z_LAST_SCATTERING))


class CmbTheory(eqx.Module):
    """D_ell = ell (ell + 1) C_ell / (2 pi) [muK^2] is `amplitudes(params)` times `basis()`.

    Being linear, the basis can be binned and whitened once. Outside `CMB_REGION`, or with
    dark energy other than a cosmological constant, it is all NaN.
    """

    table: Table  # gives the amplitudes, over A_s exp(-2 tau)
    multipoles: np.ndarray
    components: np.ndarray  # (amplitudes, SPECTRA, multipoles)

    def __call__(self, params: Params) -> Array:
        """D_ell from ell = 0 to `ELL_MAX`, as (SPECTRA, ell)."""
        return jnp.tensordot(self.amplitudes(params), self.basis(), 1)

    def amplitudes(self, params: Params) -> Array:
        coordinates = cmb_coordinates(params)
        inside = jnp.all((coordinates >= _LOW) & (coordinates <= _HIGH))
        for name, value in COSMOLOGICAL_CONSTANT.items():
            inside &= params.get(name, value) == value
        scale = jnp.where(inside, 1.0, jnp.nan) * coordinates[3]
        return scale * self.table(table_coordinates(coordinates))

    def basis(self) -> np.ndarray:
        ell = np.arange(ELL_MAX + 1)
        return CubicSpline(self.multipoles, self.components, axis=-1)(ell) * (ell >= 2)


def cmb_coordinates(params: Params) -> Array:
    """The combinations of parameters that the CMB measures, in the order of `CMB_REGION`.

    theta_* takes a power law for the sound horizon. It need only be close to the true angle,
    because the table is fitted in these same coordinates.
    """
    baryons, cold = physical_densities(params)
    horizon = 144.55 * (baryons / 0.0225) ** -0.081 * (cold / 0.1192) ** -0.215  # [Mpc]
    distance = (_LAST_SCATTERING.integral @ distance_slope(params))[0]
    amplitude = params["As_1e9"] * jnp.exp(-2 * params["tau"])
    angle = 100 * horizon / distance
    return jnp.array([baryons, cold, angle, amplitude, params["n_s"], params["tau"], params["mnu"]])


def table_coordinates(coordinates: Array) -> Array:
    """The spectra change fastest with the neutrinos' mass where it is small."""
    return jnp.append(coordinates[:-1], jnp.log(coordinates[-1] + 0.2))


def region_position(params: Params) -> Array:
    """Each of `cmb_coordinates`, from 0 at the region's lower wall to 1 at its upper wall."""
    return (cmb_coordinates(params) - _LOW) / (_HIGH - _LOW)


@cache
def cmb_theory() -> CmbTheory:
    """The spectra that ship with sixpt, made by scripts/fit_cmb.py."""
    arrays = CMB_TABLE.load(CMB_TABLE_PATH)
    table, multipoles = Table.from_arrays(arrays), arrays["multipoles"]
    components = table.components.reshape(-1, len(SPECTRA), len(multipoles))
    amplitudes = replace(table, components=np.eye(len(components)))
    return CmbTheory(amplitudes, multipoles, components)
