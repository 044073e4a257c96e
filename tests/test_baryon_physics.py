"""Scenarios, SP(k), PCA, the Q1-Y_b relation and the baryon census, without the model."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.interpolate import RegularGridInterpolator

from sixpt import SixptError
from sixpt.baryons import pca, spk
from sixpt.baryons.relation import BaryonFractionPrior, Relation, fit_relation
from sixpt.baryons.scenario import Grid
from sixpt.tasks.baryons import baryon_fraction

SEEDS = st.integers(0, 2**16)


@given(SEEDS, st.integers(2, 6), st.integers(2, 9))
def test_grid_is_bilinear_inside_and_fixed_outside_however_it_is_padded(seed, times, scales):
    random = np.random.default_rng(seed)
    a, log_k = np.sort(random.uniform(0.2, 0.9, times)), np.sort(random.uniform(-1, 1, scales))
    grid = Grid(a, log_k, random.normal(size=(times, scales)))
    z, x = random.uniform(0, 6, 50), random.uniform(-3, 5, 50)
    inside = np.clip(1 / (1 + z), a[0], a[-1]), np.clip(x, log_k[0], log_k[-1])
    expected = RegularGridInterpolator((a, log_k), grid.values)(inside)
    np.testing.assert_allclose(grid.at(z, x), expected, atol=1e-9)
    np.testing.assert_allclose(grid.padded((8, 12)).at(z, x), expected, atol=1e-9)


@pytest.mark.filterwarnings("ignore:Scales with k_max")
@pytest.mark.parametrize("z", [0.125, 0.5, 2.0])
def test_spk_library_is_what_pyspk_gives_for_each_curve(z):
    import pyspk

    log_mass = np.linspace(12.3, 14.2, 400)
    curves = spk.fraction_curves(*spk.design(400, 0), log_mass, z)
    library = spk.spk_library(400, 0)
    for index in (150, 200, 250):
        k, expected = pyspk.sup_model(
            500, z, M_halo=10**log_mass, fb=curves[index], k_array=spk.WAVENUMBERS
        )
        np.testing.assert_allclose(library[index].ratio(k, z), expected, atol=1e-4)


def test_spk_library_is_seeded_and_has_the_stated_fractions():
    first, again, other = (spk.spk_library(20, seed) for seed in (0, 0, 1))
    assert np.array_equal(first[3].log10_ratio.values, again[3].log10_ratio.values)
    assert not np.allclose(first[3].log10_ratio.values, other[3].log10_ratio.values)
    log_mass = 13 + (np.arange(1000) + 0.5) / 1000
    means = spk.fraction_curves(*spk.design(20, 0), log_mass, 0.125).mean(axis=1)
    np.testing.assert_allclose(means, [s.baryon_fraction for s in first], rtol=1e-5)


@given(SEEDS)
def test_pcs_are_those_of_the_whitened_singular_value_decomposition(seed):
    random = np.random.default_rng(seed)
    scenarios = spk.spk_library(400, 0)
    changes = random.normal(size=(400, 8)) * 2.0 ** -np.arange(8)
    lower = np.tril(random.normal(size=(8, 8))) * 0.2 + 2 * np.eye(8)
    precision = np.linalg.inv(lower @ lower.T)
    u, s, vt = np.linalg.svd(np.linalg.solve(lower, changes.T), full_matrices=False)
    pcs = pca.principal_components(changes, precision, scenarios, 4)
    expected = (lower @ u * s).T[:4]
    signs = np.sign(np.sum(pcs * expected, axis=1))
    np.testing.assert_allclose(pcs * signs[:, None], expected, atol=1e-8)
    np.testing.assert_allclose(pca.amplitudes(changes, pcs, precision) * signs, vt[:4].T, atol=1e-9)


def test_amplitudes_of_pcs_that_are_not_orthogonal():
    pcs, change = np.array([[1.0, 0, 0], [1, 1, 0], [0, 0, 0]]), np.array([[5.0, 3, 7]])
    np.testing.assert_allclose(pca.amplitudes(change, pcs, np.eye(3)), [[5, 3, 0]])
    np.testing.assert_allclose(pca.amplitudes(change, pcs, np.eye(3), together=2), [[2, 3, 0]])


@given(st.floats(0.002, 0.05), st.floats(0.15, 2))
def test_fit_recovers_a_relation(q_b, q_p):
    y = np.linspace(0.2, 0.95, 30)
    found = fit_relation(q_p * (q_b / q_p) ** y - q_b, y)
    np.testing.assert_allclose(found, (q_b, q_p, 0), rtol=1e-3, atol=1e-5)


def test_fit_measures_the_scatter_and_skips_unknown_fractions():
    y = np.linspace(0.2, 0.9, 2000)
    noisy = y * 10 ** np.random.default_rng(0).normal(0, 0.029, len(y))
    noisy[::10] = np.nan
    q1 = Relation(0.0042, 0.36).amplitude(y)
    np.testing.assert_allclose(fit_relation(q1, noisy), (0.0042, 0.36, 0.029), rtol=0.05)
    with pytest.raises(SixptError, match="fall as Q1 rises"):
        fit_relation(q1, y[::-1])


def test_prior_is_gaussian_in_log10_of_the_fraction():
    prior = BaryonFractionPrior(Relation(0.0042, 0.36), -0.285, 0.082)
    q1 = 0.36 * (0.0042 / 0.36) ** 10 ** (-0.285 + 2 * 0.082) - 0.0042
    assert prior.log_density(q1) == pytest.approx(-2)
    assert prior.relation.bounds == pytest.approx((-0.0042, 0.3558))


def test_census_without_errors_is_the_integral_of_the_scaling_relations():
    coefficients = {"gas": (2.0, 1.3, 0.5), "stars": (0.7, 0.8, -1.0), "bcg": (-1.0, 0.4, 0.0)}
    entries = {
        part: {key: (x, 0) for key, x in zip(("alpha", "beta", "gamma"), values, strict=True)}
        for part, values in coefficients.items()
    }
    entries |= {"blue_fraction": (0.1, 0), "icl_fraction": (0.3, 0), "stellar_mass_error": 0}
    entries |= {"omega_m": (0.3, 0), "omega_b": (0.05, 0), "redshift": 1}
    expansion = np.sqrt((0.3 * 8 + 0.7) / (0.3 * 1.3**3 + 0.7))

    def normalised(log_mass):
        gas, stars, bcg = (
            1e12 * np.exp(alpha) * (10**log_mass / 1e14) ** beta * expansion**gamma
            for alpha, beta, gamma in coefficients.values()
        )
        return (1.1 * stars + gas + 0.3 * bcg) / 10**log_mass / (0.05 / 0.3)

    found = baryon_fraction(entries)
    assert found[:2] == pytest.approx((np.log10(quad(normalised, 13, 14)[0]), 0), abs=1e-9)


def test_census_agrees_with_the_paper():
    usual = baryon_fraction()
    assert usual.log_y_mean == pytest.approx(-0.285, abs=0.03)
    assert usual.log_y_sd == pytest.approx(0.076, rel=0.1)
    erosita = baryon_fraction("eROSITA")
    assert erosita[2:] == pytest.approx((0.0427, 0.0035), abs=4e-4)
    assert erosita.log_y_mean == pytest.approx(-0.285 - 0.048, abs=0.03)


def test_census_refuses_errors_that_make_masses_negative():
    with pytest.raises(SixptError, match="of the draws"):
        baryon_fraction({"omega_b": (0.04, 0.04)})
