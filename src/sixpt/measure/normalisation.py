"""The Monte Carlo normalisation of cross-correlations with a reconstructed convergence map."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import healpy as hp
import numpy as np

from sixpt.measure.convergence import Convergence
from sixpt.measure.estimators import jackknife_covariance


class Normalisation(NamedTuple):
    """What undoes the reconstruction's response, from `edges[b]` to `edges[b + 1]` - 1."""

    edges: np.ndarray
    factor: np.ndarray
    error: np.ndarray

    def by_multipole(self) -> np.ndarray:
        return np.r_[np.ones(self.edges[0]), np.repeat(self.factor, np.diff(self.edges))]


def normalisation(
    convergence: Convergence,
    footprint: np.ndarray,
    simulations: Iterable[tuple[Path, Path]],
    bands: int,
) -> Normalisation:
    """<input x input> / <input x reconstructed>, in bands that are equal in ln(L).

    The first field stands for galaxies, and lies on their equatorial `footprint`. The second lies
    on the CMB mask.
    """
    l_max, galaxies = convergence.l_max, convergence.in_own_frame(footprint)
    l_min = max(int(np.flatnonzero(convergence.smoothing)[0]), 1)
    edges = np.unique(np.rint(np.geomspace(l_min, l_max + 1, bands + 1)).astype(int))
    modes = 2 * np.arange(l_max + 1) + 1

    def band_powers(true_file: Path, reconstructed_file: Path) -> list[np.ndarray]:
        alms = convergence.read(true_file, masked=False), convergence.read(reconstructed_file)
        maps = [hp.alm2map(alm, convergence.nside) for alm in alms]
        tracer = hp.map2alm(maps[0] * galaxies, l_max, iter=0)
        seen = (hp.map2alm(field * convergence.mask, l_max, iter=0) for field in maps)
        return [np.add.reduceat(modes * hp.alm2cl(tracer, alm), edges[:-1]) for alm in seen]

    powers = np.array([band_powers(*files) for files in simulations])
    resampled = np.concatenate([[powers.sum(axis=0)], powers.sum(axis=0) - powers])
    factors = resampled[:, 0] / resampled[:, 1]
    return Normalisation(edges, factors[0], np.sqrt(np.diag(jackknife_covariance(factors))))
