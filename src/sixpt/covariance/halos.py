"""The halo model of matter at one redshift. Masses are M200m [Msun/h]; lengths are comoving."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy.special import sici, spherical_jn

from sixpt.covariance.fields import LOG_K

COLLAPSE_DENSITY = 3 / 20 * (12 * np.pi) ** (2 / 3)
_OVERDENSITY = 200
_LOG_MASS, _MASS_STEP = np.linspace(np.log(1e7), np.log(2e16), 72, retstep=True)
_MASS = np.exp(_LOG_MASS)


class Halos:
    """The moments I(k1, ..., kn) = integral of dn b^beta (M / rho)^n u(k1) ... u(kn).

    Tinker et al. 2010 give the abundance and bias, and u is an NFW profile cut at R200m, with the
    concentration of Duffy et al. 2008.
    """

    def __init__(
        self, z: float, k: np.ndarray, log_power: Callable[[np.ndarray], np.ndarray], density: float
    ) -> None:
        variance, slope = _top_hats(density) @ np.exp(log_power(LOG_K))
        nu = COLLAPSE_DENSITY / np.sqrt(variance)
        mass_fraction = _multiplicity(nu, z) * -slope / (2 * variance) * _MASS_STEP
        volume = _MASS / density
        self._number = mass_fraction / volume
        self._biased = self._number * _bias(nu)
        radius = (3 * volume / (4 * np.pi * _OVERDENSITY)) ** (1 / 3)
        concentration = 10.14 * (_MASS / 2e12) ** -0.081 * (1 + z) ** -1.01
        self._profile = volume * _nfw(k[:, None] * radius / concentration, concentration)
        self._squared = self._profile**2
        # The mass outside these halos is given the lightest one's profile, so that I11(0) = 1.
        rest = (1 - self._biased @ volume) * self._profile[:, 0] / volume[0]
        self.i11 = self._profile @ self._biased + rest
        self.i02 = self._squared @ self._number
        self.i12 = self._squared @ self._biased

    def trispectrum(
        self, power: np.ndarray, mean_power: np.ndarray, bispectrum: np.ndarray, tree: np.ndarray
    ) -> np.ndarray:
        """T(k1, -k1, k2, -k2) from one to four halos (Cooray & Hu 2001), with linear halo bias.

        `power` is P_lin(k). The others are the (k1, k2) tables of `perturbation.angle_averages`.
        """
        biased = self._profile * self._biased
        i12, i13 = biased @ self._profile.T, biased @ self._squared.T
        one_halo = (self._squared * self._number) @ self._squared.T
        one_and_three = 2 * (power * self.i11)[:, None] * i13
        two_halo = one_and_three + one_and_three.T + 2 * mean_power * i12**2
        i11 = np.outer(self.i11, self.i11)
        return one_halo + two_halo + 4 * bispectrum * i11 * i12 + tree * i11**2


@lru_cache(maxsize=1)
def _top_hats(density: float) -> np.ndarray:
    """(2, masses, wavenumbers) weights on P that give sigma^2(M) and its slope in ln M."""
    k = np.exp(LOG_K)
    x = (3 * _MASS[:, None] / (4 * np.pi * density)) ** (1 / 3) * k
    window = 3 * spherical_jn(1, x) / x
    variance = window**2 * k**3 / (2 * np.pi**2) * (LOG_K[1] - LOG_K[0])
    return np.stack([variance, np.gradient(variance, _MASS_STEP, axis=0, edge_order=2)])


def _multiplicity(nu: np.ndarray, z: float) -> np.ndarray:
    """nu f(nu): the fraction of mass per ln nu. Its evolution stops at z = 3."""
    x = 1 + min(z, 3.0)
    beta, gamma, phi, eta = 0.589 * x**0.2, 0.864 * x**-0.01, -0.729 * x**-0.08, -0.243 * x**0.27
    return (
        0.368 * (1 + (beta * nu) ** (-2 * phi)) * nu ** (2 * eta + 1) * np.exp(-gamma * nu**2 / 2)
    )


def _bias(nu: np.ndarray) -> np.ndarray:
    y = np.log10(_OVERDENSITY)
    cutoff, exponent = np.exp(-((4 / y) ** 4)), 0.44 * y - 0.88
    low = (1 + 0.24 * y * cutoff) / (1 + (COLLAPSE_DENSITY / nu) ** exponent)
    return 1 - low + 0.183 * nu**1.5 + (0.019 + 0.107 * y + 0.19 * cutoff) * nu**2.4


def _nfw(x: np.ndarray, c: np.ndarray) -> np.ndarray:
    """The normalised Fourier transform of the profile, at x = k r_s."""
    (si, ci), (si_edge, ci_edge) = sici(x), sici((1 + c) * x)
    total = np.sin(x) * (si_edge - si) + np.cos(x) * (ci_edge - ci) - np.sin(c * x) / ((1 + c) * x)
    return total / (np.log1p(c) - c / (1 + c))
