"""The model vector that is compared with the data."""

from collections.abc import Callable, Mapping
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
        if any(systematic.of == "spectra" for systematic in self.systematics):
            model = partial(model, adjust_spectra=partial(self._adjusted, "spectra", params))
        if self.scenario is None:
            vector = model(params)
        else:
            vector = with_feedback(model, params, self.scenario)
        amplitudes = jnp.array([params[f"Q{i + 1}"] for i in range(len(self.pcs))], dtype=float)
        return self._adjusted("vector", params, vector + amplitudes @ self.pcs)

    def derived(self, params: Params) -> dict[str, Array]:
        return derived_parameters(self.gravity_only.linear, params)

    def _adjusted(self, of: str, params: Params, value: Any) -> Any:
        for function in (s.function for s in self.systematics if s.of == of):
            changed = function(value, params)
            if of == "spectra":
                value = _with_changes(value, changed)
            elif np.shape(changed) == value.shape:
                value = changed
            else:
                raise SixptError(f"A systematic must return all {len(value)} rows of the vector.")
        return value


def derived_parameters(linear: LinearTheory, params: Params) -> dict[str, Array]:
    sigma8 = linear(params).sigma8()
    return {"sigma8": sigma8, "S8": sigma8 * jnp.sqrt(params["Omega_m"] / 0.3)}


def _with_changes(spectra: Any, changes: Mapping) -> Any:
    return spectra.replace(changes)
