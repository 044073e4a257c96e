"""Tree-level perturbation theory for the parallelograms (k1, -k1, k2, -k2) of a covariance."""

from collections.abc import Callable

import numpy as np

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(32)
# Angles from antiparallel, crowded there because P(|k1 + k2|) peaks.
_ANGLES = np.pi * ((_NODES + 1) / 2) ** 2
_ANGLE_WEIGHTS = _WEIGHTS * (_NODES + 1) / 2
_RIDGE_CELLS = 3
_WITHIN_CELL = (np.arange(8) + 0.5) / 8 - 0.5

LogPower = Callable[[np.ndarray], np.ndarray]


def tabulate(log_k: np.ndarray, log_power: LogPower) -> np.ndarray:
    """`angle_averages` as (3, k1, k2), on equal steps in ln k.

    They have a ridge at k1 = k2 that is narrower than a step, so near it the tables hold the mean
    across each cell, and integrals over them are right.
    """
    tables, step = np.empty((3, len(log_k), len(log_k))), log_k[1] - log_k[0]
    for offset in range(len(log_k)):
        low = np.arange(len(log_k) - offset)
        shifts = _WITHIN_CELL[:, None] * step / 2 if offset < _RIDGE_CELLS else np.zeros((1, 1))
        values = angle_averages(log_k[low] - shifts, log_k[low + offset] + shifts, log_power)
        tables[:, low, low + offset] = tables[:, low + offset, low] = values.mean(axis=1)
    return tables


def angle_averages(log_k1: np.ndarray, log_k2: np.ndarray, log_power: LogPower) -> np.ndarray:
    """P(q), B(k1, k2, -q) and T(k1, -k1, k2, -k2), with q = k1 + k2, stacked on a new first axis.

    Each is averaged over the angle between k1 and k2 in the plane of the sky. T is Eq. 7 of
    Scoccimarro, Zaldarriaga & Hui 1999.
    """
    k1, k2 = np.exp(log_k1)[..., None], np.exp(log_k2)[..., None]
    p1, p2 = np.exp(log_power(log_k1))[..., None], np.exp(log_power(log_k2))[..., None]
    s1, s2, dot = k1**2, k2**2, -k1 * k2 * np.cos(_ANGLES)
    sq = (k1 - k2) ** 2 + 4 * k1 * k2 * np.sin(_ANGLES / 2) ** 2
    pq = np.exp(log_power(np.log(sq) / 2))
    f2, g2 = _second_order(s1, s2, dot, 5 / 7), _second_order(s1, s2, dot, 3 / 7)
    through_q = sum(
        _second_order(sq, s, -s - dot, 5 / 7) * power for s, power in ((s1, p1), (s2, p2))
    )

    def f3(paired: np.ndarray, single: np.ndarray) -> np.ndarray:
        """F3(ka, -ka, kb) by the recursion, less terms that vanish in the average."""
        alpha, beta = (single + dot) / sq, -single * (paired + dot) / (2 * paired * sq)
        return (-7 * dot / paired * f2 + g2 * (7 * alpha + 4 * beta)) / 27

    bispectrum = 2 * f2 * p1 * p2 + 2 * pq * through_q
    trispectrum = 12 * p1 * p2 * (f3(s1, s2) * p1 + f3(s2, s1) * p2) + 8 * pq * through_q**2
    return np.stack([pq, bispectrum, trispectrum]) @ _ANGLE_WEIGHTS


def _second_order(a2: np.ndarray, b2: np.ndarray, dot: np.ndarray, monopole: float) -> np.ndarray:
    """F2 (monopole 5/7) or G2 (3/7) of two wavevectors, from their squares and dot product."""
    return monopole + dot / 2 * (1 / a2 + 1 / b2) + (1 - monopole) * dot**2 / (a2 * b2)
