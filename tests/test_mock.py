"""Mock catalogues, measured, against the model that they were drawn from."""

from pathlib import Path

import numpy as np
import pytest
from scipy.stats import chi2, combine_pvalues

import sixpt
from sixpt.survey.rows import CMB, Tracer

hp = pytest.importorskip("healpy")
pytest.importorskip("treecorr")
WINDOWS = Path("/usr/share/healpy/data")
MOCKS = 4  # the statistical checks pool them
SURVEY = """
survey:
  sources: {gaussians: [[1.0, 0.25]]}
  lenses: {gaussians: [[0.2, 0.05]]}
  angles: {min_arcmin: 110, max_arcmin: 280, bins: 2}
  cmb_map: {beam_fwhm_arcmin: 60, l_min: 8, l_max: 250}
  cmb_bands: {limits: [[8, 60], [61, 150]]}
data: {simulate: {}}
covariance:
  footprint: {area_deg2: 15000}
  shape_noise_per_component: [0.01]
  source_density_per_arcmin2: [0.001]
  lens_density_per_arcmin2: [0.001]
  cmb: {f_sky: 0.67, noise: {white_level: 5e-8}}
parameters:
  {Omega_m: 0.3, As_1e9: {fiducial: 2.1, flat: [1, 4]}, Omega_b: 0.048, H0: 69, n_s: 0.97,
   mnu: 0.06, bias_1: 2.0, m_1: 0.05}
"""


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    (path := tmp_path_factory.mktemp("mock") / "survey.yaml").write_text(SURVEY)
    return path


@pytest.fixture(scope="module")
def mocks(config):
    """The survey, its measurements for the first seeds, and an analysis of the first."""
    survey, results = sixpt.MockSurvey(config, nside=128, randoms=2), []
    for seed in range(MOCKS):
        survey.write(folder := config.parent / str(seed), seed)
        paths = folder / "measure.yaml", folder / "measured"
        results.append(sixpt.measure_catalogues(*paths, {"patches": 30}, progress=False))
    return survey, results, sixpt.load(config.parent / "0" / "fit.yaml")


def residuals(results, analysis):
    kept = results[0].rows.locate(analysis.rows, "mock")
    return np.array([each.values[kept] for each in results]) - np.array(analysis.predict())


@pytest.mark.parametrize("name", ["gamma_x", "w_xk"])
def test_mocks_pass_the_null_tests(mocks, name):
    tests = [test for result in mocks[1] for test in result.summary["null_tests"]]
    p_values = [test["p_value"] for test in tests if test["name"] == name]
    assert len(p_values) == MOCKS
    assert combine_pvalues(p_values, "fisher").pvalue > 0.01


def test_mocks_scatter_about_the_model_as_their_covariance_says(mocks):
    _, results, analysis = mocks
    left, size = residuals(results, analysis), analysis.uncertainty.delta_chi2
    assert 0.005 < chi2.sf(sum(map(size, left)), left.size) < 0.995
    assert chi2.sf(MOCKS * size(left.mean(axis=0)), len(analysis.rows)) > 0.01


def test_the_mean_of_the_mocks_has_each_probes_amplitude(mocks):
    _, results, analysis = mocks
    model, left = np.array(analysis.predict()), residuals(results, analysis).mean(axis=0)
    assert len(analysis.rows.probes) == 7
    for probe in analysis.rows.probes:
        own = analysis.rows.probe == probe
        weights = np.linalg.solve(analysis.covariance[np.ix_(own, own)] / MOCKS, model[own])
        signal_to_noise = np.sqrt(weights @ model[own])
        assert signal_to_noise > 5, probe  # so that a wrong sign would be 10 sigma off
        assert abs(weights @ left[own]) / signal_to_noise < 3, probe


def test_the_fields_have_the_model_s_spectra_with_one_shear_calibration(mocks):
    mock = mocks[0]
    survey, tracers = mock.analysis.survey, mock.analysis.rows.tracers
    for row, value in zip(survey.rows, mock.analysis.data, strict=True):
        window, (first, second) = survey.window(row), map(tracers.index, row.pair)
        assert window @ mock._spectra[: len(window), first, second] == pytest.approx(value, 1e-6)


def test_a_mock_is_not_overwritten(config, mocks):
    with pytest.raises(sixpt.SixptError, match="already exists"):
        mocks[0].write(config.parent / "0")


def test_lognormal_lenses_have_the_spectra_asked_for():
    from sixpt.measure.mock_sky import MockSky, pixel_window

    nside, lens, rng = 32, Tracer("lens", 1), np.random.default_rng(0)
    shape = 1 / (np.arange(64) + 5.0) * (np.arange(64) > 0)
    sky = MockSky(
        [lens, CMB], shape[:, None, None] * [[0.04, 0.01], [0.01, 0.005]], nside, np.ones(64)
    )
    ratios = []
    for _ in range(60):
        alms = sky.draw(rng)
        delta = hp.map2alm(sky.density(lens, alms[lens]) - 1, 63, iter=1)
        delta = hp.almxfl(delta, pixel_window(nside, 63))
        spectra = hp.alm2cl(delta) / 0.04, hp.alm2cl(delta, alms[CMB]) / 0.01
        ratios.append(np.mean(np.array(spectra)[:, 5:] / shape[5:], axis=1))
    np.testing.assert_allclose(np.mean(ratios, axis=0), 1, atol=0.03)


@pytest.mark.skipif(not WINDOWS.is_dir(), reason="needs the pixel windows of Debian's healpy-data")
def test_the_mocks_pixel_window_is_healpix_s():
    from sixpt.measure.convergence import read_pixel_window
    from sixpt.measure.mock_sky import pixel_window

    tabulated = read_pixel_window(WINDOWS / "pixel_window_n0256.fits", 767)[:768]
    np.testing.assert_allclose(pixel_window(256, 767)[:513], tabulated[:513], rtol=0.003)
    np.testing.assert_allclose(pixel_window(256, 767), tabulated, rtol=0.02)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"intrinsic_alignment": "tatt"}, "cannot be part of a mock"),
        ({"data.simulate.nonlinear": "hmcode2020"}, "cannot be part of a mock"),
        ({"data.simulate.noise_seed": 0}, "cannot be part of a mock"),
        ({"covariance.source_density_per_arcmin2": [30]}, "limited to"),
        ({"survey.cmb_bands.limits": [[8, 900]]}, "Raise nside"),
    ],
)
def test_what_a_mock_cannot_hold_is_refused(config, overrides, message):
    with pytest.raises(sixpt.SixptError, match=message):
        sixpt.MockSurvey(config, overrides)
