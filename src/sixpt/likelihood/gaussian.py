"""A Gaussian likelihood of a data vector, for any model of it."""

import equinox as eqx
import jax
import numpy as np
from jax import Array
from scipy.linalg import cho_factor, cho_solve


class GaussianLikelihood(eqx.Module):
    """chi^2 = r^T (C + U U^T)^-1 r, where the templates U have unit Gaussian amplitudes."""

    data: np.ndarray
    precision: np.ndarray

    def chi2(self, model: Array) -> Array:
        return quadratic_form(self.precision, self.data - model)


def precision_matrix(covariance: np.ndarray, templates: np.ndarray) -> np.ndarray:
    """(C + U U^T)^-1 by Woodbury's identity, which stays accurate however wide U is."""
    inverse = cho_solve(cho_factor(covariance), np.eye(len(covariance)))
    weighted = inverse @ templates
    core = np.eye(templates.shape[1]) + templates.T @ weighted
    precision = inverse - weighted @ np.linalg.solve(core, weighted.T)
    return (precision + precision.T) / 2


@jax.custom_jvp
def quadratic_form(matrix: Array, vector: Array) -> Array:
    return vector @ matrix @ vector


@quadratic_form.defjvp
def _one_pass_derivative(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    """The matrix is symmetric and constant, so one product gives both value and gradient."""
    matrix, vector = primals
    weighted = vector @ matrix
    return weighted @ vector, 2 * weighted @ tangents[1]
