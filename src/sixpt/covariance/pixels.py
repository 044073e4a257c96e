"""The noise of pairing galaxies with a map's pixel centres, not with the smooth field."""

import numpy as np

from sixpt.numerics.wigner import bin_averaged_d
from sixpt.survey.conditions import MapPixels
from sixpt.survey.rows import PROBES, Rows
from sixpt.survey.survey import ARCMIN

# Over nside. White noise from this multipole up has the variance that a square lattice of pixels
# gives to the sum over a disc: 2 pi / 9.03 of the reciprocal lattice's spacing.
_FIRST_ALIASED = 4.27


def pixel_covariance(rows: Rows, pixels: MapPixels) -> np.ndarray:
    """For the rows of one cross-correlation and one galaxy of unit variance.

    A pixel centre falls on one side of a bin's edge or the other, so neighbouring bins scatter in
    opposite directions. That dominates the differences between bins finer than the map.
    """
    spins, ell_max = PROBES[rows[0].probe].spins, int(_FIRST_ALIASED * pixels.nside)
    assert spins is not None
    edges = np.array([(row.lower, row.upper) for row in rows]) * ARCMIN
    kernels = np.array([bin_averaged_d(spins, low, high, ell_max) for low, high in edges])
    resolved = kernels * (2 * np.arange(ell_max + 1) + 1) / (4 * np.pi) @ kernels.T
    rings = 2 * np.pi * (np.cos(edges[:, 0]) - np.cos(edges[:, 1]))
    pixel_area = np.pi / (3 * pixels.nside**2)
    return pixels.variance * pixel_area * (np.diag(1 / rings) - (resolved + resolved.T) / 2)
