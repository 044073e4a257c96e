"""fit, forecast, check and profile, and a user's own systematic."""

import json

import jax
import numpy as np
import pytest
from small_surveys import COVARIANCE, FLAT, MEAN, SD, SHEAR, no_survey, toy, write
from typer.testing import CliRunner

import sixpt
from sixpt import SixptError
from sixpt.cli.app import app


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    return write(tmp_path_factory.mktemp("explore"), SHEAR)


@pytest.fixture(scope="module")
def shear(config):
    return sixpt.load(config)


@pytest.fixture(scope="module")
def bell(tmp_path_factory):
    return toy(tmp_path_factory.mktemp("bell"))


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_fit_finds_a_gaussians_peak_and_width(bell):
    found = sixpt.fit(bell)
    assert list(found.params.values()) == pytest.approx(MEAN, abs=0.01)
    assert list(found.sd.values()) == pytest.approx(SD, rel=0.05)
    assert found.chi2_best < 0.01
    assert found.effective_parameters == pytest.approx(2, abs=0.1)


def test_a_gaussians_profile_is_its_marginal(bell):
    found = sixpt.profile(bell, "x")
    assert len(found.values) == 9
    assert found.delta_chi2 == pytest.approx(((found.values - MEAN[0]) / SD[0]) ** 2, abs=0.01)
    assert found.interval() == pytest.approx(MEAN[0] + SD[0] * np.array([-1, 1]), abs=0.002)
    ridge = MEAN[1] + COVARIANCE[0, 1] / COVARIANCE[0, 0] * (found.values - MEAN[0])
    assert found.params["y"] == pytest.approx(ridge, abs=0.02)
    assert sixpt.profile(bell, "x", [0.45, 0.9]).interval()[0] is None


def test_profile_follows_a_curved_ridge_onto_a_wall_and_off_it(tmp_path):
    def banana(p):
        return -((p["x"] / 0.8) ** 2 + ((p["y"] - 4 * (p["x"] - 0.2) ** 2 + 3.3) / 0.3) ** 2) / 2

    found = sixpt.profile(toy(tmp_path, banana), "x", np.linspace(-1.2, 1.6, 15))
    x = found.values
    exact = -2 * banana({"x": x, "y": np.clip(4 * (x - 0.2) ** 2 - 3.3, -3, 3)})
    assert found.chi2 == pytest.approx(exact, abs=0.02)
    assert x[[0, -1]] == pytest.approx([-1.2, 1.6], abs=0.05)


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [("X", None, "Did you mean 'x'"), ("x", [0, 2.5], "within its prior"), ("S8", None, "measure")],
)
def test_impossible_profiles_are_refused(bell, name, values, message):
    with pytest.raises(SixptError, match=message):
        sixpt.profile(bell, name, values)


def test_forecast_takes_each_kind_of_prior(tmp_path):
    def with_a_ghost(params):
        offset = jax.numpy.array([params["x"] + params["z"], params["y"]]) - MEAN
        return -offset @ np.linalg.inv(COVARIANCE) @ offset / 2

    priors = FLAT | {"y": {"flat": [-3, 3], "gaussian": [0, 0.4]}, "z": {"flat": [0, 1]}}
    found = sixpt.forecast(toy(tmp_path, with_a_ghost, priors))
    mixing = np.array([[1, 0, 1], [0, 1, 0]])
    fisher = mixing.T @ np.linalg.inv(COVARIANCE) @ mixing
    assert found.fisher == pytest.approx(fisher)
    expected = {"x": np.inf, "y": (0.3**-2 + 0.4**-2) ** -0.5, "z": np.inf}
    assert found.unbounded_sd == pytest.approx(expected)
    bounded = np.linalg.inv(fisher + np.diag([12 / 16, 0.4**-2, 12]))
    assert found.covariance == pytest.approx(bounded, abs=2e-4)


def test_forecast_matches_finite_differences(shear, config, tmp_path):
    point = {"Omega_m": 0.27, "As_1e9": 2.1, "m_1": 0.0}
    result = invoke("forecast", config, "--at", "Omega_m=0.27", "--out", out := tmp_path / "f.json")
    assert "Covariance: computed (gaussian)" in result.output
    record = json.loads(out.read_text())

    def slopes(function):
        moved = [
            [function(point | {n: point[n] + h}) for h in (1e-5, -1e-5)] for n in shear.sampled
        ]
        return np.array([(above - below) / 2e-5 for above, below in moved])

    jacobian, s8 = slopes(shear.predict), slopes(lambda params: shear.derived(params)["S8"])
    fisher = jacobian @ np.linalg.solve(shear.covariance, jacobian.T)
    assert np.array(record["fisher"]) == pytest.approx(fisher, rel=1e-4)
    variance = s8 @ np.linalg.solve(fisher + np.diag([0, 0, 0.01**-2]), s8)
    assert record["names"][-1] == "S8"
    assert record["unbounded_covariance"][-1][-1] == pytest.approx(variance, rel=1e-3)
    assert "already exists" in str(invoke("forecast", config, "--out", out).exception)


def test_forecast_of_external_data_has_the_published_errors(data_folder, tmp_path):
    free = {"Omega_m": [0.1, 0.9], "Omega_b": [0.03, 0.07], "H0": [55, 91]}
    overrides = {f"parameters.{name}.flat": limits for name, limits in free.items()}
    analysis = sixpt.load(no_survey(tmp_path), overrides | {"external": ["desi-dr2-bao-bbn"]})
    sd = sixpt.forecast(analysis).unbounded_sd
    assert [sd["Omega_m"], sd["H0"]] == pytest.approx([0.0086, 0.58], rel=0.05)


def test_check_reports_the_rows_and_the_change_at_twice_the_precision(shear, config):
    change = sixpt.load(config, {"precision": 2}).predict() - shear.predict()
    expected = change @ np.linalg.solve(shear.covariance, change)
    result = invoke("check", config, "--no-camb")
    assert result.exit_code == 0
    assert "36 kept" in result.output
    assert f"doubling the precision: {expected:.2g}" in result.output
    assert expected > 0


def test_a_systematic_of_the_vector_has_its_own_parameter(shear):
    template = 1e-7 * (shear.rows.probe == "xi_plus")
    extended = shear.with_systematic(lambda v, p: v + p["c"] * template, {"c": {"flat": [-9, 9]}})
    assert extended.sampled == (*shear.sampled, "c")
    assert "c" not in shear.fiducial
    assert extended.predict({"c": 2.0}) - shear.predict() == pytest.approx(2 * template, abs=1e-15)


def test_a_systematic_of_the_spectra_can_stand_in_for_shear_calibration(shear):
    def calibration(spectra, params):
        gain = 1 + params["gain"]
        return {p: gain ** p.count("source_1") * c for p, c in spectra.items() if "source_1" in p}

    extended = shear.with_systematic(calibration, {"gain": {"gaussian": [0, 0.1]}}, of="spectra")
    np.testing.assert_allclose(extended.predict({"gain": 0.03}), shear.predict({"m_1": 0.03}), 1e-9)


@pytest.mark.parametrize(
    ("function", "parameters", "of", "message"),
    [
        (lambda v, p: v[1:], None, "vector", "all 36 rows"),
        (lambda v, p: v * p["typo"], None, "vector", "typo"),
        (lambda v, p: v, {"idle": {"flat": [0, 1]}}, "vector", "no function reads it"),
        (lambda v, p: v, {"m_1": 0}, "vector", "new name"),
        (lambda s, p: {("lens_1", "cmb"): s.ell}, None, "spectra", "no row uses"),
        (lambda v, p: v, None, "kernels", "'vector' or of 'spectra'"),
    ],
)
def test_a_faulty_systematic_is_refused_at_once(shear, function, parameters, of, message):
    with pytest.raises(SixptError, match=message):
        shear.with_systematic(function, parameters, of=of)


def test_a_users_function_may_be_compiled_or_copy_its_parameters(tmp_path):
    def ladder(H0, **_):
        return -((H0 - 70) ** 2)

    priors = {"parameters.H0": {"flat": [60, 80]}, "parameters.n_s": {"flat": [0.9, 1]}}
    alone = sixpt.load(no_survey(tmp_path), priors)
    for function in (lambda p: ladder(**p), jax.jit(lambda p: ladder(p["H0"]))):
        assert alone.with_likelihood(function).sampled == ("H0",)
