"""Scenarios from SP(k) (Salcido et al. 2023), which gives the suppression for any f_b(M, z).

f_b is the baryon fraction within R500 over the cosmic one. At each k and z, SP(k) depends only on
f_b at one "optimal" mass, so pyspk is called for a few values there and interpolated between them.
"""

import warnings
from functools import cache
from importlib.metadata import version

import numpy as np
from numpy.polynomial import chebyshev

from sixpt.baryons.fractions import GROUP_LOG_MASSES, GROUP_WEIGHTS
from sixpt.baryons.scenario import Grid, Scenario
from sixpt.runtime.cache import cached

FRACTION_RANGE = (0.15, 0.92)  # of Y_b: the span of SP(k)'s limits at 10^13.5 M_sun
REDSHIFTS = np.array([3, 2.5, 2, 1.6, 1.25, 1, 0.8, 0.65, 0.5, 0.375, 0.25, 0.125])
WAVENUMBERS = np.geomspace(0.01, 12, 78)

_OVERDENSITY = 500
_PIVOT = 13.5
_CLUSTERS = (15.0, 0.92)  # the central power law reaches this f_b at this log10 M500
# Half-ranges of a scenario's departures from the central power law; see `fraction_curves`.
_SHAPE_RANGES = np.array([0.15, 0.15, 0.3, 0.3])
_POSITIONS = chebyshev.chebpts1(10)


def spk_names(size: int) -> list[str]:
    return [f"spk_{index:03d}" for index in range(size)]


def spk_library(size: int, seed: int) -> list[Scenario]:
    """A Latin hypercube in Y_b and four shape parameters, in order of falling Y_b."""
    levels, shapes = design(size, seed)
    return _scenarios(spk_names(size), levels, shapes)


def spk_scenario(baryon_fraction: float) -> Scenario:
    """The central power law with this Y_b."""
    name = f"spk:{baryon_fraction:.3g}"
    return _scenarios([name], np.array([baryon_fraction]), np.zeros((1, len(_SHAPE_RANGES))))[0]


def design(size: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Each scenario's Y_b, and its (scenarios, 4) shape parameters."""
    generator = np.random.default_rng(seed)
    strata = (np.arange(size) + 0.5) / size
    shapes = [(2 * generator.permutation(strata) - 1) * reach for reach in _SHAPE_RANGES]
    return np.interp(strata, (0, 1), FRACTION_RANGE[::-1]), np.transpose(shapes)


def fraction_curves(
    levels: np.ndarray, shapes: np.ndarray, log_mass: np.ndarray, z: np.ndarray | float
) -> np.ndarray:
    """f_b as (scenarios, *log_mass.shape), with a mean of `levels` over groups at z = 0.125.

    log10 f_b = constant + (central slope + tilt) x + bend x^2 + (growth + turn x) t, where
    x = log10 M500 - 13.5 and t = log10[(1 + z) / 1.125].
    """
    slopes = np.log10(_CLUSTERS[1] / levels) / (_CLUSTERS[0] - _PIVOT)
    coefficients = shapes + np.outer(slopes, [1, 0, 0, 0])

    def curves(log_mass: np.ndarray, z: np.ndarray | float) -> np.ndarray:
        """With the scenarios last."""
        x, t = np.broadcast_arrays(log_mass - _PIVOT, np.log10((1 + z) / (1 + REDSHIFTS[-1])))
        return 10 ** (np.stack([x, x**2, t, x * t], axis=-1) @ coefficients.T)

    means = GROUP_WEIGHTS @ curves(GROUP_LOG_MASSES, REDSHIFTS[-1])
    return np.moveaxis(curves(log_mass, z) * levels / means, -1, 0)


def _scenarios(names: list[str], levels: np.ndarray, shapes: np.ndarray) -> list[Scenario]:
    response = _response()
    low, high = response["limits"]
    fractions = fraction_curves(levels, shapes, response["log_mass"], REDSHIFTS[:, None])
    position = np.clip(2 * (fractions - low) / (high - low) - 1, -1, 1)
    ratios = chebyshev.chebval(position, response["coefficients"], tensor=False)
    nodes = 1 / (1 + REDSHIFTS), np.log10(WAVENUMBERS)
    return [
        Scenario(name, Grid(*nodes, values), float(level))
        for name, values, level in zip(names, np.log10(ratios), levels, strict=True)
    ]


@cache
def _response() -> dict[str, np.ndarray]:
    return cached("spk", version("pyspk"), _tabulate)


def _tabulate() -> dict[str, np.ndarray]:
    """At each (z, k): the optimal mass, the limits of f_b, and the ratio between them."""
    import pyspk

    masses, limits, ratios = [], [], []
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Scales with k_max > k_ny")  # calibrated to 12 h/Mpc
        model = pyspk.build_sup_model_evaluator(
            SO=_OVERDENSITY, relation_kind="binned", k_array=WAVENUMBERS
        )
        for z in REDSHIFTS:
            masses.append(mass := pyspk.optimal_mass(_OVERDENSITY, z, WAVENUMBERS))
            low, high = pyspk.get_limits(_OVERDENSITY, z, mass)
            limits.append((low, high))
            fractions = low + np.outer((_POSITIONS + 1) / 2, high - low)
            ratios.append(
                [model(z=z, M_halo=mass[::-1], fb=f[::-1], extrapolate=True)[1] for f in fractions]
            )
    to_coefficients = np.linalg.inv(chebyshev.chebvander(_POSITIONS, len(_POSITIONS) - 1))
    return {
        "log_mass": np.log10(masses),
        "limits": np.stack(limits, axis=1),
        "coefficients": np.einsum("cp,zpk->czk", to_coefficients, ratios),
    }
