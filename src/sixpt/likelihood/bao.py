"""Baryon acoustic oscillations, and the baryon density from nucleosynthesis."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from sixpt.cosmology.background import Redshifts
from sixpt.cosmology.rulers import DragScale, distance_slope, drag_theory, physical_densities
from sixpt.cosmology.table import Params
from sixpt.formats.external import Distances
from sixpt.likelihood.terms import GaussianTerm, whitening

# Each quantity is a product of powers of D_M, D_H and z, over r_d.
_POWERS = {"DM_over_rs": (1, 0, 0), "DH_over_rs": (0, 1, 0), "DV_over_rs": (2 / 3, 1 / 3, 1 / 3)}


class BaoLikelihood(GaussianTerm):
    at: Redshifts
    powers: np.ndarray  # (3, rows)
    drag_scale: DragScale
    data: np.ndarray
    whitening: np.ndarray

    def __init__(self, name: str, measured: Distances) -> None:
        self.name, self.n_data = name, len(measured.values)
        self.at = Redshifts(measured.redshifts)
        self.powers = np.array([_POWERS[quantity] for quantity in measured.quantities], float).T
        self.drag_scale = drag_theory()
        self.data, self.whitening = measured.values, whitening(measured.covariance)

    def predict(self, params: Params) -> Array:
        slope, z = distance_slope(params), self.at.z
        logs = jnp.log(jnp.array([self.at.integral @ slope, self.at.value @ slope / (1 + z), z]))
        return jnp.exp(jnp.sum(self.powers * logs, axis=0)) / self.drag_scale(params)

    def residuals(self, params: Params) -> Array:
        return self.whitening @ (self.data - self.predict(params))


class BaryonDensityLikelihood(GaussianTerm):
    """A Gaussian measurement of Omega_b h^2."""

    mean: float
    sd: float

    def residuals(self, params: Params) -> Array:
        return jnp.atleast_1d((self.mean - physical_densities(params)[0]) / self.sd)
