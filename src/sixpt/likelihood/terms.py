"""Likelihoods that multiply the survey's own: what they share, and a user's own."""

import abc
from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.linalg import cholesky, solve_triangular

from sixpt.cosmology.table import Params
from sixpt.runtime.errors import SixptError


class Term(eqx.Module):
    """Data that are independent of all the other terms'."""

    name: str = eqx.field(static=True)
    n_data: int = eqx.field(static=True)

    @abc.abstractmethod
    def chi2(self, params: Params) -> Array:
        """Minus twice the log-likelihood. `params` holds every parameter, fixed ones too."""

    def chi2_parts(self, params: Params) -> dict[str, Array]:
        """`chi2`, split among the experiments in this term."""
        return {self.name: self.chi2(params)}


class GaussianTerm(Term):
    """Data with Gaussian errors that do not depend on the parameters."""

    @abc.abstractmethod
    def residuals(self, params: Params) -> Array:
        """Whitened, so that their squares sum to chi^2."""

    def chi2(self, params: Params) -> Array:
        return jnp.sum(self.residuals(params) ** 2)


class UserTerm(Term):
    """Any JAX function from a dict of the parameters to a log-likelihood."""

    log_likelihood: Callable[[Params], Array] = eqx.field(static=True)

    def chi2(self, params: Params) -> Array:
        try:
            value = self.log_likelihood(params)
        except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
            raise SixptError(
                f"The likelihood '{self.name}' cannot be traced by JAX. Use jax.numpy in place of "
                "numpy, scipy and math, and jnp.where in place of if."
            ) from error
        if value is None or np.size(value) != 1:
            raise SixptError(f"The likelihood '{self.name}' must return one number. Sum its terms.")
        return -2 * jnp.asarray(value, dtype=float).reshape(())


def whitening(covariance: np.ndarray) -> np.ndarray:
    """W, such that chi^2 = |W r|^2."""
    return solve_triangular(cholesky(covariance, lower=True), np.eye(len(covariance)), lower=True)
