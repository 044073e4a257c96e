"""The projection of tables against brute force and N5K, and the one-loop terms against FAST-PT."""

import importlib
from pathlib import Path

import jax
import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid
from scipy.special import spherical_jn

import sixpt
from sixpt.cosmology.linear import linear_theory
from sixpt.theory import one_loop

ELL = np.array([2, 5, 20, 60])
Z, K = np.linspace(0, 1.6, 321), np.geomspace(1e-5, 100, 400)
CHI, GROWTH = 6000 * (1 - (1 + Z) ** -0.5), 1 / (1 + Z)


def power_today(k):
    return 2e6 * k / (1 + (k / 0.025) ** 2) ** 1.5


def galaxies(mean, width):
    n = np.exp(-(((Z - mean) / width) ** 2) / 2)
    return n / np.trapezoid(n, CHI)


def lensing(n):
    behind = -cumulative_trapezoid([n[::-1], (n / np.maximum(CHI, 1))[::-1]], CHI[::-1], initial=0)
    return 5e-8 * CHI * (1 + Z) * (behind[0, ::-1] - CHI * behind[1, ::-1])


NEAR, FAR = galaxies(0.4, 0.06), galaxies(0.55, 0.08)
TABLES = {
    "z": Z,
    "kernels": {
        "near": {"density": 1.5 * NEAR, "velocity": 0.8 * NEAR, "convergence": 2 * lensing(NEAR)},
        "far": {"density": 2 * FAR, "velocity": 0.9 * FAR},
        "shapes": {"shear": lensing(galaxies(0.9, 0.15))},
        "kappa": {"convergence": lensing(galaxies(1.2, 0.08))},
    },
    "background": (Z, CHI),
    "power": (Z, K, np.outer(GROWTH**2, power_today(K))),
    "linear_power": np.outer(GROWTH**2, power_today(K)),
}


@pytest.fixture(scope="module")
def projector():
    return sixpt.Projector(ELL, **TABLES)


def brute_force(ell):
    """The double integral over spherical Bessel functions, for every pair of tracers."""
    k, chi = np.geomspace(2e-5, 0.8, 900), np.linspace(1, CHI[-1], 1500)
    x = np.outer(k, chi)
    j, casimir = spherical_jn(ell, x), ell * (ell + 1)
    radial = {
        "density": j,
        "velocity": 2 / x * spherical_jn(ell, x, derivative=True) + (1 - casimir / x**2) * j,
        "convergence": casimir * j / x**2,
        "shear": np.sqrt(casimir * (casimir - 2)) * j / x**2,
    }
    modes = {
        name: sum(
            np.trapezoid(radial[part] * np.interp(chi, CHI, GROWTH * kernel), chi)
            for part, kernel in parts.items()
        )
        for name, parts in TABLES["kernels"].items()
    }
    weight = 2 / np.pi * k**3 * power_today(k)
    return {
        (a, b): np.trapezoid(weight * modes[a] * modes[b], np.log(k)) for a in modes for b in modes
    }


@pytest.mark.parametrize("index", range(len(ELL)))
def test_every_pair_matches_the_brute_force_integral(projector, index):
    spectra, expected = projector(), brute_force(ELL[index])
    assert len(spectra) == 10
    for a, b in spectra:
        scale = np.sqrt(expected[a, a] * expected[b, b])
        error = abs(spectra[a, b][index] - expected[a, b]) / scale
        # The quadrupole of lensing feels even z < 0.005, where Limber's result stands.
        very_near = ELL[index] == 2 and {a, b} <= {"shapes", "kappa"}
        assert error < (0.025 if very_near else 3e-3), (a, b)


def test_a_projector_takes_new_tables_and_differentiates(projector):
    def spectrum(amplitude):
        kernels = {"shapes": {"shear": amplitude * TABLES["kernels"]["shapes"]["shear"]}}
        return projector(kernels)["shapes", "shapes"]

    value, slope = jax.jvp(spectrum, (2.0,), (1.0,))
    np.testing.assert_allclose([value, slope], 2 * [4 * projector()["shapes", "shapes"]])
    doubled = projector(power=2 * TABLES["power"][2], linear_power=2 * TABLES["linear_power"])
    np.testing.assert_allclose(doubled.array, 2 * projector().array, rtol=1e-8)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"z": Z[::-1]}, "must increase"),
        ({"kernels": {"a": {"densty": NEAR}}}, "density"),
        ({"kernels": {"a": {"density": NEAR[1:]}}}, "has shape"),
        ({"kernels": {"a": {"density": NEAR * np.nan}}}, "not finite"),
        ({"kernels": {"a": {"density": NEAR, "shear": NEAR}}}, "mixes shear"),
        ({"background": (Z[:100], CHI[:100])}, "Extend the table"),
        ({"power": (Z, K * 1e4, TABLES["linear_power"])}, "share one unit"),
        ({"power": (Z, K, np.log(TABLES["linear_power"]))}, "not its log"),
        ({"linear_power": None}, "needed beyond Limber"),
        ({"non_limber": False}, "velocity of near has no effect"),
        ({"pairs": [("near", "shape")]}, "shapes"),
    ],
)
def test_bad_tables_are_refused(change, message):
    with pytest.raises(sixpt.SixptError, match=message):
        sixpt.project(ELL, **TABLES | change)


def test_the_n5k_challenge(data_folder, monkeypatch):
    if not (data_folder / "n5k").is_dir():
        pytest.skip("needs the N5K files in the data folder")
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    challenge = importlib.import_module("n5k").Challenge(data_folder / "n5k")
    spectra = sixpt.project(challenge.ell, **challenge.tables())
    assert challenge.delta_chi2(np.asarray(spectra.array), 200) < 0.2


def test_the_one_loop_terms_match_fast_pt(demo):
    fastpt = pytest.importorskip("fastpt")
    today = jax.jit(
        lambda log_k: linear_theory()(demo.fiducial).linear_power_today().dimensionless(log_k)
    )
    ours = jax.jit(one_loop.OneLoop().__call__)(today(one_loop.LOG_K)[0])

    k = np.geomspace(1e-4, 1e3, 2800)
    power = 2 * np.pi**2 * np.array(today(np.log(k))[0]) / k**3
    theirs = fastpt.FASTPT(k, low_extrap=-6, high_extrap=4, n_pad=len(k))
    a_0e, c_0e, a_0e0e, a_0b0b = theirs.IA_ta(power, C_window=0.75)
    a_e2, b_e2, d_ee, d_bb = theirs.IA_mix(power, C_window=0.75)
    a_ee, a_bb = theirs.IA_tt(power, C_window=0.75)
    expected = [a_0e + c_0e, a_e2 + b_e2, a_0e0e, d_ee, a_ee, a_0b0b, d_bb, a_bb]

    k_out = np.exp(one_loop.LOG_K_OUT)
    wanted = (k_out >= 0.01) & (k_out <= 10)
    for name, found, term in zip(one_loop.TERMS, np.asarray(ours), expected, strict=True):
        term = np.interp(one_loop.LOG_K_OUT, np.log(k), term) * k_out**3 / (2 * np.pi**2)
        crossing = np.convolve(np.diff(np.sign(term), append=0) != 0, np.ones(11), "same") > 0
        error = np.abs(found / term - 1)[wanted & ~crossing].max()
        print(f"{name}: {error:.3%}")
        assert error < 5e-3, name
