"""The posterior as one pytree, so that compiled programs take its arrays as arguments."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from sixpt.baryons.scenario import Grid, with_feedback
from sixpt.cosmology.table import Params
from sixpt.likelihood.gaussian import GaussianLikelihood
from sixpt.likelihood.prior import Prior
from sixpt.theory.model import TwoPointModel


class Prediction(eqx.Module):
    """The model vector with baryons (Xu et al. 2025, Eq. 6), and the derived parameters."""

    gravity_only: TwoPointModel
    pcs: np.ndarray  # (components, rows)
    scenario: Grid | None = None  # log10 of a ratio that multiplies the nonlinear power

    def __call__(self, params: Params) -> Array:
        amplitudes = jnp.array([params[f"Q{i + 1}"] for i in range(len(self.pcs))], dtype=float)
        if self.scenario is None:
            return self.gravity_only(params) + amplitudes @ self.pcs
        return with_feedback(self.gravity_only, params, self.scenario) + amplitudes @ self.pcs

    def derived(self, params: Params) -> dict[str, Array]:
        sigma8 = self.gravity_only.linear(params).sigma8()
        return {"sigma8": sigma8, "S8": sigma8 * jnp.sqrt(params["Omega_m"] / 0.3)}


class Posterior(eqx.Module):
    """Methods take any of the parameters; the others keep their fiducial values."""

    prior: Prior = eqx.field(static=True)
    fiducial: tuple[tuple[str, float], ...] = eqx.field(static=True)
    prediction: Prediction
    likelihood: GaussianLikelihood

    def complete(self, params: Params) -> Params:
        return {name: jnp.asarray(value) for name, value in self.fiducial} | dict(params)

    def log_likelihood(self, params: Params) -> Array:
        return -0.5 * self.likelihood.chi2(self.prediction(self.complete(params)))

    def log_posterior(self, params: Params) -> Array:
        log_prior = self.prior.log_density(self.complete(params))
        return jnp.where(log_prior > -jnp.inf, log_prior + self.log_likelihood(params), -jnp.inf)

    def derived(self, params: Params) -> dict[str, Array]:
        return self.prediction.derived(self.complete(params))
