"""The published files of BAO distances and of CMB band powers."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sixpt.cosmology.cmb import ELL_MAX, SPECTRA
from sixpt.formats.text import read_numbers

_ELL = np.arange(ELL_MAX + 1)


class Distances(NamedTuple):
    quantities: list[str]  # DV_over_rs, DM_over_rs or DH_over_rs
    redshifts: np.ndarray
    values: np.ndarray
    covariance: np.ndarray


class BandPowers(NamedTuple):
    spectra: np.ndarray  # each band's index in `SPECTRA`
    windows: np.ndarray  # (bands, ell from 0): a band is its window times D_ell
    values: np.ndarray
    covariance: np.ndarray


def read_distances(values: Path, covariance: Path) -> Distances:
    """Rows of redshift, value and quantity, as Cobaya has them."""
    redshifts, measured, quantities = np.genfromtxt(values, dtype=str).T
    return Distances(
        quantities.tolist(),
        redshifts.astype(float),
        measured.astype(float),
        read_numbers(covariance),
    )


def read_flat_bands(
    values: Path, covariance: Path, bins: Path, ell_range: Sequence[int]
) -> BandPowers:
    """TT, TE and EE in turn, each the flat mean of D_ell over the bins within `ell_range`."""
    first, last = read_numbers(bins).T[:2]
    kept = (first >= ell_range[0]) & (last <= ell_range[1])
    inside = (first[kept, None] <= _ELL) & (last[kept, None] >= _ELL)
    return BandPowers(
        spectra=np.repeat(np.arange(len(SPECTRA)), kept.sum()),
        windows=np.tile(inside / inside.sum(axis=1, keepdims=True), (len(SPECTRA), 1)),
        values=read_numbers(values)[:, 0],
        covariance=read_numbers(covariance),
    )


def read_weighted_bands(
    values: Path, covariance: Path, weights: Path, ell_max: Mapping[str, int]
) -> BandPowers:
    """Weighted sums of C_ell, as CosmoSIS has them. Keeps the bands that end by `ell_max`.

    A row names its spectrum, and half-open ranges of multipoles and of rows in `weights`.
    """
    table = np.genfromtxt(values, dtype=str)
    kept = table[:, 3].astype(int) - 1 <= [ell_max[name] for name in table[:, 0]]
    weight = read_numbers(weights)[:, 0]
    windows = np.zeros((kept.sum(), len(_ELL)))
    for window, (start, stop, first, last) in zip(
        windows, table[kept, 2:6].astype(int), strict=True
    ):
        ell = _ELL[start:stop]
        window[ell] = weight[first:last] * 2 * np.pi / (ell * (ell + 1))
    with np.load(covariance) as stored:
        matrix = stored["cov"][np.ix_(kept, kept)]
    spectra = np.array([SPECTRA.index(name) for name in table[kept, 0]])
    return BandPowers(spectra, windows, table[kept, 7].astype(float), matrix)
