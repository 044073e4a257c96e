"""What PSF errors add to the shear correlation functions (Xu et al. 2025, Eq. 18)."""

import numpy as np
from scipy.special import ndtr

from sixpt.measure.psf_fit import PsfFit
from sixpt.runtime.errors import DataError
from sixpt.survey.rows import Row, Rows

_COMPONENT = {"xi_plus": 0, "xi_minus": 1}
_SAMPLES = 10_000
_ROUNDING = 1e-4  # of bin edges that were rebuilt from single-precision angles


def contamination(fit: PsfFit, rows: Rows, coefficients: np.ndarray | None = None) -> np.ndarray:
    """Eq. 18 on `rows`, zero outside xi_plus and xi_minus.

    `coefficients` is (..., source bins, 3), and the best fit by default.
    """
    coefficients = fit.mean if coefficients is None else coefficients
    result = np.zeros((*coefficients.shape[:-2], len(rows)))
    for index, row in enumerate(rows):
        if row.probe in _COMPONENT:
            if max(row.bin1, row.bin2) > len(fit.mean):
                raise DataError(f"The PSF fit has {len(fit.mean)} source bins, too few for {row}.")
            rho = _bin_average(fit.rho[:, :, _COMPONENT[row.probe]], fit.edges, row)
            first, second = coefficients[..., row.bin1 - 1, :], coefficients[..., row.bin2 - 1, :]
            result[..., index] = np.sum(first @ rho * second, axis=-1)
    return result


def plus_two_sigma(fit: PsfFit, rows: Rows, precision: np.ndarray) -> np.ndarray:
    """The posterior sample whose contamination is at the 97.7th percentile of delta chi^2.

    `precision` is the inverse covariance of `rows`. The result is (source bins, 3).
    """
    shear = np.isin(rows.probe, list(_COMPONENT))
    samples = fit.samples(_SAMPLES)
    shifts = contamination(fit, rows[shear], samples)
    delta_chi2 = np.sum(shifts @ precision[np.ix_(shear, shear)] * shifts, axis=1)
    return samples[np.argsort(delta_chi2)[int(ndtr(2) * _SAMPLES)]]


def _bin_average(rho: np.ndarray, edges: np.ndarray, row: Row) -> np.ndarray:
    """Within each of its own bins, rho is linear in ln(theta) and keeps its mean over the area."""
    if row.lower < edges[0] * (1 - _ROUNDING) or row.upper > edges[-1] * (1 + _ROUNDING):
        raise DataError(
            f"The rho statistics span {edges[0]:.4g} to {edges[-1]:.4g} arcmin, which does not "
            f"cover {row}. Cut that row, or measure them over a wider range."
        )
    area, moment = _moments(edges)
    centres = moment / area
    slope = np.gradient(rho, centres, axis=-1) if len(centres) > 1 else np.zeros_like(rho)
    area, moment = _moments(np.clip(edges, row.lower, row.upper))
    return (rho @ area + slope @ (moment - centres * area)) / area.sum()


def _moments(edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The integrals of 1 and of ln(theta) over theta^2, between each edge and the next."""
    return np.diff(edges**2), np.diff(edges**2 * (np.log(edges) - 0.5))
