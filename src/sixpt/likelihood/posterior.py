"""The posterior as one pytree, so that compiled programs take its arrays as arguments."""

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from sixpt.cosmology.table import Params
from sixpt.likelihood.emulated import EmulatedPrediction, ModeLikelihood
from sixpt.likelihood.gaussian import GaussianLikelihood
from sixpt.likelihood.prediction import Prediction
from sixpt.likelihood.prior import Prior
from sixpt.likelihood.terms import Term

SURVEY = "survey"  # the two-point data's name among the parts of chi^2


class Posterior(eqx.Module):
    """Methods take any of the parameters; the others keep their fiducial values.

    `start` is a point at which every term is finite. `amplitude` says which data measure A_s.
    """

    prior: Prior = eqx.field(static=True)
    fiducial: tuple[tuple[str, float], ...] = eqx.field(static=True)
    start: tuple[tuple[str, float], ...] = eqx.field(static=True)
    amplitude: str | None = eqx.field(static=True)
    prediction: Prediction | EmulatedPrediction
    likelihood: GaussianLikelihood | ModeLikelihood
    terms: tuple[Term, ...]

    def complete(self, params: Params) -> Params:
        return dict(self.fiducial) | dict(params)

    def model(self, params: Params) -> Array:
        return self.prediction(self.complete(params))

    def chi2(self, params: Params) -> tuple[dict[str, Array], Array]:
        """That of each data set, and the model vector."""
        coefficients = self.prediction.coefficients(params := self.complete(params))
        parts = {SURVEY: self.likelihood.chi2(coefficients)}
        if self.terms:
            params = {**params, **self.prediction.derived(params)}
        for term in self.terms:
            parts |= term.chi2_parts(params)
        return parts, self.prediction.vector(coefficients)

    def log_likelihood(self, params: Params) -> Array:
        return -0.5 * jnp.asarray(sum(self.chi2(params)[0].values()))

    def log_posterior(self, params: Params) -> Array:
        """Minus infinity outside the prior, and outside the tables of the external data."""
        log_prior, parts = self.prior.log_density(self.complete(params)), self.chi2(params)[0]
        survey, others = parts.pop(SURVEY), jnp.asarray(sum(parts.values()))
        possible = (log_prior > -jnp.inf) & ~jnp.isnan(others)
        return jnp.where(possible, log_prior - (survey + others) / 2, -jnp.inf)

    def derived(self, params: Params) -> dict[str, Array]:
        return self.prediction.derived(self.complete(params)) if self.amplitude else {}
