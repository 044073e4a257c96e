"""From samples of the PC amplitudes back to the suppression of the matter power."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sixpt.baryons.pca import MODE_LOG10_K, MODE_SCALE_FACTORS, Calibration
from sixpt.baryons.scenario import check_scales
from sixpt.baryons.tables import read_named_rows
from sixpt.runtime.errors import DataError, SixptError

USUAL_WAVENUMBERS = np.geomspace(0.1, 10, 41)
_PERCENTILES = (2.275, 15.865, 50, 84.135, 97.725)
_MOST_RESULTS = 12


class Band(NamedTuple):
    """Percentiles of P_hydro / P_gravity at each k [h/Mpc]."""

    k: np.ndarray
    lower_95: np.ndarray
    lower_68: np.ndarray
    median: np.ndarray
    upper_68: np.ndarray
    upper_95: np.ndarray


def suppression_band(
    calibration: Calibration, amplitudes: np.ndarray, z: float, k: ArrayLike | None = None
) -> Band:
    """`amplitudes` is (samples, components)."""
    k = USUAL_WAVENUMBERS if k is None else np.ravel(k).astype(float)
    check_scales(k, z)
    (low, high), z_max = 10 ** MODE_LOG10_K[[0, -1]], 1 / MODE_SCALE_FACTORS[0] - 1
    if not len(k) or k.min() < low or k.max() > high or z > z_max:
        raise SixptError(
            f"The suppression is tabulated for k from {low:g} to {high:g} h/Mpc and z up to "
            f"{z_max:g}. Stay within those."
        )
    modes = np.array([calibration.mode(i).at(z, np.log10(k)) for i in range(amplitudes.shape[1])])
    return Band(
        k, *np.transpose([np.percentile(1 + amplitudes @ m, _PERCENTILES) for m in modes.T])
    )


def read_results(path: Path) -> dict[str, np.ndarray]:
    """Others' bands of P_hydro / P_gravity: for each name, the arrays k, lower and upper."""
    names, table = read_named_rows(path, ["k", "lower", "upper"])
    k, lower, upper = table.T
    if (wrong := (k <= 0) | (lower <= 0) | (lower > upper) | (upper > 10)).any():
        row = int(np.argmax(wrong))
        raise DataError(
            f"{path}: the row of {names[row]} at k = {k[row]:g} needs k > 0 in h/Mpc, and "
            "0 < lower <= upper <= 10 as ratios P_hydro / P_gravity; not logarithms or percentages."
        )
    if len(set(names)) > _MOST_RESULTS:
        raise DataError(f"{path}: one panel takes {_MOST_RESULTS} results. Split the table.")
    order = np.argsort(k, kind="stable")
    return {name: table[order][np.array(names)[order] == name].T for name in dict.fromkeys(names)}
