"""Fit the linear-power table that ships with sixpt.

    OMP_NUM_THREADS=1 python scripts/fit_linear_power.py WORK_FOLDER [--scheduler ADDRESS]

About 45 core-minutes of CAMB. Each run is saved in WORK_FOLDER, so the script resumes.
"""

import itertools

import numpy as np
from saved_runs import saved_runs
from scipy.interpolate import CubicSpline
from scipy.stats import qmc

from sixpt.cosmology.background import Z_NODES
from sixpt.cosmology.boltzmann import matter_transfer
from sixpt.cosmology.constants import GROWTH_WAVENUMBER
from sixpt.cosmology.linear import LINEAR_DOMAIN, LINEAR_TABLE, LINEAR_TABLE_PATH, table_coordinates
from sixpt.cosmology.table import fit_table
from sixpt.cosmology.wavenumbers import KNEE, LOG_X, sound_horizon

K_MAX = 10.0  # [1/Mpc]
DEGREES = (10, 8, 5, 11)  # in each of `table_coordinates`
COMPONENTS, REDSHIFT_MODES = 48, 6


def design() -> np.ndarray:
    """The domain's corners, then Sobol points that crowd towards its faces.

    The last 512 fill the hardest region, where baryons are a large share of the matter.
    """
    corners = list(itertools.product((0.0, 1.0), repeat=4))
    crowded = (1 - np.cos(np.pi * qmc.Sobol(4, seed=1).random(2048))) / 2
    baryon_rich = crowded[1024:1536] * [0.3, 0.5, 1, 1] + [0, 0.5, 0, 0]
    u = np.vstack([corners, crowded[:1024], baryon_rich]).T
    low, high = np.array([LINEAR_DOMAIN[name] for name in ("Omega_m", "Omega_b", "H0")]).T
    return np.column_stack([low * (high / low) ** u[:3].T, LINEAR_DOMAIN["mnu"][1] * u[3] ** 2])


def as_params(point: np.ndarray) -> dict:
    return dict(zip(("Omega_m", "Omega_b", "H0", "mnu"), point, strict=True), As_1e9=2.0, n_s=1.0)


def run_camb(point: np.ndarray) -> dict[str, np.ndarray]:
    k, transfer = matter_transfer(as_params(point), Z_NODES, K_MAX)
    return {"k": k, "transfer": transfer}


def resample(point: np.ndarray, k: np.ndarray, transfer: np.ndarray) -> tuple[np.ndarray, ...]:
    """ln D, the log envelope and the (redshift, node) ratio of one run, on the table's grid."""
    params = as_params(point)
    horizon = float(sound_horizon(params)) / (params["H0"] / 100)
    spline = CubicSpline(np.log(k), transfer * (k**2 + (KNEE / horizon) ** 2), axis=1)
    log_k = LOG_X - np.log(horizon)
    flattened = spline(np.clip(log_k, *spline.x[[0, -1]]))
    # Beyond CAMB's last mode, k^2 T follows its asymptote, which is linear in ln k.
    slope = spline(spline.x[-1]) - spline(spline.x[-1] - 1)
    flattened += slope[:, None] * np.maximum(log_k - spline.x[-1], 0)
    growth = spline(np.log(GROWTH_WAVENUMBER))
    growth /= growth[0]
    # The transfer function changes sign where baryons dominate, so only its envelope is logged.
    smoothing = np.exp(-0.5 * ((LOG_X[:, None] - LOG_X) / 0.5) ** 2) * np.gradient(LOG_X)
    envelope = np.sqrt(smoothing @ flattened[0] ** 2 / smoothing.sum(axis=1))
    return np.log(growth), np.log(envelope), flattened / envelope / growth[:, None]


def fit(points: np.ndarray, runs: list) -> dict[str, np.ndarray]:
    resampled = [resample(point, **run) for point, run in zip(points, runs, strict=True)]
    log_growth, log_envelope, ratio = map(np.array, zip(*resampled, strict=True))
    importance = 1 / (1 + Z_NODES / 5)  # early times reach only CMB lensing, and weakly
    by_redshift = (ratio * importance[:, None]).transpose(0, 2, 1).reshape(-1, len(Z_NODES))
    modes = np.linalg.svd(by_redshift, full_matrices=False)[2][:REDSHIFT_MODES]
    amplitudes = np.einsum("mz,szk->smk", modes * importance, ratio).reshape(len(ratio), -1)
    outputs = np.hstack([log_growth, log_envelope, amplitudes])
    weights = np.r_[
        np.full(len(Z_NODES), 10.0), np.full(len(LOG_X), 4.0), np.ones_like(amplitudes[0])
    ]
    coordinates = np.array([table_coordinates(as_params(point)) for point in points])
    table = fit_table(coordinates, outputs, weights, DEGREES, COMPONENTS)
    return {**table.to_arrays(), "redshift_modes": (modes / importance).T}


if __name__ == "__main__":
    points = design()
    runs = list(saved_runs(run_camb, points))
    LINEAR_TABLE.save(LINEAR_TABLE_PATH, fit(points, runs))
