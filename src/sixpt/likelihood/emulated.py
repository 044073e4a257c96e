"""An emulator in place of `Prediction`, and the likelihood of its few modes."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from sixpt.cosmology.table import Params
from sixpt.emulator.model import Emulator
from sixpt.likelihood.gaussian import quadratic_form


class ModeLikelihood(eqx.Module):
    """`GaussianLikelihood`'s chi^2, expanded in the coefficients of the model's modes."""

    precision: np.ndarray  # of the rows
    gram: np.ndarray  # (modes, modes)
    pull: np.ndarray  # (modes,)
    constant: np.ndarray

    def chi2(self, coefficients: Array) -> Array:
        return (
            self.constant - 2 * self.pull @ coefficients + quadratic_form(self.gram, coefficients)
        )


class EmulatedPrediction(eqx.Module):
    """The model is NaN if one of the `fixed` parameters is moved.

    `absent` are the values of parameters that only rows which are cut would need.
    """

    fixed: tuple[tuple[str, float], ...] = eqx.field(static=True)
    absent: tuple[tuple[str, float], ...] = eqx.field(static=True)
    n_components: int = eqx.field(static=True)
    emulator: Emulator
    basis: np.ndarray  # (modes, rows): the emulator's, then the PCs

    def __call__(self, params: Params) -> Array:
        return self.vector(self.coefficients(params))

    def coefficients(self, params: Params) -> Array:
        amplitudes = jnp.array([params[f"Q{i + 1}"] for i in range(self.n_components)], dtype=float)
        coefficients = jnp.concat([self.emulator.coefficients(self._complete(params)), amplitudes])
        for name, value in self.fixed:
            if (moved := params[name] != value) is not False:
                coefficients *= jnp.where(moved, jnp.nan, 1)
        return coefficients

    def vector(self, coefficients: Array) -> Array:
        return coefficients @ self.basis - self.emulator.offset

    def derived(self, params: Params) -> dict[str, Array]:
        sigma8 = self.emulator.sigma8(self._complete(params))
        return {"sigma8": sigma8, "S8": sigma8 * jnp.sqrt(params["Omega_m"] / 0.3)}

    def likelihood(self, data: np.ndarray, precision: np.ndarray) -> ModeLikelihood:
        basis, shifted = np.asarray(self.basis), data + np.asarray(self.emulator.offset)
        weighted = basis @ precision
        gram, constant = weighted @ basis.T, np.asarray(shifted @ precision @ shifted)
        return ModeLikelihood(precision, (gram + gram.T) / 2, weighted @ shifted, constant)

    def _complete(self, params: Params) -> Params:
        return {**params, **dict(self.absent)}
