"""The BAO, BBN and primary CMB likelihoods, and a user's own."""

import camb
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from external_references import (
    ACT_TEST_CHI2,
    BEST_FIT,
    act_test_chi2,
    camb_settings,
    camb_spectra,
    spectra_residuals,
)
from hypothesis import given
from hypothesis import strategies as st

import sixpt
from sixpt.cosmology.cmb import CMB_REGION, cmb_theory
from sixpt.cosmology.rulers import drag_theory
from sixpt.likelihood.cmb_region import check_chain
from sixpt.runtime.errors import ConfigError, RunError

BAO, CMB = "desi-dr2-bao-bbn", "p-act"


def alone(*external, **parameters):
    overrides = {f"parameters.{name}": entry for name, entry in parameters.items()}
    return sixpt.load("demo", {"probes": "none", "external": list(external), **overrides})


@pytest.fixture(scope="module")
def bao(data_folder):
    return alone(BAO)


@pytest.fixture(scope="module")
def cmb(data_folder):
    return alone(CMB)


def cosmology(matter, baryons, hubble, mnu, w0=-1.0, wa=0.0):
    return {"Omega_m": matter, "Omega_b": baryons, "H0": hubble, "mnu": mnu, "w0": w0, "wa": wa}


@pytest.mark.parametrize(
    "point",
    [
        cosmology(0.298, 0.0473, 68.5, 0.06),
        cosmology(0.12, 0.065, 88.0, 0.5),
        cosmology(0.85, 0.031, 56.0, 0.0),
        cosmology(0.35, 0.055, 64.0, 0.06, -0.45, -1.7),
        cosmology(0.2, 0.04, 70.0, 0.06, -0.1, -0.21),  # dark energy shortens r_d by 0.3%
    ],
)
def test_bao_chi2_matches_camb(bao, data_folder, point):
    folder = data_folder / "desi-dr2-bao"
    z, values, kinds = np.genfromtxt(folder / "desi_gaussian_bao_ALL_GCcomb_mean.txt", dtype=str).T
    z, background = z.astype(float), camb.get_background(camb_settings(BEST_FIT | point))
    across = background.comoving_radial_distance(z)
    along = 299792.458 / background.hubble_parameter(z)
    distances = {"DM": across, "DH": along, "DV": np.cbrt(z * across**2 * along)}
    model = np.array([distances[kind[:2]][i] for i, kind in enumerate(kinds)])
    model /= background.get_derived_params()["rdrag"]
    np.testing.assert_allclose(bao.terms[0].predict(point), model, rtol=2e-4)  # errors are 0.7%

    offset = values.astype(float) - bao.terms[0].predict(point)
    covariance = np.loadtxt(folder / "desi_gaussian_bao_ALL_GCcomb_cov.txt")
    bbn = (point["Omega_b"] * (point["H0"] / 100) ** 2 - 0.02218) / 0.00055
    expected = offset @ np.linalg.solve(covariance, offset) + bbn**2
    assert -2 * bao.log_likelihood(point) == pytest.approx(expected)


_drag_scale = jax.jit(drag_theory().__call__)


@given(st.floats(0.1, 0.85), st.floats(0.025, 0.07), st.floats(55, 91), st.floats(0, 0.6))
def test_more_matter_shortens_the_drag_scale(matter, baryons, hubble, mnu):
    less, more = (cosmology(matter + step, baryons, hubble, mnu) for step in (0, 0.05))
    assert 50 < _drag_scale(more) < _drag_scale(less) < 260


def test_bao_alone_samples_only_what_it_measures(bao):
    assert bao.sampled == ("Omega_m", "Omega_b", "H0")
    assert sum(bao.n_data.values()) == 14
    best = bao.best_fit()
    assert best.params["Omega_m"] == pytest.approx(0.2977, abs=0.2 * 0.0086)
    assert best.params["H0"] == pytest.approx(68.51, abs=0.2 * 0.58)
    assert "w0" in alone(BAO, w0={"fiducial": -1, "flat": [-2, -0.4]}).sampled


def test_act_reproduces_its_published_test(data_folder):
    assert act_test_chi2(data_folder) == pytest.approx(ACT_TEST_CHI2, abs=1e-6)


def test_cmb_chi2_at_the_published_best_fit(cmb):
    """ACT has one massive neutrino and N_eff = 3.044, which move chi^2 by about one."""
    parts = cmb.terms[0].chi2_parts(BEST_FIT)
    assert parts["ACT DR6"] == pytest.approx(157.4, abs=2)
    assert parts["Planck 2018"] == pytest.approx(221.4, abs=1)
    assert -2 * cmb.log_likelihood(BEST_FIT) == pytest.approx(float(sum(parts.values())))


@pytest.mark.parametrize("change", [{}, {"mnu": 0.12, "H0": 67.0, "Omega_m": 0.319, "tau": 0.05}])
def test_cmb_table_matches_camb(cmb, change):
    point = BEST_FIT | change
    difference = cmb.terms[0].residuals(point) - spectra_residuals(camb_spectra(point), point)
    assert difference @ difference < 0.02


def test_gradients_match_finite_differences(data_folder):
    both = alone(BAO, CMB, mnu={"fiducial": 0.06, "flat": [0.0558, 0.12]})
    point = {name: BEST_FIT[name] for name in both.sampled}
    gradient = jax.grad(both.log_likelihood)(point)
    for name, value in point.items():
        up, down = (both.log_likelihood(point | {name: value * (1 + s)}) for s in (1e-6, -1e-6))
        assert gradient[name] * value == pytest.approx(float(up - down) / 2e-6, rel=1e-5, abs=1e-4)


def test_the_cmb_table_never_extrapolates(cmb):
    with pytest.raises(ConfigError, match=r"n_s = 0\.9 is outside the CMB table"):
        cmb.log_likelihood(BEST_FIT | {"n_s": 0.9})
    with pytest.raises(ConfigError, match="only a cosmological constant"):
        cmb.log_likelihood(BEST_FIT | {"w0": -1.001})
    assert cmb.log_posterior(BEST_FIT | {"n_s": 0.9}) == -np.inf
    assert np.isnan(cmb_theory().amplitudes(BEST_FIT | {"wa": 1e-3})).all()


def test_a_chain_at_the_edge_is_an_error():
    check_chain(BEST_FIT | {"n_s": np.array([0.95, 0.99])})
    with pytest.raises(RunError, match="edge of the CMB table in n_s"):
        check_chain(BEST_FIT | {"n_s": np.array([0.97, CMB_REGION["n_s"][1] - 0.001])})


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"w0": {"fiducial": -1, "flat": [-2, -0.4]}}, "parameters.w0: the CMB table"),
        ({"wa": 0.1}, "parameters.wa: the CMB table"),
        ({"tau": {"flat": [0.01, 0.8]}}, "parameters.tau: the prior"),
        ({"n_s": 0.9}, "needs n_s within"),
    ],
)
def test_priors_beyond_the_cmb_table_are_refused(data_folder, parameters, message):
    with pytest.raises(ConfigError, match=message):
        alone(CMB, **parameters)


def test_an_unknown_data_set_is_refused():
    with pytest.raises(ConfigError, match="Did you mean 'p-act'"):
        alone("PACT")


def test_external_data_multiply_the_survey(demo, bao):
    combined = sixpt.load("demo", {"external": [BAO]})
    assert combined.sampled == demo.sampled
    point = {"Omega_m": 0.31, "H0": 68.0}
    expected = demo.log_likelihood(point) + bao.log_likelihood(point)
    assert combined.log_likelihood(point) == pytest.approx(float(expected))


def test_a_users_likelihood_has_the_analytic_posterior():
    """H0 + offset = 73 +- 1 with offset = 1 +- 2, so H0 = 72 +- sqrt(5)."""

    def ladder(params):
        return -0.5 * (params["H0"] + params["offset"] - 73) ** 2

    analysis = alone().with_likelihood(ladder, {"offset": {"gaussian": [1, 2]}}, n_data=1)
    assert analysis.sampled == ("H0", "offset")
    run = analysis.sample(progress=False)
    assert run.samples["H0"].mean() == pytest.approx(72, abs=0.25)
    assert run.samples["H0"].std() == pytest.approx(np.sqrt(5), rel=0.1)
    assert run.summary["n_data"] == 1


def test_a_users_likelihood_gets_derived_parameters():
    analysis = alone().with_likelihood(lambda p: -0.5 * ((p["S8"] - 0.7) / 0.02) ** 2)
    assert {"As_1e9", "Omega_m", "n_s"} <= set(analysis.sampled)
    expected = -0.5 * ((analysis.derived()["S8"] - 0.7) / 0.02) ** 2
    assert analysis.log_likelihood() == pytest.approx(float(expected))


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (lambda p: -p["omega_m"], {}, "Did you mean 'Omega_m'"),
        (lambda p: -p["H0"], {"parameters": {"x": 1.0}}, "parameters.x: no function reads it"),
        (lambda p: -p["H0"], {"parameters": {"H0": 70.0}}, "needs a new name"),
        (lambda p: -p["H0"], {"name": "survey"}, "already has data named"),
        (lambda p: -p["H0"] * jnp.ones(3), {}, "must return one number"),
        (lambda p: None, {}, "must return one number"),
        (lambda p: -np.log(p["H0"]), {}, "jax.numpy"),
        (lambda p: 0.0 if p["H0"] > 70 else -1.0, {}, "jnp.where"),
    ],
)
def test_mistakes_in_a_users_likelihood_are_named(function, options, message):
    with pytest.raises(sixpt.SixptError, match=message):
        alone().with_likelihood(function, **options)
