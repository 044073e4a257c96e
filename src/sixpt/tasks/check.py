"""Whether the model is accurate enough for an analysis's own errors."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sixpt.analysis import Analysis
from sixpt.assembly.model import build_model
from sixpt.likelihood.prediction import Prediction
from sixpt.runtime.compiled import bind
from sixpt.runtime.errors import SixptError
from sixpt.tasks.forecast import working_point
from sixpt.tasks.power_check import power_delta_chi2
from sixpt.theory.model import TwoPointModel

TOLERANCE = 0.2  # in Delta chi^2


@dataclass(frozen=True)
class Check:
    """Each Delta chi^2 is in the analysis's covariance, with the point mass."""

    rows: dict[str, int]  # kept, of each probe
    doubled_precision: float
    direct_power: float | None  # None if CAMB was not called

    @property
    def passed(self) -> bool:
        return self.doubled_precision < TOLERANCE and (self.direct_power or 0) < TOLERANCE


def check(analysis: Analysis, at: Mapping[str, float] | None = None, *, camb: bool = True) -> Check:
    """How far the model moves at twice the precision, and with the power direct from CAMB."""
    if not analysis.rows:
        raise SixptError("probes: is none, so there is no two-point model to check.")
    point, config, rows = working_point(analysis, at), analysis.config, analysis.rows
    scenario, systematics = analysis.baryons.model_scenario, analysis.extensions.systematics
    ratio = scenario.log10_ratio if scenario else None

    def vector(model: TwoPointModel) -> np.ndarray:
        """The PCs are left out, since they are the same in both."""
        prediction = Prediction(model, np.zeros((0, len(rows))), ratio, systematics)
        return np.asarray(bind(Prediction.__call__, prediction, "once")(point))

    finer = config.model_copy(update={"precision": 2 * config.precision})
    delta_chi2 = analysis.uncertainty.delta_chi2
    doubled = build_model(finer, analysis.survey, analysis.fiducial)
    return Check(
        rows={probe: int(np.sum(rows.probe == probe)) for probe in rows.probes},
        doubled_precision=delta_chi2(vector(doubled) - vector(analysis.model)),
        direct_power=power_delta_chi2(analysis, point) if camb else None,
    )
