"""The distribution of training points: a posterior's Gaussian, widened and cut by the prior."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from sixpt.runtime.errors import RunError

TRAINING_TEMPERATURE, VALIDATION_TEMPERATURE = 128.0, 64.0
MOST_CHI2 = 1e5  # points whose model is further than this from the fiducial one are dropped
_PROPOSALS, _MOST_ROUNDS = 20_000, 2_000


@dataclass(frozen=True)
class Tempered:
    """At temperature T: a Gaussian of covariance T x `covariance`, between `low` and `high`."""

    names: tuple[str, ...]
    centre: np.ndarray
    covariance: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def draw(
        self,
        count: int,
        temperature: float,
        rng: np.random.Generator,
        allowed: Callable[[np.ndarray], np.ndarray],
    ) -> np.ndarray:
        """(count, names): exact, independent draws, from among those that are `allowed`.

        Hardly one plain draw in a million lies within the limits. So each parameter in turn is
        drawn from its truncated conditional, and rejection removes the bias that this leaves.
        """
        order = np.argsort((self.high - self.low) / np.sqrt(np.diag(self.covariance)))
        cholesky = np.linalg.cholesky(temperature * self.covariance[np.ix_(order, order)])
        low, high = (self.low - self.centre)[order], (self.high - self.centre)[order]
        kept = np.zeros((0, len(order)))
        for _ in range(_MOST_ROUNDS):
            points = self.centre + _accepted(cholesky, low, high, rng)[:, np.argsort(order)]
            kept = np.vstack([kept, points[allowed(points)]])
            if len(kept) >= count:
                return kept[:count]
        raise RunError(
            "parameters: almost none of the tempered posterior lies inside the prior. Move the "
            "fiducial values away from the prior's edges."
        )


def _accepted(
    cholesky: np.ndarray, low: np.ndarray, high: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    normal = np.zeros((_PROPOSALS, 0))
    for index, row in enumerate(cholesky):
        mean, sd = normal @ row[:index], row[index]
        below, above = ndtr((low[index] - mean) / sd), ndtr((high[index] - mean) / sd)
        most = 2 * ndtr((high[index] - low[index]) / (2 * sd)) - 1
        keep = rng.random(len(normal)) * most < above - below
        drawn = ndtri(rng.uniform(below[keep], above[keep]))
        normal = np.column_stack([normal[keep], drawn])
    return normal @ cholesky.T
