"""Keeping an analysis inside the CMB table's region, which is far smaller than a usual prior."""

from collections.abc import Mapping

import jax
import numpy as np
from jax.typing import ArrayLike
from scipy.optimize import least_squares

from sixpt.cosmology.cmb import CMB_REGION, region_position
from sixpt.cosmology.dark_energy import is_cosmological_constant
from sixpt.cosmology.table import Domain
from sixpt.runtime.errors import ConfigError, RunError

# Priors on these two must lie within the region, so a chain may touch their walls.
CMB_DOMAIN: Domain = {name: CMB_REGION[name] for name in ("tau", "mnu")}
CMB_PARAMETERS = ("Omega_m", "Omega_b", "H0", "As_1e9", "n_s", *CMB_DOMAIN)
EDGE = 0.025  # of the region's width

_WALLED = [name for name in CMB_REGION if name not in CMB_DOMAIN]
_positions = jax.jit(jax.vmap(lambda params: region_position(params)[: len(_WALLED)]))


def edge_distance(samples: Mapping[str, ArrayLike]) -> dict[str, np.ndarray]:
    """How far each sample is from each coordinate's nearer wall, as a share of the region's width.

    0.5 is the middle, and a negative number is outside. Fixed parameters are single numbers.
    """
    distance = 0.5 - np.abs(_position(samples) - 0.5)
    return dict(zip(_WALLED, distance.T, strict=True))


def check_chain(samples: Mapping[str, ArrayLike]) -> None:
    """The message shows no value of a parameter, so it suits a blind run."""
    reached = [name for name, distance in edge_distance(samples).items() if distance.min() < EDGE]
    if reached:
        raise RunError(
            f"external: the chain reaches the edge of the CMB table in {' and '.join(reached)}, "
            "so its posterior is cut short. The other data, a prior or a fixed parameter pull it "
            "far from the CMB. Run them apart, and compare them with `sixpt tension`."
        )


def check_point(params: Mapping[str, float]) -> None:
    if not is_cosmological_constant(params):
        raise ConfigError("The CMB table has only a cosmological constant: w0 = -1 and wa = 0.")
    for name, position in zip(_WALLED, _position(params)[0], strict=True):
        if not 0 <= position <= 1:
            low, high = CMB_REGION[name]
            raise ConfigError(
                f"{name} = {low + position * (high - low):.5g} is outside the CMB table's range, "
                f"[{low:g}, {high:g}]. Choose parameters nearer to the CMB's, such as the best fit."
            )


def starting_point(fiducial: Mapping[str, float], bounds: Domain) -> dict[str, float]:
    """`fiducial`, with the parameters in `bounds` moved to bring it near the region's middle."""
    point = dict(fiducial)
    if free := [name for name in CMB_PARAMETERS if name in bounds and name not in CMB_DOMAIN]:
        low, high = np.array([bounds[name] for name in free]).T

        def offset(values: np.ndarray) -> np.ndarray:
            return _position(point | dict(zip(free, values, strict=True)))[0] - 0.5

        start = np.clip([point[name] for name in free], low, high)
        solution = least_squares(offset, start, bounds=(low, high), x_scale="jac").x
        point.update(zip(free, solution.tolist(), strict=True))
    if outside := [name for name, distance in edge_distance(point).items() if distance < EDGE]:
        ranges = " and ".join(f"{name} within {list(CMB_REGION[name])}" for name in outside)
        raise ConfigError(
            f"external: the CMB table needs {ranges}, which the priors and fixed values exclude. "
            "Sample Omega_m, Omega_b, H0, As_1e9 and n_s, with wider priors."
        )
    return point


def _position(samples: Mapping[str, ArrayLike]) -> np.ndarray:
    """(samples, walled coordinates)."""
    columns = np.broadcast_arrays(*(np.ravel(samples[name]) * 1.0 for name in CMB_PARAMETERS))
    return np.asarray(_positions(dict(zip(CMB_PARAMETERS, columns, strict=True))))
