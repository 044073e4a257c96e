"""HMcode, EuclidEmulator2 and users' own tables, against their sources."""

import camb
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import sixpt
from sixpt.assembly.cosmology import build_nonlinear
from sixpt.cosmology.background import Redshifts
from sixpt.cosmology.boltzmann import camb_parameters
from sixpt.cosmology.euclid import EUCLID_DOMAIN, euclid_table
from sixpt.cosmology.halofit import Halofit
from sixpt.cosmology.hmcode import hmcode_table
from sixpt.cosmology.linear import linear_theory
from sixpt.runtime.cache import fingerprint

K, Z = np.geomspace(0.01, 9, 80), np.array([0.0, 0.3, 0.8, 1.5, 3.0])
CENTRE = {"Omega_m": 0.3, "Omega_b": 0.048, "H0": 68.0, "As_1e9": 2.1, "n_s": 0.96, "mnu": 0.06}
RANGES = CENTRE | {"Omega_m": (0.25, 0.35), "As_1e9": (1.5, 2.5), "strength": (0, 1)}
LIMITS = {"k_range": (0.005, 10), "z_max": 3, "boost": True, "progress": False}
OWN = {f"parameters.{name}": value for name, value in (CENTRE | {"strength": 0.5}).items()}
SMALL = {"probes": "shear", "baryons": None, "covariance.terms": ["gaussian"]}


@jax.jit
def _spectra(theory, model, at, log_k, params):
    cosmology = theory(params)
    return model(cosmology, at, log_k), cosmology.linear_power(at).dimensionless(log_k)


def spectra(model, params, k=K, z=Z):
    """Nonlinear and linear Delta^2."""
    return _spectra(linear_theory(), model, Redshifts(z), np.log(k), params)


def rms(ours, theirs):
    return np.sqrt(np.mean((ours / theirs - 1) ** 2))


def toy_boost(params, k, z):
    amplitude = params["sigma8"] ** 2 * (1 + params["strength"] * params["Omega_m"])
    return 1 + amplitude * 10 * k**1.5 / (1 + k / 3) / (1 + z[:, None]) ** 2


@pytest.fixture(scope="module")
def toy():
    return sixpt.tabulate_power(toy_boost, RANGES, samples=64, **LIMITS)


@pytest.fixture(scope="module")
def own_config(toy, tmp_path_factory):
    toy.save(path := tmp_path_factory.mktemp("power") / "toy.npz")
    return SMALL | OWN | {"nonlinear": {"table": str(path)}}


@pytest.mark.parametrize("feedback", [False, True])
@pytest.mark.parametrize(
    "change",
    [
        {},
        {"Omega_m": 0.45, "H0": 60.0, "As_1e9": 1.3, "mnu": 0.4, "logT_AGN": 8.2},
        {"Omega_m": 0.22, "H0": 80.0, "n_s": 1.02, "w0": -0.8, "wa": -0.7, "logT_AGN": 7.3},
    ],
)
def test_hmcode_matches_camb(change, feedback):
    params = CENTRE | {"w0": -1.0, "wa": 0.0, "logT_AGN": 7.8} | change
    settings = camb_parameters(params, Z, 50)
    settings.NonLinear = camb.model.NonLinear_pk
    version = "mead2020_feedback" if feedback else "mead2020"
    settings.NonLinearModel.set_params(version, HMCode_logT_AGN=params["logT_AGN"])
    theirs = camb.get_results(settings).get_matter_power_interpolator().P(Z, K)
    ours = spectra(hmcode_table(feedback).power, params)[0] * 2 * np.pi**2 / K**3
    assert rms(ours, theirs) < 2e-3


def test_hmcode_gradients_match_finite_differences():
    def summary(params):
        return jnp.mean(jnp.log(spectra(hmcode_table(True).power, params, 30 * K, 5 * Z)[0]))

    point = CENTRE | {"w0": -0.9, "wa": -0.4, "logT_AGN": 7.9}
    for name, slope in jax.grad(summary)(point).items():
        step = 1e-6 * abs(point[name])
        above, below = (summary(point | {name: point[name] + x}) for x in (step, -step))
        np.testing.assert_allclose(slope, (above - below) / (2 * step), rtol=1e-4, err_msg=name)


def test_euclid_emulator_matches_its_source():
    euclidemu2 = pytest.importorskip("euclidemu2", reason="needs sixpt's euclid extra")
    random = np.random.default_rng(5)
    for _ in range(5):
        point = {name: random.uniform(*limits) for name, limits in EUCLID_DOMAIN.items()}
        point["wa"] = min(point["wa"], 0.4)
        nonlinear, linear = spectra(euclid_table().power, point)
        theirs = {n: v for n, v in point.items() if n != "As_1e9"} | {"A_s": point["As_1e9"] / 1e9}
        _, boosts = euclidemu2.PyEuclidEmulator().get_boost(theirs, Z, K)
        # The emulator has 0.3% of sample variance from one k to the next, which the table smooths.
        assert rms(nonlinear / linear, np.array(list(boosts.values()))) < 4e-3


def test_a_table_matches_its_function_and_reports_that(toy):
    point = CENTRE | {"Omega_m": 0.27, "As_1e9": 2.4, "strength": 0.8}
    nonlinear, linear = spectra(toy.power, point)
    expected = toy_boost(point | {"sigma8": linear_theory().sigma8(point)}, K, Z)
    assert rms(nonlinear / linear, expected) < 5e-4
    assert toy.error < 5e-4
    assert "strength: [0, 1]" in toy.report
    assert np.isnan(spectra(toy.power, point | {"strength": 1.1})[0]).all()


def test_the_ratio_to_halofit_is_held_beyond_the_range(toy):
    point, k, z = CENTRE | {"strength": 0.5}, np.geomspace(10, 300, len(K)), np.linspace(3, 5, 5)
    ratio = spectra(toy.power, point, k, z)[0] / spectra(Halofit(), point, k, z)[0]
    np.testing.assert_allclose(ratio, ratio[0, 0], rtol=1e-10)


def test_a_poor_table_is_not_saved_and_a_file_is_not_replaced(toy, tmp_path):
    with pytest.raises(sixpt.SixptError, match="more samples"):
        toy.save(tmp_path / "toy.npz", tolerance=1e-12)
    toy.save(tmp_path / "toy.npz")
    with pytest.raises(sixpt.SixptError, match="already exists"):
        toy.save(tmp_path / "toy.npz")
    assert sixpt.load_power_table(tmp_path / "toy.npz").report == toy.report


def test_the_check_passes_for_the_source_and_fails_for_another(own_config):
    analysis = sixpt.load("demo", own_config | {"parameters.strength": {"flat": [0, 1]}})
    assert "strength" in analysis.sampled
    assert sixpt.power_delta_chi2(analysis, function=toy_boost, boost=True) < 0.05

    def other(params, k, z):
        return 1.05 * toy_boost(params, k, z)

    assert sixpt.power_delta_chi2(analysis, function=other, boost=True) > 0.5


@pytest.mark.parametrize(
    ("function", "ranges", "message"),
    [
        (lambda p, k, z: toy_boost(p, k, z).T, RANGES, "one row for each z"),
        (lambda p, k, z: np.nan * toy_boost(p, k, z), RANGES, "gave nan"),
        (lambda p, k, z: 1e4 * toy_boost(p, k, z), RANGES, "times linear theory"),
        (toy_boost, RANGES | {"H0": (50, 70)}, r"ranges.H0.*\[55, 91\]"),
        (toy_boost, RANGES | {"sigma8": (0.7, 0.9)}, "As_1e9 or sigma8"),
        (toy_boost, RANGES | {"n_s": (1.0, 0.9)}, "ranges.n_s"),
    ],
)
def test_mistakes_in_a_function_or_its_ranges_are_named(function, ranges, message):
    with pytest.raises(sixpt.SixptError, match=message):
        sixpt.tabulate_power(function, ranges, samples=16, **LIMITS)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"nonlinear": "euclid_emulator2"}, r"Omega_m within flat: \[0.24, 0.4\].*-ee2"),
        ({"nonlinear": "hmcode"}, "hmcode2020"),
        ({"parameters.logT_AGN": 7.8}, "Set nonlinear: hmcode2020"),
        ({"nonlinear": "hmcode2020", "parameters.logT_AGN": 7.8}, "twice"),
        ({"parameters.w0": -0.5, "parameters.wa": 0.5}, r"w0 \+ wa"),
        ({"parameters.wa": {"fiducial": 0, "flat": [-1, 1]}}, "at or below 0.7"),
    ],
)
def test_a_config_beyond_the_tables_is_refused(overrides, message):
    with pytest.raises(sixpt.SixptError, match=message):
        sixpt.load("demo", overrides)


def test_a_prior_beyond_a_users_table_is_refused(own_config):
    with pytest.raises(sixpt.SixptError, match=r"strength within flat: \[0, 1\]"):
        sixpt.load("demo", own_config | {"parameters.strength": {"flat": [0, 2]}})


def test_limits_on_sigma8_are_refused_or_held(tmp_path):
    ranges = {n: v for n, v in RANGES.items() if n != "As_1e9"} | {"sigma8": (0.7, 0.9)}
    sixpt.tabulate_power(toy_boost, ranges, samples=64, **LIMITS).save(tmp_path / "toy.npz")
    config = SMALL | OWN | {"parameters.As_1e9": {"fiducial": 2.1, "flat": [1, 4]}}
    section = {"table": str(tmp_path / "toy.npz")}
    with pytest.raises(sixpt.SixptError, match="sigma8 reaches"):
        sixpt.load("demo", config | {"nonlinear": section})
    held = sixpt.load("demo", config | {"nonlinear": section | {"hold_at_edge": True}})
    point = CENTRE | {"As_1e9": 4.0, "strength": 0.5}
    nonlinear, linear = spectra(build_nonlinear(held.config), point)
    assert rms(nonlinear / linear, toy_boost(point | {"sigma8": 0.9}, K, Z)) < 5e-4


def test_cached_feedback_follows_a_table_that_is_replaced(toy, tmp_path, monkeypatch):
    keys = []

    def recording(name, inputs, compute):
        keys.append(fingerprint(inputs))
        return {"vectors": None}

    monkeypatch.setattr("sixpt.assembly.baryons.cached", recording)
    steeper = sixpt.tabulate_power(lambda *at: toy_boost(*at) ** 2, RANGES, samples=64, **LIMITS)
    for table in (toy, steeper):
        (path := tmp_path / "table.npz").unlink(missing_ok=True)
        table.save(path)
        sixpt.load("demo", SMALL | OWN | {"nonlinear": {"table": path}}).baryons.vectors([])
    assert len(set(keys)) == 2
