"""Intrinsic alignments."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from sixpt.cosmology.table import Params

NLA_PARAMETERS = {"A_IA": 0.0, "eta_IA": 0.0}
PIVOT_REDSHIFT = 0.62
_NORMALISATION = 0.01389  # C1 rho_crit


def linear_alignment(params: Params, z: np.ndarray, growth: Array) -> Array:
    """c1 = -A_IA ((1+z) / 1.62)^eta C1 rho_crit Omega_m / D (Bridle & King 2007)."""
    evolution = jnp.exp(params["eta_IA"] * jnp.log((1 + z) / (1 + PIVOT_REDSHIFT)))
    return -params["A_IA"] * evolution * _NORMALISATION * params["Omega_m"] / growth
