"""The multipoles at which spectra are computed, and interpolation between them."""

from collections.abc import Sequence

import numpy as np
from scipy.interpolate import BSpline
from scipy.special import expit

from sixpt.numerics.interpolation import spaced_nodes, spline_basis
from sixpt.survey.rows import Pair

_FLATTENING = 1.2  # nu^1.2 C is interpolated
_MARGIN = 1.6  # on the last multipole


class Multipoles:
    """Nodes in nu = ell + 1/2, densest where the lenses show baryon wiggles."""

    def __init__(self, ell_max: int, lens_redshifts: Sequence[float], precision: float) -> None:
        rough_distances = [3000 * z / (1 + 0.3 * z) for z in lens_redshifts]

        def density(log_nu: np.ndarray) -> np.ndarray:
            nodes = 2.0 + 3.0 * between(log_nu, 10, 1500)
            if rough_distances:
                low, high = 0.04 * min(rough_distances), 0.3 * max(rough_distances)
                nodes = nodes + 8.0 * between(log_nu, low, high)
            return precision * nodes

        # A spline is poorest in its last intervals, so those are kept clear of the wiggles in use.
        clear = min(_MARGIN * ell_max, 0.6 * max(rough_distances, default=0))
        log_nu = spaced_nodes(np.log(1.5), np.log(max(ell_max + 1.0, clear)), density)
        self.nu = np.exp(log_nu)
        self._basis = spline_basis(log_nu)

    def interpolation(self, ell: np.ndarray) -> np.ndarray:
        """The (ell, nodes) matrix that carries a spectrum from the nodes to `ell` >= 1."""
        nu = np.asarray(ell) + 0.5
        return self._basis(np.log(nu)) * (self.nu / nu[:, None]) ** _FLATTENING

    def fold(self, windows: Sequence[np.ndarray]) -> np.ndarray:
        """(windows, nodes) weights that equal the sums of the windows over every ell >= 1."""
        nu = np.arange(1, max(map(len, windows))) + 0.5
        splines = BSpline.design_matrix(np.log(nu), self._basis.t, self._basis.k, extrapolate=True)
        flattening = nu**-_FLATTENING
        folded = [(w[1:] * flattening[: len(w) - 1]) @ splines[: len(w) - 1] for w in windows]
        return np.array(folded) @ self._basis.c * self.nu**_FLATTENING


def between(log_nu: np.ndarray, low: float, high: float) -> np.ndarray:
    """A smooth window that is 1 for nu between `low` and `high`."""
    return expit(3 * (log_nu - np.log(low))) * expit(3 * (np.log(high) - log_nu))


def shear_factor(ell: np.ndarray) -> np.ndarray:
    """E mode over convergence: sqrt[(l+2)(l-1) / (l(l+1))]."""
    return np.sqrt(1 - 2 / np.maximum(ell * (ell + 1.0), 2))


def e_mode_factor(pair: Pair, ell: np.ndarray) -> np.ndarray:
    """E-mode over convergence spectrum."""
    return shear_factor(ell) ** sum(tracer.kind == "source" for tracer in pair)
