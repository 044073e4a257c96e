"""The external likelihoods against their published results and CAMB, and their cost.

    SIXPT_DATA=DATA python benchmarks/external.py [--points N] [--run RUN]

It samples each data set alone, then calls CAMB at N points of the P-ACT posterior. With
--run, it takes the points from that run and samples nothing.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

import sixpt
from sixpt.runtime.cache import data_folder

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import external_references as references

PUBLISHED = {
    "desi-dr2-bao-bbn": {"Omega_m": (0.2977, 0.0086), "H0": (68.51, 0.58)},
    "p-act": {"S8": (0.830, 0.014), "H0": (67.62, 0.50)},
}


def alone(name):
    overrides = {"probes": "none", "external": [name], "parameters.mnu": 0.06, "sampler.ess": 10000}
    return sixpt.load("des-y3-planck-pr4", overrides)


def compare_posterior(name):
    run = alone(name).sample(progress=False)
    for parameter, (mean, sd) in PUBLISHED[name].items():
        values = run.samples[parameter]
        print(
            f"{name}: {parameter} = {values.mean():.4f} +- {values.std():.4f}: the mean is off by "
            f"{(values.mean() - mean) / sd:+.2f} sigma, the width by {values.std() / sd - 1:+.0%}"
        )
    return run


def compare_best_fit(table):
    """ACT's own conventions: one massive neutrino and N_eff = 3.044."""
    point = references.BEST_FIT
    acts = {"num_massive_neutrinos": 1, "nnu": 3.044, "standard_neutrino_neff": 3.044}
    likelihoods = {
        "table": table,
        "CAMB": references.spectra_likelihood(references.camb_spectra(point)),
        "CAMB, ACT's neutrinos": references.spectra_likelihood(
            references.camb_spectra(point, **acts)
        ),
    }
    for label, likelihood in likelihoods.items():
        parts = ", ".join(f"{k} {chi2:.2f}" for k, chi2 in likelihood.chi2_parts(point).items())
        print(f"chi2 at the published best fit (157.4, 221.4), {label}: {parts}")


def compare_table(table, run, count):
    """Where the run fixes mnu, it is drawn from the paper's prior."""
    rng, samples, errors = np.random.default_rng(0), run.revealed().samples, []
    for index in rng.choice(run.log_posterior.size, count, replace=False):
        point = {"mnu": rng.uniform(0.0558, 0.12)} | {n: x[index] for n, x in samples.items()}
        ours = table.residuals(point)
        theirs = references.spectra_residuals(references.camb_spectra(point), point)
        errors.append([np.sum((ours - theirs) ** 2), abs(ours @ ours - theirs @ theirs)])
    labels = "d C^-1 d", "|change in the data's chi2|"
    for label, values in zip(labels, np.array(errors).T, strict=True):
        median, most, worst = np.quantile(values, [0.5, 0.95, 1])
        print(f"table - CAMB, {label}: median {median:.2g}, 95% {most:.2g}, worst {worst:.2g}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--points", type=int, default=60)
    parser.add_argument("--run", type=sixpt.load_run)
    options = parser.parse_args()
    excess = references.act_test_chi2(data_folder()) - references.ACT_TEST_CHI2
    print(f"ACT's test chi2, less {references.ACT_TEST_CHI2}: {excess:.1e}")
    run = options.run or [compare_posterior(name) for name in PUBLISHED][-1]
    (cmb,) = alone("p-act").terms
    compare_best_fit(cmb)
    compare_table(cmb, run, options.points)
