"""The model vector that is compared with the data."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from sixpt.baryons.scenario import Grid, with_feedback
from sixpt.cosmology.linear import LinearTheory
from sixpt.cosmology.table import Params
from sixpt.runtime.errors import SixptError
from sixpt.theory.curves import Curves
from sixpt.theory.model import TwoPointModel

DERIVED = ("sigma8", "S8")


class Systematic(NamedTuple):
    """A user's JAX function of (the model vector or the spectra, the parameters)."""

    function: Callable[[Any, Params], Any]
    of: Literal["vector", "spectra"]


class NoSurvey(eqx.Module):
    """Stands in for the model where there are only external data."""

    linear: LinearTheory

    def __call__(self, params: Params, *_: Any, **__: Any) -> Array:
        return jnp.zeros(0)


class Prediction(eqx.Module):
    """The model vector with baryons (Xu et al. 2025, Eq. 6), and the derived parameters."""

    gravity_only: TwoPointModel | NoSurvey
    pcs: np.ndarray  # (components, rows)
    scenario: Grid | None = None  # log10 of a ratio that multiplies the nonlinear power
    systematics: tuple[Systematic, ...] = eqx.field(static=True, default=())

    def __call__(self, params: Params) -> Array:
        model: Any = self.gravity_only
        if self._functions("spectra"):
            model = partial(model, adjust_spectra=partial(self._adjusted_spectra, params))
        if self.scenario is None:
            vector = model(params)
        else:
            vector = with_feedback(model, params, self.scenario)
        amplitudes = jnp.array([params[f"Q{i + 1}"] for i in range(len(self.pcs))], dtype=float)
        vector += amplitudes @ self.pcs
        for function in self._functions("vector"):
            if np.shape(changed := function(vector, params)) != vector.shape:
                raise SixptError(f"A systematic must return all {len(vector)} rows of the vector.")
            vector = changed
        return vector

    def coefficients(self, params: Params) -> Array:
        """What the likelihood takes. Here they are the rows, and in an emulator a few modes."""
        return self(params)

    def vector(self, coefficients: Array) -> Array:
        return coefficients

    def derived(self, params: Params) -> dict[str, Array]:
        return derived_parameters(self.gravity_only.linear, params)

    def _functions(self, of: str) -> list[Callable[[Any, Params], Any]]:
        return [systematic.function for systematic in self.systematics if systematic.of == of]

    def _adjusted_spectra(self, params: Params, spectra: Curves) -> Curves:
        for function in self._functions("spectra"):
            spectra = spectra.replace(function(spectra, params))
        return spectra


def derived_parameters(linear: LinearTheory, params: Params) -> dict[str, Array]:
    sigma8 = linear(params).sigma8()
    return {"sigma8": sigma8, "S8": sigma8 * jnp.sqrt(params["Omega_m"] / 0.3)}
