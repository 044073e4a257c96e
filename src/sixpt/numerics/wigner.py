"""Wigner d-functions averaged over an angular bin, for every multipole at once."""

import numpy as np
from scipy.special import legendre_p_all


def bin_averaged_d(spins: tuple[int, int], lower: float, upper: float, ell_max: int) -> np.ndarray:
    """The mean of d^ell_{spins}(theta), uniform in cos(theta), for ell = 0 ... `ell_max`.

    `spins` is (0, 0), (2, 0), (2, 2) or (2, -2), and the angles are in radians. These are the
    closed forms of Friedrich et al. 2021 (arXiv:2012.08568), written with P_ell and its slope.
    """
    near, far = np.cos(lower), np.cos(upper)
    difference = _antiderivative(spins, near, ell_max) - _antiderivative(spins, far, ell_max)
    return difference / (near - far)


def _antiderivative(spins: tuple[int, int], x: float, ell_max: int) -> np.ndarray:
    first = 2 if spins[0] else 1
    value, slope = legendre_p_all(ell_max, x, diff_n=1)[:, first:]
    ell = np.arange(first, ell_max + 1.0)
    casimir, sin2 = ell * (ell + 1), (1 - x) * (1 + x)
    if spins == (0, 0):
        return np.r_[x, -sin2 * slope / casimir]
    if spins == (2, 0):
        associated = sin2 * slope * (1 + 2 / casimir) + 2 * x * value
        return np.r_[0, 0, associated / np.sqrt(casimir * (casimir - 2))]
    sign = spins[1] // 2
    gap = 1 - sign * x
    along_slope = 2 * gap**2 - 8 * sign * gap * x - (casimir - 2 + 4 / casimir) * sin2
    total = along_slope * slope + 4 * sign * gap * (casimir + 1) * value
    return np.r_[0, 0, total / (casimir * (casimir - 2))]
