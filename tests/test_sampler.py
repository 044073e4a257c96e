"""The sampler against posteriors that are known exactly."""

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import signal, stats
from small_surveys import CORRELATION, MEAN, SD, SHEAR, toy, write

import sixpt
from sixpt.inference.coordinates import Coordinates
from sixpt.inference.diagnostics import convergence, effective_size
from sixpt.inference.hmc import WARM_UP, Sampler
from sixpt.inference.reweighting import ExactModel, systematic_resample
from sixpt.inference.sampling import Draws, labelled
from sixpt.runtime.compiled import bind
from sixpt.runtime.errors import RunError, RunWarning


def assert_moments(values, mean, sd, ess):
    assert abs(values.mean() - mean) < 4 * sd / ess**0.5
    assert values.std() == pytest.approx(sd, rel=4 / ess**0.5)


@pytest.fixture(scope="module")
def gaussian(tmp_path_factory):
    return toy(tmp_path_factory.mktemp("toy"))


def test_a_correlated_gaussian(gaussian):
    run = gaussian.sample(progress=False)
    assert run.converged and run.summary["r_minus_1"] <= 0.02
    for name, mean, sd in zip("xy", MEAN, SD, strict=True):
        assert run.summary["parameters"][name]["ess"] >= 1000
        assert_moments(run.samples[name], mean, sd, 1000)
        assert run.summary["parameters"][name]["best"] == pytest.approx(mean, abs=0.05 * sd)
    assert np.corrcoef(run.samples["x"], run.samples["y"])[0, 1] == pytest.approx(
        CORRELATION, abs=0.04
    )
    assert run.summary["effective_parameters"] == pytest.approx(1.94, abs=0.03)
    last = {name: values[-1] for name, values in run.samples.items()}
    assert run.log_posterior[-1, -1] == pytest.approx(float(gaussian.log_posterior(last)), abs=1e-8)


def test_chains_that_move_in_a_batch(gaussian):
    sampler = Sampler(gaussian.posterior, lambda: gaussian.target, 0.8, lanes=8)
    chains = sampler.start(16, seed=0)
    for _ in range(len(WARM_UP) + 3):
        chains = sampler.advance(chains, 1000)
    values = labelled(sampler.target, chains).values
    assert convergence(values, "xy").r_minus_1 < 0.03
    for name, mean, sd in zip("xy", MEAN, SD, strict=True):
        assert_moments(values[name], mean, sd, 1000)


@pytest.mark.filterwarnings("error::sixpt.runtime.errors.RunWarning")
def test_a_banana_and_a_posterior_against_a_wall(tmp_path):
    def log_likelihood(p):
        return -(p["x"] ** 2 + ((p["y"] - p["x"] ** 2 / 2) / 0.5) ** 2) / 2 - 5 * p["z"]

    priors = {"x": {"flat": [-6, 6]}, "y": {"flat": [-5, 20]}, "z": {"flat": [0, 4]}}
    samples = toy(tmp_path, log_likelihood, priors).sample(progress=False).samples
    assert_moments(samples["x"], 0, 1, 500)
    assert_moments(samples["y"] - samples["x"] ** 2 / 2, 0, 0.5, 500)
    assert stats.kstest(samples["z"][::5], stats.expon(scale=0.2).cdf).pvalue > 1e-3


def test_points_where_the_model_is_undefined_are_reported(tmp_path):
    def log_likelihood(p):
        return -(p["x"] ** 2) / 2 + 0 * jnp.sqrt(1 - p["x"])

    with pytest.warns(RunWarning, match="undefined"):
        run = toy(tmp_path, log_likelihood, {"x": {"flat": [-5, 5]}}).sample(progress=False)
    expected = stats.truncnorm(-5, 1)
    assert run.summary["sampler"]["rejected"] > 0
    assert_moments(run.samples["x"], expected.mean(), expected.std(), 1000)


def test_sampling_in_s8_keeps_the_stated_prior(tmp_path):
    """The density in the coordinates is the prior times a Jacobian from finite differences."""
    alignments = {"A_IA": {"flat": [-5, 5]}, "eta_IA": {"flat": [-5, 5]}}
    entries = SHEAR | {"parameters": SHEAR["parameters"] | alignments}
    analysis = sixpt.load(write(tmp_path, entries))
    coordinates, funnels = Coordinates(analysis.posterior), np.array([[0, 0.5, -0.3, 0.2]])
    assert coordinates.follows_s8
    evaluate = bind(Coordinates.__call__, coordinates, "once")

    def values(position):
        return np.array([evaluate(position, funnels)[0][name] for name in analysis.sampled])

    offsets = []
    for position in 0.5 * np.random.default_rng(0).standard_normal((5, 5)):
        jacobian = [(values(position + h) - values(position - h)) / 2e-5 for h in 1e-5 * np.eye(5)]
        params, log_density = evaluate(position, funnels)
        offsets.append(analysis.log_prior(params) + np.linalg.slogdet(jacobian)[1] - log_density)
    assert np.ptp(offsets) < 1e-6


def draws_about(shift):
    """Exact draws from the Gaussian, moved by `shift` sd in x."""
    normal = np.random.default_rng(0).standard_normal((2, 4, 1000))
    x = MEAN[0] + SD[0] * (normal[0] + shift)
    y = MEAN[1] + SD[1] * (
        CORRELATION * (normal[0] + shift) + (1 - CORRELATION**2) ** 0.5 * normal[1]
    )
    return Draws({"x": x, "y": y}, -np.sum(normal**2, axis=0) / 2)


def test_reweighting_removes_a_bias(gaussian):
    draws = ExactModel(gaussian.posterior).reweighted(draws_about(0.4))
    assert_moments(draws.values["x"], MEAN[0], SD[0], 3000)
    assert draws.emulation["efficiency"] == pytest.approx(np.exp(-(0.4**2)), abs=0.02)
    assert draws.emulation["shifts_in_sd"]["x"] == pytest.approx(-0.4, abs=0.04)


def test_a_poor_reweighting_is_an_error(gaussian):
    with pytest.raises(RunError, match="effective samples"):
        ExactModel(gaussian.posterior).reweighted(draws_about(1.5))


@given(
    arrays(float, st.integers(1, 40), elements=st.floats(0, 1e3)).filter(lambda w: w.sum() > 1e-3)
)
def test_resampling_keeps_each_count_within_one(weights):
    counts = np.bincount(systematic_resample(weights), minlength=len(weights))
    assert np.all(np.abs(counts - len(weights) * weights / weights.sum()) < 1 + 1e-9)


@given(st.floats(0, 0.9), st.integers(0, 100))
def test_effective_size_of_an_autoregression(memory, seed):
    noise = np.random.default_rng(seed).standard_normal((4, 10_000))
    chains = signal.lfilter([1], [1, -memory], noise)
    assert effective_size(chains) == pytest.approx(40_000 * (1 - memory) / (1 + memory), rel=0.3)


def test_chains_that_disagree_or_stick_have_not_converged():
    chains = np.random.default_rng(0).standard_normal((4, 2000))
    assert convergence({"x": chains}, "x").shortfall(0.02, 1000) < 1
    assert convergence({"x": chains + [[0], [0], [0], [0.5]] * np.ones(1)}, "x").r_minus_1 > 0.04
    chains[0] = 0
    assert convergence({"x": chains}, "x").r_minus_1 == np.inf


def test_a_chain_that_only_swings_has_not_converged():
    noise = np.random.default_rng(0).standard_normal((4, 1000))
    swinging = signal.lfilter([1], [1, 0.97], noise)
    assert effective_size(swinging) == 4000 and convergence({"x": swinging}, "x").ess < 500
