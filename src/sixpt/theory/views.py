"""The model's intermediate results, labelled for people."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from sixpt.cosmology.background import Redshifts
from sixpt.cosmology.table import Params
from sixpt.runtime.errors import SixptError
from sixpt.theory.curves import Curves
from sixpt.theory.model import TwoPointModel
from sixpt.theory.multipoles import e_mode_factor

K_RANGE = (1e-4, 1e3)  # [h/Mpc]


def angular_spectra(model: TwoPointModel, params: Params, ell: ArrayLike | None) -> Curves:
    multipoles = model.multipoles
    ell_max = int(multipoles.nu[-1])
    if ell is None:
        ell = np.unique(np.geomspace(2, min(ell_max, 10_000), 200).astype(int))
    ell = np.atleast_1d(np.asarray(ell))
    if not np.all((ell >= 1) & (ell <= ell_max)):
        raise SixptError(f"ell must lie between 1 and {ell_max}, the most that these rows need.")
    spectra = _spectra(model, params) @ multipoles.interpolation(ell).T
    factors = [e_mode_factor(pair, ell) for pair in model.spectra.pairs + model.spectra.b_pairs]
    spectra = spectra * np.array(factors)
    return Curves({"ell": ell}, model.spectra.labels, spectra)


def radial_kernels(model: TwoPointModel, params: Params) -> Curves:
    kernels = _kernels(model, params)
    parts = ("galaxies", "density", "velocity", "lensing")
    return Curves(
        {"z": kernels.z, "chi": kernels.chi, "growth": kernels.growth},
        [(str(tracer), part) for part in parts for tracer in kernels.tracers],
        jnp.concatenate([getattr(kernels, part) for part in parts]),
    )


def matter_power(
    model: TwoPointModel, params: Params, k: ArrayLike, z: ArrayLike, linear: bool
) -> Array:
    k = np.atleast_1d(np.asarray(k, dtype=float))
    if not np.all((k >= K_RANGE[0]) & (k <= K_RANGE[1])):
        raise SixptError(f"k must lie between {K_RANGE[0]:g} and {K_RANGE[1]:g} h/Mpc.")
    return _power(model, params, Redshifts(np.asarray(z)), np.log(k), linear)


@jax.jit
def _spectra(model: TwoPointModel, params: Params) -> Array:
    return model.spectra(model.linear(params))


@jax.jit
def _kernels(model: TwoPointModel, params: Params) -> Any:
    return model.spectra.tracers(model.linear(params))


@jax.jit(static_argnames="linear")
def _power(
    model: TwoPointModel, params: Params, at: Redshifts, log_k: Array, linear: bool
) -> Array:
    cosmology = model.linear(params)
    if linear:
        dimensionless = cosmology.linear_power(at).dimensionless(log_k)
    else:
        dimensionless = model.spectra.nonlinear(cosmology, at, log_k)
    return 2 * np.pi**2 * dimensionless * jnp.exp(-3 * log_k)
