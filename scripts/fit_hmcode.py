"""Fit the two HMcode-2020 tables that ship with sixpt, without and with feedback.

    OMP_NUM_THREADS=1 python scripts/fit_hmcode.py WORK_FOLDER [--scheduler ADDRESS]

Each group of CAMB results is saved in WORK_FOLDER, so the script resumes.
"""

import camb
import numpy as np
from saved_runs import saved_runs
from scipy.interpolate import CubicSpline
from scipy.stats import qmc

from sixpt.cosmology.boltzmann import camb_parameters, nonlinear_boost
from sixpt.cosmology.dark_energy import COSMOLOGICAL_CONSTANT, MOST_EARLY_W
from sixpt.cosmology.direct import camb_source
from sixpt.cosmology.hmcode import FEEDBACK, hmcode_domain, hmcode_path, hmcode_version
from sixpt.cosmology.linear import linear_theory
from sixpt.cosmology.power_source import checked_ranges, draw_points, with_derived
from sixpt.cosmology.tabulate import fit_power, validated
from sixpt.cosmology.tabulated import POWER_TABLE, PowerGrid, PowerTable
from sixpt.cosmology.wavenumbers import sound_horizon

GRID = PowerGrid(k_min=1e-3, k_max=100.0, z_max=10.0)
DOMAIN = hmcode_domain(feedback=True)
GROUPS, MEMBERS = 1536, 4  # the members of a group share one transfer function
TERMS, COMPONENTS = 1000, 40


def design() -> list[list[dict]]:
    unit = qmc.Sobol(6 + 3 * MEMBERS, seed=3).random(2048)[:GROUPS]
    crowded = (unit + (1 - np.cos(np.pi * unit)) / 2) / 2
    return [group(index, u) for index, u in enumerate(crowded)]


def group(index: int, u: np.ndarray) -> list[dict]:
    """All members but the first have S8 near the observed one, where As_1e9 allows that."""
    shared = {name: geometric(name, x) for name, x in zip(("Omega_m", "H0"), u, strict=False)}
    shared |= {"Omega_b": linear("Omega_b", u[2]), "mnu": linear("mnu", u[3] ** 1.5)}
    shared |= dark_energy(index % 5, *u[4:6])
    members = []
    for member, (amplitude, tilt, heat) in enumerate(u[6:].reshape(MEMBERS, 3)):
        params = shared | {"n_s": linear("n_s", tilt), FEEDBACK: linear(FEEDBACK, heat)}
        params["As_1e9"] = geometric("As_1e9", amplitude)
        wanted = params["As_1e9"] * ((0.6 + 0.4 * amplitude) / s8(params)) ** 2
        if member and DOMAIN["As_1e9"][0] <= wanted <= DOMAIN["As_1e9"][1]:
            params["As_1e9"] = wanted
        members.append(params)
    return members


def dark_energy(kind: int, now: float, slope: float) -> dict[str, float]:
    """Two in five groups have a cosmological constant, and one has w constant."""
    if kind < 2:
        return COSMOLOGICAL_CONSTANT
    w0, least = linear("w0", now), DOMAIN["wa"][0]
    return {"w0": w0, "wa": 0.0 if kind == 2 else least + (MOST_EARLY_W - w0 - least) * slope**0.7}


def linear(name: str, u: float) -> float:
    return float(np.interp(u, [0, 1], DOMAIN[name]))


def geometric(name: str, u: float) -> float:
    low, high = DOMAIN[name]
    return float(low * (high / low) ** u)


def s8(params: dict) -> float:
    return linear_theory().sigma8(params) * (params["Omega_m"] / 0.3) ** 0.5


def run_camb(members: list[dict]) -> dict[str, np.ndarray]:
    """Wavenumbers, and each version's P_nl / P_lin as (members, z, k)."""
    results = camb.get_transfer_functions(camb_parameters(members[0], GRID.z, GRID.k_max))
    arrays = {}
    for version in map(hmcode_version, (False, True)):
        k, boosts = zip(*(nonlinear_boost(results, p, version) for p in members), strict=True)
        arrays |= {"k": k[0], version: np.float32(boosts)}
    return arrays


def fit(feedback: bool, groups: list[list[dict]], runs: list[dict]) -> PowerTable:
    ranges, version = checked_ranges(hmcode_domain(feedback)), hmcode_version(feedback)
    points = [with_derived(params) for members in groups for params in members]
    log_boosts = [
        CubicSpline(np.log(run["k"]), np.log(run[version]), axis=2)(
            np.log(GRID.k(float(sound_horizon(members[0]))))
        )
        for members, run in zip(groups, runs, strict=True)
    ]
    weights = np.array([weight(point) for point in points])
    power, _ = fit_power(GRID, ranges, points, np.vstack(log_boosts), TERMS, COMPONENTS, weights)
    return validated(power, camb_source(version), draw_points(ranges, 60, for_fit=False))


def weight(point: dict) -> float:
    """Accuracy matters most where S8 is near the observed one.

    Where baryons dominate, the linear power has near-zeros, which no smooth boost can follow.
    HMcode is also rough where hardly anything has collapsed.
    """
    distance = np.log(point["sigma8"] * (point["Omega_m"] / 0.3) ** 0.5 / 0.8) / 0.3
    baryon_share = point["Omega_b"] / point["Omega_m"]
    extreme = min(1, point["sigma8"] / 0.4) ** 3 / max(1, baryon_share / 0.3) ** 4
    return max(1 / (1 + distance**4), 0.2) * max(extreme, 0.03)


if __name__ == "__main__":
    groups = design()
    runs = list(saved_runs(run_camb, groups))
    for feedback in (False, True):
        table = fit(feedback, groups, runs)
        print(table.report)
        POWER_TABLE.save(hmcode_path(feedback), table.to_arrays())
