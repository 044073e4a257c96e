"""Maxima of the posterior, by Newton's method with a trust region."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.optimize import minimize

from sixpt.inference.target import Objective, Target
from sixpt.runtime.errors import RunError

# The coordinates' volume keeps a maximum off the prior's walls. Letting it fade, as a barrier
# method does, leads to the maximum in the parameters, within about 0.01 in chi^2.
_FADING_VOLUME = (0.1, 1e-2, 1e-3, 1e-4)
_STEP = 1e-6


@dataclass(frozen=True)
class BestFit:
    """The maximum of likelihood times prior. `chi2` is the likelihood's alone."""

    params: dict[str, float]  # the sampled ones, as `Analysis.predict` takes them
    derived: dict[str, float]
    chi2: float
    chi2_parts: dict[str, float]  # of each data set
    log_posterior: float
    model: np.ndarray = field(repr=False)
    position: np.ndarray = field(repr=False)

    def without(self, names: Collection[str]) -> "BestFit":
        params, derived = (
            {name: value for name, value in values.items() if name not in names}
            for values in (self.params, self.derived)
        )
        return replace(self, params=params, derived=derived)


def fiducial_mode(target: Target) -> tuple[np.ndarray, np.ndarray]:
    """The peak in the coordinates that lies uphill from the fiducial point, and its curvature."""
    objective = target.density._replace(barrier=1.0)
    mode = climb(target, target.fiducial_position(), objective)
    return mode, curvature(target, mode, objective)


def best_fit(
    target: Target, starts: Iterable[np.ndarray] = (), objective: Objective | None = None
) -> BestFit:
    """The highest maximum uphill from `starts`, or else from the fiducial point."""
    objective = objective or target.density
    stages = [objective._replace(volume=volume, barrier=volume) for volume in _FADING_VOLUME]
    starts = list(starts) or [fiducial_mode(target)[0]]
    peaks = [climb(target, start, stages[0]) for start in starts]
    position = max(peaks, key=lambda peak: target.evaluate(peak, stages[1]).log_density)
    for stage in stages[1:]:
        position = climb(target, position, stage)
    point = target.evaluate(position)
    values = dict(zip(target.names, point.values.tolist(), strict=True))
    parts = {name: float(chi2) for name, chi2 in point.chi2.items()}
    return BestFit(
        params={name: values[name] for name in target.sampled},
        derived={name: values[name] for name in target.derived},
        chi2=sum(parts.values()),
        chi2_parts=parts,
        log_posterior=float(point.log_prior) - sum(parts.values()) / 2,
        model=point.model,
        position=position,
    )


def curvature(target: Target, position: np.ndarray, objective: Objective) -> np.ndarray:
    """Minus the Hessian, from differences of the exact gradient: no second compilation."""
    moved = position + _STEP * np.eye(len(position) + 1, len(position))
    gradients = np.array([target.evaluate(point, objective).gradient for point in moved])
    matrix = np.nan_to_num((gradients[-1] - gradients[:-1]) / _STEP)
    return (matrix + matrix.T) / 2


def climb(target: Target, start: np.ndarray, objective: Objective) -> np.ndarray:
    """Stops once Newton's step would gain less than 1e-3 in log density."""
    latest: dict[bytes, np.ndarray] = {}

    def cost(position: np.ndarray) -> tuple[float, np.ndarray]:
        point = target.evaluate(position, objective)
        if point.is_finite:
            return -point.log_density, -point.gradient
        return np.inf, np.ones_like(position)

    def hessian(position: np.ndarray) -> np.ndarray:
        if position.tobytes() not in latest:
            latest[position.tobytes()] = curvature(target, position, objective)
        return latest[position.tobytes()]

    def stop_when_close(position: np.ndarray) -> None:
        stiffness, axes = np.linalg.eigh(hessian(position))
        gain = np.sum((cost(position)[1] @ axes) ** 2 / (np.abs(stiffness) + 1e-6)) / 2
        if gain < 1e-3 and stiffness[0] > -1e-2:
            raise StopIteration

    options = {"maxiter": 500, "gtol": 1e-8, "max_trust_radius": 3.0}
    result = minimize(
        cost, start, jac=True, hess=hessian, method="trust-exact", callback=stop_when_close,
        options=options,
    )  # fmt: skip
    if result.nit >= options["maxiter"]:
        raise RunError(
            "The best fit was not found in 500 steps. Start from better fiducial values."
        )
    return result.x
