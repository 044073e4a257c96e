"""How far the tabulated power moves the model from a direct call of its source."""

from collections.abc import Callable, Mapping
from functools import lru_cache

import equinox as eqx
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from sixpt.analysis import Analysis
from sixpt.assembly.cosmology import has_feedback
from sixpt.assembly.parameters import check_domain, check_names
from sixpt.config.cosmology import OwnPower
from sixpt.config.schema import Config
from sixpt.cosmology.direct import CAMB_GRID, DirectLinear, DirectPower, camb_cosmology, camb_source
from sixpt.cosmology.euclid import EUCLID_K_RANGE, EUCLID_Z_MAX, euclid_boost
from sixpt.cosmology.hmcode import hmcode_version
from sixpt.cosmology.nonlinear import NonlinearPower
from sixpt.cosmology.power_source import Point, PowerSource
from sixpt.cosmology.tabulated import PowerGrid, TabulatedPower
from sixpt.runtime.compiled import jit_once
from sixpt.runtime.errors import SixptError
from sixpt.theory.model import TwoPointModel

_CONVERGED = 4.0  # the precision that resolves an emulator's sample variance in k


def power_delta_chi2(
    analysis: Analysis,
    params: Mapping[str, float] | None = None,
    function: Callable[[Point, np.ndarray, np.ndarray], ArrayLike] | None = None,
    *,
    boost: bool = False,
) -> float:
    """Delta chi^2 between the model and a projection of direct calls to its sources.

    CAMB gives the background, growth and linear power. The nonlinear power is CAMB's Halofit or
    HMcode, or EuclidEmulator2 itself. A user's table is compared with `function`, given as to
    `tabulate_power`; without it, only the linear theory beneath that table is checked.
    """
    difference = power_difference(analysis, params, function and PowerSource(function, boost))
    return float(analysis.uncertainty.delta_chi2(difference))


def power_difference(
    analysis: Analysis, params: Mapping[str, float] | None, source: PowerSource | None = None
) -> np.ndarray:
    """The gravity-only model less the direct one, on the analysis's rows."""
    check_names(params or {}, analysis.fiducial)
    point = {name: float(value) for name, value in {**analysis.fiducial, **(params or {})}.items()}
    check_domain(point, analysis.domain)
    model = projection = analysis.model
    cosmology = camb_cosmology({name: point[name] for name in analysis.domain})
    nonlinear = model.spectra.nonlinear
    if reference := _reference(analysis.config, nonlinear, source):
        nonlinear = DirectPower(cosmology, *reference)
        if reference[1] != CAMB_GRID:
            projection = _converged_model(analysis)
    direct = eqx.tree_at(
        lambda m: (m.linear, m.spectra.nonlinear), projection, (DirectLinear(cosmology), nonlinear)
    )
    return np.asarray(_vector(model, point) - _vector(direct, point))


@lru_cache(maxsize=1)
def _converged_model(analysis: Analysis) -> TwoPointModel:
    precision = max(analysis.config.precision, _CONVERGED)
    config = analysis.config.model_copy(update={"precision": precision})
    return Analysis(config, analysis.extensions).model


def _reference(
    config: Config, nonlinear: NonlinearPower, source: PowerSource | None
) -> tuple[PowerSource, PowerGrid] | None:
    if isinstance(config.nonlinear, OwnPower):
        assert isinstance(nonlinear, TabulatedPower)
        return (source, nonlinear.grid) if source else None
    if source:
        raise SixptError(f"`function` goes with your own table, not with {config.nonlinear}.")
    if config.nonlinear == "euclid_emulator2":
        return PowerSource(euclid_boost, boost=True), PowerGrid(*EUCLID_K_RANGE, EUCLID_Z_MAX)
    halofit = config.nonlinear == "halofit"
    return camb_source("takahashi" if halofit else hmcode_version(has_feedback(config))), CAMB_GRID


@jit_once
def _vector(model: TwoPointModel, params: Mapping[str, float]) -> Array:
    return model(params)
