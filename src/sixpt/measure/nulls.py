"""Tests that the cross components of gamma_t and of shear x kappa are zero."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import betaincc, chdtrc

from sixpt.survey.rows import Pair

_NAMES = {"gamma_t": "gamma_x", "w_sk": "w_xk"}


class NullTest(NamedTuple):
    """`p_value` is None if too few patches hold sources. The row "all" has no values."""

    name: str
    bins: str
    points: int
    p_value: float | None
    values: list[float]
    errors: list[float]


def null_tests(cross: Mapping[tuple[str, Pair], np.ndarray], tested: np.ndarray) -> list[NullTest]:
    """`cross` is (source patch, angle) for each probe and pair; p-values use `tested` angles."""
    tests = []
    for probe, name in _NAMES.items():
        chosen = {pair: parts for (other, pair), parts in cross.items() if other == probe}
        own = [
            NullTest(
                name,
                f"{first} x {second}",
                int(tested.sum()),
                zero_sum_p_value(parts[:, tested]),
                parts.sum(axis=0).tolist(),
                (parts.std(axis=0) * len(parts) ** 0.5).tolist(),
            )
            for (first, second), parts in chosen.items()
        ]
        tests += own
        if len(own) > 1:
            joint = np.hstack([parts[:, tested] for parts in chosen.values()])
            tests.append(NullTest(name, "all", joint.shape[1], _overall(own, joint), [], []))
    return tests


def zero_sum_p_value(parts: np.ndarray) -> float | None:
    """Hotelling's test that independent rows, each a patch's part of a sum, have zero mean.

    It allows for the noise in a covariance that is estimated from the same patches.
    """
    parts = parts[parts.any(axis=1)]
    patches, points = parts.shape
    if patches <= points + 2:
        return None
    # The share of a column of ones that the parts' columns explain.
    explained = np.mean(parts @ np.linalg.lstsq(parts, np.ones(patches))[0])
    return float(betaincc(points / 2, (patches - points) / 2, np.clip(explained, 0, 1)))


def _overall(tests: list[NullTest], joint: np.ndarray) -> float | None:
    """Jointly if the patches allow; or else by Fisher's method, as if the bins were independent."""
    if joint.any(axis=1).sum() > 2 * joint.shape[1]:
        return zero_sum_p_value(joint)
    known = [max(test.p_value, 1e-300) for test in tests if test.p_value is not None]
    complete = len(known) == len(tests)
    return float(chdtrc(2 * len(known), -2 * np.log(known).sum())) if complete else None
