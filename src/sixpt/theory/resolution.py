"""How finely each radial kernel must be sampled, decided once from its shape."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sixpt.runtime.errors import DataError
from sixpt.theory.bessel import BAND
from sixpt.theory.radial import CELL_STEP, OFFSET, cell_fractions

_MOST_REFINEMENT = 16
_WIDEST_LOG_STEP = 0.036
LARGE_SKY_FRACTION = 0.5  # assumed where the footprint is unknown


class Profile(NamedTuple):
    """The sharpest part of one tracer's kernels: its n(z), or None for CMB lensing."""

    name: str
    has_density: bool
    z_mean: float
    z_max: float
    cumulative: Callable[[np.ndarray], np.ndarray] | None
    stretch: float = 1.0  # of the n(z) in `cumulative`


def rough_distance(z: np.ndarray | float) -> np.ndarray:
    """Comoving distance [Mpc/h] for Omega_m = 0.3, to 5%. It only lays out grids."""
    x = 1 - (1 + np.asarray(z)) ** -0.5
    return 6000 * x * (1 + 1.05 * x - 0.47 * x**2)


def cell_refinement(profiles: Sequence[Profile]) -> float:
    """How much finer than usual the redshift cells must be to integrate each n(z)^2.

    Clustering is that square. For sources only the alignment term is, so less will do.
    """
    refinement = 1.0
    for profile in profiles:
        if profile.cumulative is None:
            continue
        exact = _squared(profile, 4 * _MOST_REFINEMENT, 0)
        tolerance = exact * (1e-3 if profile.has_density else 1e-2)
        shifts = (0, 0.25, 0.5, 0.75)
        while any(abs(_squared(profile, refinement, at) - exact) > tolerance for at in shifts):
            refinement *= 2**0.5
            if refinement > _MOST_REFINEMENT * 1.01:
                raise _too_sharp(profile)
    return refinement


def log_distance_step(profiles: Sequence[Profile], nearest: float) -> float:
    """The step in ln chi whose band holds nearly all of each n(z)^2 beyond z = `nearest`."""
    step, fine = _WIDEST_LOG_STEP, _WIDEST_LOG_STEP / _MOST_REFINEMENT / 4
    for profile in profiles:
        if profile.cumulative is None:
            continue
        z = np.geomspace(nearest, profile.z_max + 0.05, 500)
        log_chi = np.log(rough_distance(z))
        edges = np.interp(np.arange(log_chi[0], log_chi[-1], fine), log_chi, np.log(z))
        counts = np.diff(profile.cumulative(np.exp(edges)))
        counts *= 1 - np.exp(-((fine * np.arange(len(counts)) / 0.4) ** 2))
        power = np.abs(np.fft.rfft(counts, 2**15)) ** 2
        tolerance = 2e-3 if profile.has_density else 5e-2
        beyond = np.searchsorted(np.cumsum(power), (1 - tolerance) * power.sum())
        step = min(step, BAND * fine * 2**14 / max(beyond, 1))
        if step < _WIDEST_LOG_STEP / _MOST_REFINEMENT:
            raise _too_sharp(profile)
    return float(step)


def precision_for(bands: Sequence[tuple[float, float, float]], f_sky: float) -> float:
    """The factor on all sampling that keeps a survey's numerical error below delta chi^2 = 0.1.

    `bands` are the clustering measurements, as (mean redshift, least ell, greatest ell). They set
    the demand, through their baryon wiggles. The error is proportional to the number of modes and
    averages down in wide bands; the constants were measured on LSST-sized surveys.
    """
    z, low, high = np.reshape(bands, (-1, 3)).T
    averaged = np.clip((0.08 / np.log((high + 1) / (low + 0.5))) ** 2, 0.15, 1)
    low, high = np.minimum([low, high], rough_distance(z))  # the wiggles end before k = 1 h/Mpc
    return max(float(f_sky * averaged @ (high**2 - low**2) / 1e5) ** 0.16, 1.0)


def _squared(profile: Profile, refinement: float, shift: float) -> float:
    assert profile.cumulative is not None
    step = CELL_STEP / refinement
    top = np.log1p((profile.z_max + 0.05) / OFFSET)
    edges = OFFSET * np.expm1(np.arange(-4, top / step + 2) * step + shift * step)
    return float(np.sum(cell_fractions(profile.cumulative(edges)) ** 2 / cell_fractions(edges)))


def _too_sharp(profile: Profile) -> DataError:
    return DataError(
        f"The n(z) of {profile.name} is too narrow or too noisy to integrate accurately: it has "
        "structure finer than about 0.003 in z. Smooth it, or widen the bin."
    )
