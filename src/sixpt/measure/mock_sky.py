"""Correlated random fields on the sphere, and galaxies that sample them."""

from collections.abc import Sequence

import healpy as hp
import numpy as np
from scipy.special import legendre_p_all, roots_legendre

from sixpt.measure.points import sky_angles
from sixpt.runtime.errors import DataError
from sixpt.survey.rows import Tracer

_PIXEL_SHAPE = 1.08  # the second moment of HEALPix pixels, over that of squares
_LOGNORMAL_STEPS = 6


def pixel_window(nside: int, l_max: int) -> np.ndarray:
    """A Gaussian of the pixels' second moment, which needs none of HEALPix's tables."""
    ell = np.arange(l_max + 1)
    return np.exp(-ell * (ell + 1) * _PIXEL_SHAPE * hp.nside2pixarea(nside) / 24)


def fade_out(nside: int) -> np.ndarray:
    """From 1 at L = 1.5 nside to 0 at 3 nside. A sharp end would ring out to large angles."""
    return np.sin(np.pi / 2 * np.minimum(2 - np.arange(3 * nside) / (1.5 * nside), 1)) ** 2


class MockSky:
    """`spectra` is (L from 0, tracer, tracer). Lenses are lognormal, and the rest Gaussian.

    A galaxy takes the value of its pixel, so the galaxies' fields are divided by the pixel window
    beforehand. The Gaussian spectra are multiplied by `taper`.
    """

    def __init__(
        self, tracers: Sequence[Tracer], spectra: np.ndarray, nside: int, taper: np.ndarray
    ) -> None:
        self.tracers, self.nside, self.l_max = tracers, nside, len(spectra) - 1
        kinds = np.array([tracer.kind for tracer in tracers])
        windows = np.where(kinds == "cmb", 1, pixel_window(nside, self.l_max)[:, None])
        spectra = spectra / windows[:, :, None] / windows[:, None, :]
        # A lognormal field has the same correlation with a Gaussian one as its logarithm has.
        lenses = np.ix_(np.arange(len(spectra)), kinds == "lens", kinds == "lens")
        spectra[lenses] = _logarithm_spectra(spectra[lenses])
        modes = (2 * np.arange(len(spectra)) + 1) / (4 * np.pi)
        self._variances = modes * taper @ np.diagonal(spectra, axis1=1, axis2=2)
        self._roots = _square_roots(spectra) * np.sqrt(taper)[:, None, None]

    def draw(self, rng: np.random.Generator) -> dict[Tracer, np.ndarray]:
        """Each tracer's a_lm."""
        ell = hp.Alm.getlm(self.l_max)[0]
        alms = np.zeros((len(self.tracers), len(ell)), dtype=complex)
        for column in range(len(self.tracers)):
            alms += self._roots[ell, :, column].T * self.white_alm(rng)
        return dict(zip(self.tracers, alms, strict=True))

    def white_alm(self, rng: np.random.Generator) -> np.ndarray:
        """With C_L = 1."""
        alm = rng.standard_normal(2 * hp.Alm.getsize(self.l_max)).view(complex) / np.sqrt(2)
        alm[: self.l_max + 1] = np.sqrt(2) * alm[: self.l_max + 1].real  # m = 0
        return alm

    def density(self, tracer: Tracer, alm: np.ndarray) -> np.ndarray:
        """1 + delta."""
        return np.exp(hp.alm2map(alm, self.nside) - self._variances[self.tracers.index(tracer)] / 2)

    def shear(self, alm: np.ndarray) -> np.ndarray:
        """e1 and e2, in the convention that needs no flip."""
        q, u = hp.alm2map_spin([alm, np.zeros_like(alm)], self.nside, 2, self.l_max)
        return np.array([-q, u])


def round_mask(nside: int, f_sky: float) -> np.ndarray:
    """A cap about ra = 180 deg on the equator."""
    mask = np.zeros(hp.nside2npix(nside))
    mask[hp.query_disc(nside, (-1, 0, 0), np.arccos(1 - 2 * f_sky))] = 1
    return mask


def scatter(
    expected: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pixel, ra and dec [deg] of a Poisson sample of the map `expected`."""
    nside, covered = hp.get_nside(expected), np.flatnonzero(expected)
    pixels = np.repeat(covered, rng.poisson(expected[covered]))
    finer = 2**24 // nside
    within = hp.ring2nest(nside, pixels) * finer**2 + rng.integers(finer**2, size=len(pixels))
    ra, dec = sky_angles(np.transpose(hp.pix2vec(nside * finer, within, nest=True)))
    return pixels, np.degrees(ra), np.degrees(dec)


def _logarithm_spectra(target: np.ndarray) -> np.ndarray:
    """The spectra of Gaussian fields whose exponentials have the `target` ones, to the same L."""
    if not target.size:
        return target
    l_max, flat = len(target) - 1, target.reshape(len(target), -1)
    nodes, weights = roots_legendre(2 * l_max)
    legendre = legendre_p_all(l_max, nodes)[0]
    modes = (2 * np.arange(l_max + 1)[:, None] + 1) / (4 * np.pi)
    gaussian = np.zeros_like(flat)
    for _ in range(_LOGNORMAL_STEPS):
        correlation = legendre.T @ (modes * gaussian)
        reached = 2 * np.pi * legendre @ (weights[:, None] * np.expm1(correlation))
        missing = legendre.T @ (modes * (flat - reached))
        step = np.log1p(np.maximum(missing * np.exp(-correlation), -0.5))
        gaussian += 2 * np.pi * legendre @ (weights[:, None] * step)
    gaussian[0] = 0
    return gaussian.reshape(target.shape)


def _square_roots(spectra: np.ndarray) -> np.ndarray:
    scale = np.sqrt(np.maximum(np.diagonal(spectra, axis1=1, axis2=2), 0))
    inverse = np.divide(1, scale, out=np.zeros_like(scale), where=scale > 0)
    values, vectors = np.linalg.eigh(spectra * inverse[:, :, None] * inverse[:, None, :])
    if values[2:].min() < -0.05:
        raise DataError(
            f"No lognormal fields have these spectra at L = {2 + np.argmin(values[2:, 0])}. Use a "
            "lower nside, or lens bins that are wider in redshift."
        )
    root = vectors * np.sqrt(np.maximum(values, 0))[:, None, :] @ vectors.transpose(0, 2, 1)
    return scale[:, :, None] * root
