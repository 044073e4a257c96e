"""The correlation functions of Xu et al. 2025, Eqs. 1 and 2, from sums over pairs."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from sixpt.measure.pairs import (
    MAIN,
    OTHER,
    PAIR_COUNT,
    PAIR_WEIGHT,
    POSSIBLE,
    Field,
    PairSums,
)
from sixpt.runtime.errors import DataError
from sixpt.survey.rows import Pair, Tracer


class Estimate(NamedTuple):
    """`resampled` holds the value, and then the value without each patch.

    `share` is the part of all unclustered pairs that lies in each bin. `cross` is each source
    patch's part of the cross component, which is their sum.
    """

    resampled: np.ndarray
    pairs: PairSums
    share: np.ndarray
    cross: np.ndarray | None = None


def estimate(
    probe: str,
    pair: Pair,
    fields: Mapping[Tracer, Field],
    randoms: Mapping[Tracer, Field],
    count: Callable[[Field, Field], PairSums],
) -> Estimate:
    first, second = (fields[tracer] for tracer in pair)
    if probe in ("xi_plus", "xi_minus"):
        sums = count(first, second)
        return Estimate(mean(sums, MAIN if probe == "xi_plus" else OTHER), sums, _share(sums))
    if probe == "w_sk":
        sums = count(second, first)
        return Estimate(mean(sums), sums, _share(sums), _cross(sums))
    data, random = count(first, second), count(randoms[pair[0]], second)
    if probe == "w":
        mirrored = random if first == second else count(first, randoms[pair[1]])
        unclustered = count(randoms[pair[0]], randoms[pair[1]])
        dd, rd, dr, rr = map(_resampled_share, (data, random, mirrored, unclustered))
        return Estimate(_ratio(dd - rd - dr + rr, rr), data, _share(unclustered))
    cross = _cross(data) - _cross(random) if probe == "gamma_t" else None
    return Estimate(mean(data) - mean(random), data, _share(random), cross)


def mean(sums: PairSums, part: int = MAIN) -> np.ndarray:
    """The weighted mean over pairs, and then that without each patch."""
    resampled = sums.resampled()
    return _ratio(resampled[:, part], resampled[:, PAIR_WEIGHT])


def pair_totals(sums: PairSums) -> np.ndarray:
    return sums.total[[PAIR_COUNT, PAIR_WEIGHT]]


def jackknife_covariance(resampled: np.ndarray) -> np.ndarray:
    """From the rows of `resampled` after the first."""
    samples = resampled[1:]
    if not np.isfinite(samples).all():
        raise DataError(
            "patches: all the pairs of some bin lie in one patch, so there is no jackknife. Use "
            "more patches or fewer bins."
        )
    scatter = samples - samples.mean(axis=0)
    return (len(samples) - 1) / len(samples) * scatter.T @ scatter


def _share(sums: PairSums) -> np.ndarray:
    return _resampled_share(sums)[0]


def _resampled_share(sums: PairSums) -> np.ndarray:
    resampled = sums.resampled()
    return _ratio(resampled[:, PAIR_WEIGHT], resampled[:, POSSIBLE])


def _cross(sums: PairSums) -> np.ndarray:
    return sums.second[:, OTHER] / sums.total[PAIR_WEIGHT]


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """NaN where leaving a patch out leaves nothing but rounding."""
    return np.divide(top, bottom, out=np.full_like(top, np.nan), where=bottom > 1e-12 * bottom[0])
