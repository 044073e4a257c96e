"""The Gaussian that matches the posterior's peak, in the coordinates."""

from typing import NamedTuple

import numpy as np
from scipy.stats import qmc

from sixpt.inference.best_fit import fiducial_mode
from sixpt.inference.target import Target

_DRAWS = 1024
_LEAST_STIFFNESS = 0.5  # the prior's own is 1


class Laplace(NamedTuple):
    mode: np.ndarray
    draws: np.ndarray  # (draws, `Target.names`), all within the prior


def mode_and_root(target: Target) -> tuple[np.ndarray, np.ndarray]:
    """The Gaussian's mean, and R such that its covariance is R R^T."""
    mode, curvature = fiducial_mode(target)
    stiffness, axes = np.linalg.eigh(curvature)
    return mode, axes / np.sqrt(np.maximum(stiffness, _LEAST_STIFFNESS))


def laplace(target: Target) -> Laplace:
    mode, root = mode_and_root(target)
    normal = qmc.MultivariateNormalQMC(np.zeros(len(mode)), seed=0).random(_DRAWS)
    values, log_jacobian = target.describe(mode + normal @ root.T)
    return Laplace(mode, values[np.isfinite(log_jacobian)])
