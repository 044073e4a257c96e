"""Cobaya, and the examples for NumPyro and nautilus, on posteriors that are known exactly."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from small_surveys import COVARIANCE, FLAT, MEAN, SD, SHEAR, gaussian, no_survey, toy, write

import sixpt

cobaya = pytest.importorskip("cobaya")
from cobaya.log import LoggedError  # noqa: E402

from sixpt.cobaya import Sixpt  # noqa: E402

EXAMPLES = Path(__file__).parents[1] / "examples"
NAME = "sixpt.cobaya.Sixpt"


class Bell(Sixpt):
    @classmethod
    def extend(cls, analysis):
        return analysis.with_likelihood(gaussian, FLAT)


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    """With a flat, a Gaussian, a truncated, a correlated and a jointly cut prior."""
    parameters = SHEAR["parameters"] | {
        "H0": {"flat": [55, 91]},
        "Omega_b": {"flat": [0.03, 0.07], "gaussian": [0.05, 0.01]},
        "n_s": {"flat": [0.9, 1.0], "gaussian": [0.97, 0.02]},
    }
    covariance = [[4e-4, 2e-4], [2e-4, 3e-4]]
    shifts = {"names": ["dz_source_1", "dz_source_2"], "mean": [0, 0], "covariance": covariance}
    more = {"correlated_priors": [shifts], "omega_b_h2_range": [0.018, 0.03]}
    return write(tmp_path_factory.mktemp("cobaya"), SHEAR | more | {"parameters": parameters})


def test_cobayas_posterior_is_sixpts_and_its_chain_runs(config, tmp_path):
    sampler = {"mcmc": {"max_samples": 30, "seed": 0, "measure_speeds": False}}
    info = {"likelihood": {NAME: {"config": config}}, "sampler": sampler}
    _, mcmc = cobaya.run(info, output=str(tmp_path / "chain"))
    analysis, chain = sixpt.load(config), mcmc.products()["sample"].data
    assert len(chain) == 30
    assert (tmp_path / "chain.1.txt").exists()
    for row in chain.to_dict("records")[::6]:
        params = {name: row[name] for name in analysis.sampled}
        found = -row["minuslogprior"], -row["chi2"] / 2, row["S8"]
        prior, likelihood = analysis.log_prior(params), analysis.log_likelihood(params)
        np.testing.assert_allclose(found, [prior, likelihood, analysis.derived(params)["S8"]], 1e-8)
    assert mcmc.model.logpost(params | {"H0": 90, "Omega_b": 0.06}) == -np.inf


def test_cobaya_converges_under_its_own_priors(tmp_path):
    likelihood = {"external": Bell, "config": no_survey(tmp_path), "priors": "cobaya"}
    params = {"x": {"prior": {"min": MEAN[0], "max": 9}, "ref": 0.6, "proposal": 0.1}, "y": MEAN[1]}
    sampler = {
        "mcmc": {"Rminus1_stop": 0.01, "Rminus1_cl_stop": 0.3, "seed": 0, "learn_every": 400}
    }
    _, mcmc = cobaya.run({"likelihood": {"bell": likelihood}, "params": params, "sampler": sampler})
    conditional = np.linalg.inv(COVARIANCE)[0, 0] ** -0.5
    half_normal_mean = MEAN[0] + conditional * np.sqrt(2 / np.pi)
    assert mcmc.products()["sample"].mean()[0] == pytest.approx(half_normal_mean, abs=0.015)


@pytest.mark.parametrize(
    ("options", "params", "message"),
    [
        ({"priors": "cobaya"}, {"As_1e9": {"prior": [1, 3]}}, "a prior or a value for Omega_m"),
        ({}, {"Omega_m": {"prior": {"min": 0.001, "max": 0.5}}}, "leaves the model's range"),
        ({"overrides": {"blind": True}}, {}, "is blind"),
        ({"priors": "both"}, {}, "sixpt or cobaya"),
    ],
)
def test_cobaya_refuses_what_would_be_wrong(tmp_path, options, params, message):
    likelihood = {NAME: {"config": write(tmp_path, SHEAR), **options}}
    with pytest.raises(LoggedError, match=message):
        cobaya.get_model({"likelihood": likelihood, "params": params})


def test_numpyro_example(tmp_path):
    pytest.importorskip("numpyro")
    samples = runpy.run_path(str(EXAMPLES / "numpyro_nuts.py"))["sample"](toy(tmp_path), 200, 800)
    assert [samples[name].mean() for name in FLAT] == pytest.approx(MEAN, abs=0.04)
    assert [samples[name].std() for name in FLAT] == pytest.approx(SD, rel=0.1)


def test_nautilus_example_finds_the_evidence(tmp_path):
    pytest.importorskip("nautilus")
    nested = runpy.run_path(str(EXAMPLES / "nautilus_evidence.py"))["nested"]
    log_z, samples, weights = nested(toy(tmp_path), n_live=300, n_eff=2000, n_networks=0)
    assert log_z == pytest.approx(
        np.log(2 * np.pi * np.linalg.det(COVARIANCE) ** 0.5 / 24), abs=0.1
    )
    assert np.average(samples["x"], weights=weights) == pytest.approx(MEAN[0], abs=0.02)
