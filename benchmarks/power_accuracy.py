"""Delta chi^2 between each power table and direct calls of its source, at fresh points.

    SIXPT_DATA=... python benchmarks/power_accuracy.py [CASE]...

Points are drawn from the baseline prior, within the model's range, with S8 from 0.7 to 0.9. The
covariance is reference/gaussian_covariance.npz, beside the data folder.
"""

import sys

import numpy as np
from scipy.linalg import solve_triangular

import sixpt
from sixpt.cosmology.dark_energy import MOST_EARLY_W
from sixpt.cosmology.linear import linear_theory
from sixpt.runtime.cache import data_folder
from sixpt.tasks.power_check import power_difference

POINTS = 50
BASELINE, HMCODE = "des-y3-planck-pr4", {"nonlinear": "hmcode2020"}
DARK = {"w0": (-2.0, -0.33), "wa": (-3.0, 1.5)}
WIDE = {"mnu": (0.0, 0.6)}
CASES = {  # the preset, its overrides, and ranges in place of its prior's
    "halofit": (BASELINE, {}, WIDE),
    "halofit-w0wa": (BASELINE, {}, WIDE | DARK),
    "hmcode": (BASELINE, HMCODE, {}),
    "hmcode-w0wa": (BASELINE, HMCODE, WIDE | DARK),
    "hmcode-feedback": (
        BASELINE,
        HMCODE | {"baryons": None, "parameters.logT_AGN": 7.8},
        {"logT_AGN": (7.0, 8.6)},
    ),
    "euclid": (f"{BASELINE}-ee2", {}, {}),
    "euclid-w0wa": (f"{BASELINE}-ee2", {}, {"w0": (-1.3, -0.7), "wa": (-0.7, 0.5)}),
}


def fresh_points(analysis, ranges):
    priors = {name: entry.flat for name, entry in analysis.config.parameters.items()}
    ranges = {name: priors[name] for name in analysis.domain if priors.get(name)} | ranges
    random = np.random.default_rng(2025)
    while True:
        point = {name: random.uniform(*limits) for name, limits in ranges.items()}
        least, most = analysis.config.omega_b_h2_range
        in_prior = least <= point["Omega_b"] * (point["H0"] / 100) ** 2 <= most
        if in_prior and point.get("w0", -1) + point.get("wa", 0) <= MOST_EARLY_W:
            s8 = linear_theory().sigma8(point) * (point["Omega_m"] / 0.3) ** 0.5
            if 0.7 <= s8 <= 0.9:
                yield point


def whitening():
    reference = np.load(data_folder().parent / "reference" / "gaussian_covariance.npz")
    total = reference["covariance"] + reference["point_mass"] @ reference["point_mass"].T
    return solve_triangular(np.linalg.cholesky(total), np.eye(len(total)), lower=True)


if __name__ == "__main__":
    whiten = whitening()
    print(f"{'case':<18}{'median':>9}{'95%':>9}{'largest':>9}  below 0.1")
    for case in sys.argv[1:] or CASES:
        preset, overrides, ranges = CASES[case]
        analysis = sixpt.load(preset, overrides)
        points = fresh_points(analysis, ranges)
        errors = [power_difference(analysis, next(points)) for _ in range(POINTS)]
        chi2 = np.sum((errors @ whiten.T) ** 2, axis=1)
        figures = "".join(f"{x:9.4f}" for x in np.percentile(chi2, [50, 95, 100]))
        print(f"{case:<18}{figures}  {np.sum(chi2 < 0.1)} of {POINTS}", flush=True)
