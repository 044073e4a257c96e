"""The relation between Q1 and the baryon fraction of groups, and the prior that it gives."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.optimize import least_squares

from sixpt.runtime.errors import DataError

FEWEST_FRACTIONS = 5


class Relation(NamedTuple):
    """Xu et al. 2025, Eq. 7: Y_b = ln[(q_b + Q1) / q_p] / ln(q_b / q_p), with a scatter in dex."""

    q_b: float
    q_p: float
    scatter: float = np.nan

    @property
    def bounds(self) -> tuple[float, float]:
        """Of Q1, where Y_b is positive and finite."""
        return -self.q_b, self.q_p - self.q_b

    def baryon_fraction(self, q1: Any, xp: Any = np) -> Any:
        return xp.log((self.q_b + q1) / self.q_p) / np.log(self.q_b / self.q_p)

    def amplitude(self, baryon_fraction: Any) -> Any:
        return self.q_p * (self.q_b / self.q_p) ** baryon_fraction - self.q_b


class BaryonFractionPrior(NamedTuple):
    """Xu et al. 2025, Eq. 8: a Gaussian in log10 Y_b(Q1), taken as a density in Q1."""

    relation: Relation
    log_y_mean: float
    log_y_sd: float  # includes the relation's scatter

    def baryon_fraction(self, sigmas: Any) -> Any:
        """Y_b at so many sd above the mean."""
        return 10 ** (self.log_y_mean + np.multiply(sigmas, self.log_y_sd))

    def log_density(self, q1: Any) -> Array:
        """Less a constant."""
        log_y = jnp.log10(self.relation.baryon_fraction(q1, jnp))
        return -0.5 * ((log_y - self.log_y_mean) / self.log_y_sd) ** 2


def fit_relation(q1: np.ndarray, baryon_fractions: np.ndarray) -> Relation:
    """Least squares in log10 Y_b, over the scenarios whose fraction is not NaN."""
    known = np.isfinite(baryon_fractions)
    q1, log_y = q1[known], np.log10(baryon_fractions[known])
    if len(q1) < FEWEST_FRACTIONS or not np.cov(q1, log_y)[0, 1] < 0:
        raise DataError(
            f"baryons.library: the Q1-Y_b relation needs {FEWEST_FRACTIONS} or more scenarios with "
            f"baryon fractions that fall as Q1 rises; {len(q1)} have one. Check "
            "baryons.library.baryon_fractions, or set baryons.prior: wide."
        )

    def relation(log_margins: np.ndarray) -> Relation:
        """Its bounds enclose zero and every scenario, by these margins."""
        below, above = np.exp(log_margins) * np.ptp(q1)
        q_b = below - min(q1.min(), 0)
        return Relation(float(q_b), float(q_b + max(q1.max(), 0) + above))

    def residuals(log_margins: np.ndarray) -> np.ndarray:
        return np.log10(relation(log_margins).baryon_fraction(q1)) - log_y

    fit = least_squares(residuals, [-3.0, 0.0], bounds=(-15, 8))
    return relation(fit.x)._replace(scatter=float(np.sqrt(np.sum(fit.fun**2) / (len(q1) - 2))))
