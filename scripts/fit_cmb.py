"""Fit the table of lensed CMB spectra that ships with sixpt.

    OMP_NUM_THREADS=1 python scripts/fit_cmb.py WORK_FOLDER [--scheduler ADDRESS]

About 8 core-minutes with CAMB 2.1. Each run is saved in WORK_FOLDER, so the script resumes.
"""

import jax
import numpy as np
from saved_runs import saved_runs
from scipy.optimize import brentq
from scipy.stats import qmc

from sixpt.cosmology.cmb import (
    CMB_REGION,
    CMB_TABLE,
    CMB_TABLE_PATH,
    ELL_MAX,
    cmb_coordinates,
    table_coordinates,
)
from sixpt.cosmology.constants import NEUTRINO_DENSITY_PER_EV
from sixpt.cosmology.early_boltzmann import lensed_spectra
from sixpt.cosmology.table import fit_table

RUNS = 1024
DEGREES = (3, 4, 4, 3, 3, 3, 4)  # in each of `table_coordinates`
COMPONENTS = 40
MULTIPOLES = np.r_[2:12, 12:40:2, 40:100:6, 100:3000:10, 3000 : ELL_MAX + 1 : 19]

coordinates_of = jax.jit(cmb_coordinates)


def design() -> np.ndarray:
    """Sobol points that, in turn, crowd towards the region's faces and fill its middle."""
    u = qmc.Sobol(len(CMB_REGION), seed=1).random(RUNS)
    u[0::2] = (1 - np.cos(np.pi * u[0::2])) / 2
    u[1::2, :-1] = 0.25 + u[1::2, :-1] / 2
    u[1::2, -1] **= 2  # light neutrinos
    return qmc.scale(u, *np.array(list(CMB_REGION.values())).T)


def as_params(point: np.ndarray) -> dict[str, float]:
    """The inverse of `cmb_coordinates`."""
    baryons, cold, angle, amplitude, n_s, tau, mnu = map(float, point)
    matter = baryons + cold + mnu * NEUTRINO_DENSITY_PER_EV
    fixed = {"As_1e9": amplitude * float(np.exp(2 * tau)), "n_s": n_s, "mnu": mnu, "tau": tau}

    def at(h: float) -> dict[str, float]:
        return {"Omega_m": matter / h**2, "Omega_b": baryons / h**2, "H0": 100 * h, **fixed}

    return at(brentq(lambda h: coordinates_of(at(h))[2] - angle, 0.45, 1.0))


def run_camb(point: np.ndarray) -> dict:
    params = as_params(point)
    return {"spectra": lensed_spectra(params, ELL_MAX), **params}


def on_nodes(run: dict) -> tuple[np.ndarray, np.ndarray]:
    """One run's coordinates, and its spectra at `MULTIPOLES`."""
    params = {name: value for name, value in run.items() if name != "spectra"}
    return np.array(coordinates_of(params)), run["spectra"][:, MULTIPOLES]


def importance(spectra: np.ndarray) -> np.ndarray:
    """One over each node's error, for a full sky seen with 5 muK arcmin of noise."""
    noise = (5 * np.pi / 10800 * MULTIPOLES) ** 2 / (2 * np.pi)
    tt, ee = spectra[0] + noise, spectra[2] + 2 * noise
    modes = MULTIPOLES * np.gradient(MULTIPOLES)
    return np.sqrt(modes / np.array([tt**2, tt * ee / 2, ee**2])).ravel()


def fit(coordinates: np.ndarray, spectra: np.ndarray) -> dict[str, np.ndarray]:
    outputs = spectra.reshape(len(spectra), -1) / coordinates[:, 3:4]
    inputs = np.array(jax.vmap(table_coordinates)(coordinates))
    table = fit_table(inputs, outputs, importance(spectra.mean(axis=0)), DEGREES, COMPONENTS)
    return {**table.to_arrays(), "multipoles": MULTIPOLES}


if __name__ == "__main__":
    runs = map(on_nodes, saved_runs(run_camb, design()))
    CMB_TABLE.save(CMB_TABLE_PATH, fit(*map(np.array, zip(*runs, strict=True))))
