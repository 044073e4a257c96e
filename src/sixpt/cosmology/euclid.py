"""EuclidEmulator2 (Euclid Collaboration: Knabenhans et al. 2021, arXiv:2010.11288).

The euclidemu2 package is called once, to make a table that is kept in the cache.
"""

import io
import sys
from contextlib import redirect_stdout
from functools import cache
from importlib import metadata
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline

from sixpt.cosmology.table import Domain
from sixpt.cosmology.tabulated import PowerTable
from sixpt.runtime.cache import cached
from sixpt.runtime.errors import ConfigError

EUCLID_DOMAIN: Domain = {
    "Omega_m": (0.24, 0.40),
    "Omega_b": (0.04, 0.06),
    "H0": (61.0, 73.0),
    "As_1e9": (1.7, 2.5),
    "n_s": (0.92, 1.00),
    "mnu": (0.0, 0.15),
    "w0": (-1.3, -0.7),
    "wa": (-0.7, 0.5),
}
EUCLID_K_RANGE, EUCLID_Z_MAX = (0.008731, 9.409), 10.0
_SAMPLES = 640

_MISSING = (
    "nonlinear: euclid_emulator2 needs the euclidemu2 package. Install GSL (on Debian, apt install "
    "libgsl-dev), then sixpt with its euclid extra: pip install '.[euclid]'."
)


def euclid_version() -> str:
    try:
        return metadata.version("euclidemu2")
    except metadata.PackageNotFoundError:
        raise ConfigError(_MISSING) from None


@cache
def euclid_table() -> PowerTable:
    return PowerTable.from_arrays(cached("euclid-emulator2", euclid_version(), _tabulate))


def euclid_boost(params: dict[str, float], k: np.ndarray, z: np.ndarray) -> np.ndarray:
    """P_nl / P_lin from the emulator itself, as (z, k)."""
    point = {name: float(params[name]) for name in EUCLID_DOMAIN}
    # Dividing keeps the edges of the range exactly on the emulator's own.
    point["A_s"] = point.pop("As_1e9") / 1e9
    nodes, boosts = _emulator().get_boost(point, z)
    return np.exp(CubicSpline(np.log(nodes), np.log(list(boosts.values())), axis=1)(np.log(k)))


def _tabulate() -> dict[str, Any]:
    from sixpt.cosmology.tabulate import tabulate_power

    return tabulate_power(
        euclid_boost,
        EUCLID_DOMAIN,
        k_range=EUCLID_K_RANGE,
        z_max=EUCLID_Z_MAX,
        boost=True,
        smooth=True,
        samples=_SAMPLES,
        progress=sys.stderr.isatty(),
    ).to_arrays()


@cache
def _emulator() -> Any:
    try:
        with redirect_stdout(io.StringIO()):  # it advertises CLASS, which the boost does not need
            import euclidemu2
    except ImportError as error:
        raise ConfigError(f"{_MISSING} ({error})") from None
    return euclidemu2.PyEuclidEmulator()
