"""The noise that TreeCorr's tolerance in separation adds, which no covariance holds.

A pair of cells goes whole into one bin. Between two shear fields that only swaps one random number
for another. But a cell of lenses or randoms carries their mean density, so a bin's ragged edge adds
noise that grows with the points in a cell. The constants are fitted to the widest bin of w, which
suffers most; see benchmarks/bin_slop.py.
"""

import numpy as np
from scipy.optimize import brentq

MOST_ADDED_NOISE = 0.05
_SPARSE, _DENSE = 0.6, 1.5


def added_noise(bin_slop: float, edges: np.ndarray, density: float) -> float:
    """The variance over that of shot noise, for `edges` [arcmin] and lenses per square arcmin."""
    cell = bin_slop * np.log(edges[1] / edges[0]) * edges[-1]
    return float(bin_slop * (_SPARSE + _DENSE * density * cell**2))


def quiet_bin_slop(edges: np.ndarray, density: float) -> float:
    """Rounded down, so that a slightly different area or density reuses the finished counts."""
    limit = brentq(lambda slop: added_noise(slop, edges, density) - MOST_ADDED_NOISE, 0, 1)
    step = 10 ** np.floor(np.log10(limit) - 1)
    return float(f"{limit // step * step:.2g}")
