"""How a mask couples the multipoles of band powers."""

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from sixpt.survey.footprint import Footprint


class Coupling:
    """The mask's normalised coupling matrix M, on the multipoles 1 ... `count`.

    M multiplies a correlation function by the pair fraction p(theta). Away from the lowest
    multipoles, sqrt(2 ell + 1) d^ell(theta) is a cosine in ell theta for any spin, so M is a
    convolution in ell.
    """

    def __init__(self, footprint: Footprint, count: int) -> None:
        self._count, self._size = count, 2 * next_fast_len(2 * count)
        self._root_modes = np.sqrt(2 * np.arange(1, 2 * count + 1) + 1)
        self._pairs = footprint.pair_fraction_at(np.linspace(0, np.pi, self._size // 2 + 1))

    def spectrum(self, signal: np.ndarray) -> np.ndarray:
        """M C: the spectrum that the masked map shows. Past its end, the signal fades."""
        extended = np.pad(signal, (0, self._count), "linear_ramp")
        return self._convolved(extended * self._root_modes) / self._root_modes[: self._count]

    def windows(self, windows: np.ndarray) -> np.ndarray:
        """W M^(-1/2), to first order in 1 - M: undoing the mask adds variance, as 1 / p(theta)."""
        root_modes = self._root_modes[: self._count]
        return (3 * windows - self._convolved(windows / root_modes) * root_modes) / 2

    def _convolved(self, values: np.ndarray) -> np.ndarray:
        return irfft(rfft(values, self._size) * self._pairs)[..., : self._count]
