"""The computed covariance against CCL, published matrices, brute force and analytic cases."""

import runpy
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from scipy.special import legendre_p_all

import sixpt
from sixpt.covariance.analytic import Analytic
from sixpt.covariance.gaussian import Noise, gaussian_covariance
from sixpt.covariance.point_mass import PRIOR_MASS
from sixpt.covariance.windows import Windows
from sixpt.survey.footprint import Footprint, Sky
from sixpt.survey.redshifts import RedshiftDistribution
from sixpt.survey.rows import CMB, Row, Rows, Tracer
from sixpt.survey.survey import ARCMIN, Band, Survey

TERMS = ["gaussian", "super_sample", "connected"]
SOURCE, LENS = Tracer("source", 1), Tracer("lens", 1)
NOISE = Noise({SOURCE: 3e-9, LENS: 5e-7}, np.full(3000, 2e-7))
PATCH, WIDE = Footprint.cap(0.1), Footprint.cap(0.6)
SKY = Sky(PATCH, WIDE, PATCH)
REAL = {"xi_plus": 1, "xi_minus": 1, "gamma_t": 1, "w": 1, "w_gk": 0, "w_sk": 0}  # second bin
HARMONIC = {"c_ss": (1, 1), "c_gs": (1, 1), "c_gg": (1, 1), "c_gk": (1, 0), "c_sk": (1, 0)}
HARMONIC["c_kk"] = (0, 0)
PARAMS = {
    "Omega_m": 0.3, "Omega_b": 0.05, "H0": 70.0, "As_1e9": 2.0, "n_s": 0.96, "mnu": 0.06,
    "w0": -1.0, "wa": 0.0, "A_IA": 0.0, "eta_IA": 0.0, "dz_source_1": 0.0, "m_1": 0.0,
    "dz_lens_1": 0.0, "stretch_lens_1": 1.0, "bias_1": 1.6, "magnification_1": 0.0,
}  # fmt: skip


def benchmark(name):
    return runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / f"covariance_{name}.py"))


def survey_of(rows, **more):
    sources, lenses = (RedshiftDistribution.gaussian(*n, "") for n in ((1.0, 0.1), (0.4, 0.03)))
    return Survey((sources,), (lenses,), Rows(rows), **more)


def power_laws(ell):
    """Toy spectra in which every pair of tracers has its own amplitude and slope."""
    size = {SOURCE: 3e-4 * ell**-0.5, LENS: 2e-2 * ell**-0.6, CMB: 1e-3 * ell**-0.3}
    return {(a, b): size[a] * size[b] * (1 if a == b else 0.4) for a in size for b in size}


def no_signal(ell):
    return {pair: 0 * values for pair, values in power_laws(ell).items()}


def gaussian(survey, spectra, sky=SKY):
    return gaussian_covariance(survey.rows, Windows(survey, 1.0), spectra, NOISE, sky)


def in_correlations(difference, covariance):
    scale = np.sqrt(np.diag(covariance))
    return np.abs(difference / np.outer(scale, scale)).max()


@pytest.fixture(scope="module")
def mixed():
    """Real-space rows of every probe, and C_kk bands."""
    edges = list(pairwise(np.geomspace(15, 200, 5)))
    rows = [Row(probe, 1, second, *edge) for probe, second in REAL.items() for edge in edges]
    rows += [Row("c_kk", 0, 0, 20, 99), Row("c_kk", 0, 0, 100, 400)]
    return Analytic(survey_of(rows, cmb_filter=np.exp(-((np.arange(2000) / 800) ** 2))), PARAMS)


def test_non_gaussian_terms_agree_with_ccl():
    pytest.importorskip("pyccl")
    script = benchmark("ccl")
    peer = script["Ccl"](k_step=0.08, samples=4, scale_factors=30)
    for term in ("super_sample", "connected"):
        blocks = script["ours"](term)
        assert len(blocks) == 10
        for block, theirs in zip(blocks, getattr(peer, term)(blocks), strict=True):
            np.testing.assert_allclose(blocks[block], theirs, rtol=0.05, err_msg=f"{term} {block}")


def test_error_bars_agree_with_the_reference(des, reference_covariance):
    terms, reference = sixpt.covariance_terms(des).terms, reference_covariance["covariance"]
    ours = terms["gaussian"] + terms["simulated"]
    np.testing.assert_allclose(np.diag(ours) ** 0.5, np.diag(reference) ** 0.5, rtol=0.05)
    assert in_correlations(ours - reference, reference) < 0.05


def test_signal_to_noise_is_the_papers(des):
    script = benchmark("des")
    assert script["table_1"](des) == pytest.approx(script["PAPER"], rel=0.05)
    alone = {name: ratio.alone for name, ratio in sixpt.signal_to_noise(des).items()}
    assert (alone["w_sk"], alone["w_gk"]) == pytest.approx((15.6, 16.6), rel=0.05)


def test_the_published_shear_matrix_needs_the_non_gaussian_terms(data_folder):
    eigenvalues = benchmark("des")["shear_eigenvalues"]
    with_all = eigenvalues(TERMS)
    assert 0.7 < with_all.min() < with_all.max() < 1.3
    assert eigenvalues(["gaussian"]).max() > 1.7


def test_own_point_mass_templates_point_along_the_published_ones(des):
    own = sixpt.load("des-y3-planck-pr4", {"covariance.point_mass": "survey"}).point_mass
    ours, theirs = (u.T @ np.linalg.solve(des.covariance, u) for u in (own, des.point_mass))
    cross = own.T @ np.linalg.solve(des.covariance, des.point_mass)
    assert np.all(np.diag(cross) / np.sqrt(np.diag(ours) * np.diag(theirs)) > 0.99)
    assert np.diag(ours).min() > 1e3  # the prior is wide


def test_point_mass_is_its_surface_density_over_the_critical_one(mixed):
    from astropy import constants, units
    from astropy.cosmology import FlatLambdaCDM

    universe, rows = FlatLambdaCDM(100, 0.3), mixed.survey.rows
    lens, source = (universe.comoving_distance(z) for z in (0.4, 1.0))
    critical = constants.c**2 / (4 * np.pi * constants.G) * source / (lens * (source - lens) * 1.4)
    lensed = rows.probe == "gamma_t"
    radius = lens * np.array([(row.lower * row.upper) ** 0.5 for row in rows[lensed]]) * ARCMIN
    step = np.log(200 / 15) / 4
    shear = PRIOR_MASS * units.Msun / (np.pi * radius**2 * critical) * step / np.sinh(step)
    (template,) = mixed.point_mass().T
    np.testing.assert_allclose(template[lensed], shear.decompose().value, rtol=0.03)
    assert not template[~lensed].any()


def test_band_powers_with_windows_follow_knox():
    ell = np.arange(1, 900)
    bands = {
        Row(probe, *bins, centre - 40, centre + 40): Band(
            np.r_[0, np.exp(-(((ell - centre) / (40 + 5 * index)) ** 2))]  # they overlap
        )
        for index, (probe, bins) in enumerate(HARMONIC.items())
        for centre in (120, 190, 600)
    }
    total = power_laws(ell)
    for tracer, level in {**NOISE.white, CMB: 2e-7}.items():
        total[tracer, tracer] = total[tracer, tracer] + level

    def knox(one, other):
        (a, b), (c, d) = one.pair, other.pair
        spectra = total[a, c] * total[b, d] + total[a, d] * total[b, c]
        f_sky = 0.6 if "c_kk" in (one.probe, other.probe) else 0.1
        weights = bands[one].weights[1:] * bands[other].weights[1:]
        return np.sum(weights * spectra / (2 * ell + 1)) / f_sky

    expected = np.array([[knox(one, other) for other in bands] for one in bands])
    ours = gaussian(survey_of(bands, bands=bands), power_laws)
    assert in_correlations(ours - expected, expected) < 1e-10


def test_a_mask_couples_bands_as_in_decoupled_pseudo_spectra():
    """For white noise, Cov = 2 N^2 (B M U)^-1 / modes exactly, with M the coupling matrix."""
    limits = list(pairwise(range(0, 601, 30)))
    x, weights = np.polynomial.legendre.leggauss(1200)
    legendre, ell = legendre_p_all(1200, x)[0], np.arange(600)
    mask = Footprint(0.05, Footprint.cap(0.05).power[:1201])
    member = np.array([(ell >= low) & (ell < high) for low, high in limits]) * (2 * ell + 1)
    kernels = member @ legendre[:600]
    coupled = 0.05 * (kernels * weights * (mask.power @ legendre)) @ kernels.T / 2
    expected = (2 * NOISE.white[LENS] ** 2 * np.linalg.inv(coupled))[1:-2, 1:-2]

    survey = survey_of(Row("c_gg", 1, 1, low, high - 1) for low, high in limits[1:-2])
    ours = gaussian(survey, no_signal, Sky(mask))
    knox = gaussian(survey, no_signal, Sky(replace(mask, is_shape_known=False)))
    assert in_correlations(ours - expected, expected) < 0.03
    assert in_correlations(knox - expected, expected) > 0.1


def test_the_whole_sky_couples_nothing():
    survey = survey_of(Row("c_gs", 1, 1, low, low + 49) for low in (2, 52, 102))
    whole = Footprint(1.0, np.ones(1))
    ours = gaussian(survey, power_laws, Sky(whole))
    knox = gaussian(survey, power_laws, Sky(Footprint.cap(1.0)))
    assert in_correlations(ours - knox, knox) < 1e-10


def test_clustering_is_the_sum_over_every_multipole():
    edges, count = np.array([10, 16, 40, 150]) * ARCMIN, 100_000
    p, ell = legendre_p_all(count + 1, np.cos(edges))[0], np.arange(1, count + 1)
    kernels = (np.diff(p[2:] - p[:-2]) / np.diff(np.cos(edges)) / (4 * np.pi)).T
    total = power_laws(ell)[LENS, LENS] + NOISE.white[LENS]
    expected = (kernels * 2 * total**2 / (2 * ell + 1)) @ kernels.T
    survey = survey_of(Row("w", 1, 1, *edge) for edge in pairwise(edges / ARCMIN))
    ours = gaussian(survey, power_laws, Sky(Footprint.cap(1.0)))
    assert in_correlations(ours - expected, expected) < 2e-3


def test_pure_noise_is_one_over_the_pairs_in_a_disc():
    rows = [Row(probe, 1, 1, 99, 101) for probe in ("xi_plus", "xi_minus", "gamma_t", "w")]
    area = 4 * np.pi * 0.002
    x = 100 * ARCMIN / (2 * (area / np.pi) ** 0.5)
    inside = 2 / np.pi * (np.arccos(x) - x * (1 - x**2) ** 0.5)  # the overlap of two discs
    pairs = area * inside * np.pi * (101**2 - 99**2) * ARCMIN**2
    shape, shot = NOISE.white[SOURCE], NOISE.white[LENS]
    expected = np.diag([4 * shape**2, 4 * shape**2, shape * shot, 2 * shot**2]) / pairs
    ours = gaussian(survey_of(rows), no_signal, Sky(Footprint.cap(0.002)))
    assert in_correlations(ours - expected, expected) < 2e-3


@pytest.mark.parametrize("term", TERMS)
def test_doubling_the_precision_changes_little(mixed, term):
    coarse, fine = (replace(mixed, precision=p).term(term, NOISE, SKY) for p in (1.0, 2.0))
    assert in_correlations(coarse - fine, mixed.covariance(TERMS, NOISE, SKY)) < 2e-3
    assert in_correlations(coarse - fine, np.abs(fine)) < 0.03


def test_rows_may_come_in_any_order_or_be_cut(mixed):
    whole = mixed.covariance(TERMS, NOISE, SKY)
    chosen = np.random.default_rng(0).permutation(len(whole))[:-5]
    part = replace(mixed, survey=mixed.survey.select(chosen)).covariance(TERMS, NOISE, SKY)
    assert in_correlations(part - whole[np.ix_(chosen, chosen)], part) < 1e-3


def test_probes_on_separate_skies_are_independent(mixed):
    survey = mixed.survey.select(~np.isin(mixed.survey.rows.probe, ["w_gk", "w_sk"]))
    analytic, bands = replace(mixed, survey=survey), survey.rows.probe == "c_kk"
    apart, half, nested = (
        analytic.covariance(TERMS, NOISE, Sky(PATCH, WIDE, both))[np.ix_(bands, ~bands)]
        for both in (None, Footprint.cap(0.05), PATCH)
    )
    assert nested.all() and not apart.any()
    np.testing.assert_allclose(half, nested / 2, rtol=1e-9)
