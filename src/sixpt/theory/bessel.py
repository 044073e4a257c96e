"""Spherical Bessel functions in Fourier space of ln x, where their integrals are products."""

import numpy as np
from scipy.fft import next_fast_len
from scipy.special import erfc, loggamma

BAND = 0.85  # the fraction of the Nyquist frequency at which transforms are cut off


def mellin(ell: np.ndarray | int, s: np.ndarray) -> np.ndarray:
    """The integral of x^s j_l(x) d ln x."""
    log = loggamma((ell + s) / 2) - loggamma((3 + ell - s) / 2) + (s - 2) * np.log(2)
    return np.sqrt(np.pi) * np.exp(log)


def band_limit(frequency: np.ndarray, step: float) -> np.ndarray:
    return erfc(14 * (frequency * step / np.pi - BAND)) / 2


def bessel_responses(nu: np.ndarray, lags: np.ndarray, step: float) -> np.ndarray:
    """j_l(x), -j_l''(x) and l (l+1) j_l(x) / x^2 at x = nu exp(lags step), band-limited in ln x.

    They are scaled so that j_l becomes a unit spike at lag 0 in the Limber limit. The result is
    (3, multipoles, lags).
    """
    length = 4 * next_fast_len(len(lags))
    frequency = 2 * np.pi * np.fft.rfftfreq(length, step)
    ell = nu[:, None] - 0.5
    # A tilt keeps low multipoles clear of the pole of j_l / x^2; it is undone afterwards.
    tilt = np.clip(2.5 - ell, 0, None)
    s = tilt - 1j * frequency
    over_x2 = mellin(ell, s - 2)
    transforms = [(ell + s - 2) * (ell - s + 3), -(s - 1) * (s - 2), ell * (ell + 1) + 0 * s]
    scale = over_x2 * nu[:, None] ** (1.5 - s) * np.sqrt(2 / np.pi) * band_limit(frequency, step)
    return np.fft.irfft(np.array(transforms) * scale, length)[..., lags] * np.exp(
        -tilt * step * lags
    )
