"""Background, growth, linear power and Halofit, against the references and CAMB."""

from pathlib import Path

import camb
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sixpt.cosmology.background import Redshifts
from sixpt.cosmology.dark_energy import COSMOLOGICAL_CONSTANT, DARK_ENERGY_DOMAIN, MOST_EARLY_W
from sixpt.cosmology.halofit import Halofit
from sixpt.cosmology.linear import LINEAR_DOMAIN, linear_theory
from sixpt.numerics.interpolation import cubic_lookup

K, Z = np.geomspace(1e-3, 20, 120), np.array([0.0, 0.3, 0.8, 1.5, 3.0])
CENTRE = {"Omega_m": 0.3, "Omega_b": 0.048, "H0": 68.0, "As_1e9": 2.1, "n_s": 0.96, "mnu": 0.1}
PRIOR = LINEAR_DOMAIN | {"Omega_b": (0.03, 0.07), "As_1e9": (0.5, 5.0), "n_s": (0.87, 1.07)}


@jax.jit
def _evaluate(theory, halofit, at, k, params):
    cosmology, volume = theory(params), 2 * np.pi**2 / k**3
    return {
        "sigma8": cosmology.sigma8(),
        "chi": cosmology.distance(at),
        "growth": cosmology.growth(at),
        "linear": volume * cosmology.linear_power(at).dimensionless(jnp.log(k)),
        "halofit": volume * halofit(cosmology, at, jnp.log(k)),
    }


def evaluate(params, k=K, z=Z):
    return _evaluate(linear_theory(), Halofit(), Redshifts(z), k, params)


def from_camb(params):
    """Set up apart from sixpt's own call."""
    h = params["H0"] / 100
    neutrinos = params["mnu"] * (3.046 / 3) ** 0.75 / 94.0708
    settings = camb.set_params(
        H0=params["H0"],
        ombh2=params["Omega_b"] * h**2,
        omch2=(params["Omega_m"] - params["Omega_b"]) * h**2 - neutrinos,
        mnu=params["mnu"],
        num_massive_neutrinos=3,
        nnu=3.046,
        As=params["As_1e9"] * 1e-9,
        ns=params["n_s"],
        w=params["w0"],
        wa=params["wa"],
        dark_energy_model="ppf",
        halofit_version="takahashi",
        WantCls=False,
        AccuracyBoost=2,  # at 1, CAMB's own sigma8 is 0.15% high where Omega_m h^2 is large
    )
    settings.set_matter_power(
        Z[::-1], 50, nonlinear=True, accurate_massive_neutrino_transfers=True, silent=True
    )
    results = camb.get_results(settings)
    linear, halofit = (results.get_matter_power_interpolator(nonlinear=x) for x in (False, True))
    large = linear.P(Z, 5e-4 / h).ravel()
    return {
        "sigma8": results.get_sigma8_0(),
        "chi": h * results.comoving_radial_distance(Z),
        "growth": np.sqrt(large / large[0]),
        "linear": linear.P(Z, K),
        "halofit": halofit.P(Z, K),
    }


def fresh_point(seed, dark_energy):
    random = np.random.default_rng(seed)
    point = {name: random.uniform(*limits) for name, limits in PRIOR.items()}
    w0 = random.uniform(-2, -0.33)
    dark = {"w0": w0, "wa": random.uniform(-3, MOST_EARLY_W - w0)}
    return point | (dark if dark_energy else COSMOLOGICAL_CONSTANT)


def test_fiducial_power_growth_and_distance(references):
    reference = np.load(Path(__file__).parent / "reference" / "fiducial_power.npz")
    params = {name: references["fiducial"]["parameters"][name] for name in LINEAR_DOMAIN}
    columns = (reference["k"] > 1e-3) & (reference["k"] < 30)
    rows = reference["z"] <= 4
    ours = evaluate(params, reference["k"][columns], reference["z"][rows])
    np.testing.assert_allclose(ours["chi"], reference["chi"][rows], rtol=2e-5, atol=1e-6)
    np.testing.assert_allclose(ours["growth"], reference["growth"][rows], rtol=2e-4)
    linear, halofit = (reference[name][rows][:, columns] for name in ("linear", "halofit"))
    np.testing.assert_allclose(ours["linear"], linear, rtol=3e-3)
    applied = reference["k"][columns] > 0.006  # CAMB switches Halofit off below 0.005 h/Mpc
    np.testing.assert_allclose(ours["halofit"][:, applied], halofit[:, applied], rtol=3e-3)


def test_sigma8_at_every_reference_point(references):
    for point in references.values():
        assert linear_theory().sigma8(point["parameters"]) == pytest.approx(point["sigma8"], 1e-3)


@pytest.mark.parametrize("dark_energy", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_fresh_points_match_camb(seed, dark_energy):
    params = fresh_point(seed, dark_energy)
    ours, theirs = evaluate(params), from_camb(params)
    for name, tolerance in {"sigma8": 1e-3, "chi": 1e-4, "growth": 1e-3}.items():
        np.testing.assert_allclose(ours[name], theirs[name], rtol=tolerance, atol=1e-6)
    for name in ("linear", "halofit"):
        assert np.sqrt(np.mean((ours[name] / theirs[name] - 1) ** 2)) < 3e-3


def test_the_dark_energy_table_is_exact_for_a_cosmological_constant():
    traced = evaluate(CENTRE | COSMOLOGICAL_CONSTANT)
    for name, value in evaluate(CENTRE).items():
        np.testing.assert_allclose(traced[name], value, rtol=1e-10)


def test_gradients_match_finite_differences():
    def summary(params):
        return sum(jnp.mean(jnp.log1p(value)) for value in evaluate(params).values())

    point = CENTRE | {"w0": -0.9, "wa": -0.4}
    for name, slope in jax.grad(summary)(point).items():
        step = 1e-5 * abs(point[name])
        above, below = (summary(point | {name: point[name] + x}) for x in (step, -step))
        np.testing.assert_allclose(slope, (above - below) / (2 * step), rtol=1e-4, err_msg=name)


@given(st.fixed_dictionaries({n: st.floats(*v) for n, v in (PRIOR | DARK_ENERGY_DOMAIN).items()}))
def test_values_are_finite_inside_the_range_and_nan_outside(params):
    inside = params["w0"] + params["wa"] <= MOST_EARLY_W + 1e-12
    for value in evaluate(params).values():
        assert np.all(np.isfinite(value) if inside else np.isnan(value))


@pytest.mark.parametrize("change", [{"Omega_m": 0.09}, {"mnu": 0.61}, {"H0": 92.0}])
def test_the_table_never_extrapolates(change):
    assert np.isnan(evaluate(CENTRE | change)["halofit"]).all()


def test_cubic_lookup_is_exact_for_cubics_and_held_at_the_ends():
    cubic, x = np.polynomial.Polynomial([1, -2, 0.5, 0.1]), np.linspace(-2, 11, 40)
    looked_up = jax.jit(cubic_lookup)(cubic(np.arange(10.0))[None], x)
    np.testing.assert_allclose(looked_up[0], cubic(np.clip(x, 0, 9)), atol=1e-12)


def test_the_dark_energy_reference_point(des, references, delta_chi2):
    point = references["w0wa_0"]
    assert delta_chi2(des.predict(point["parameters"]) - point["vector"]) < 0.1
