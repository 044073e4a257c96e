"""What a config may say of the covariance: matrices, footprints and noise. And the command."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import sixpt
from sixpt import SixptError
from sixpt.assembly.noise import build_sky
from sixpt.cli.app import app
from sixpt.covariance.analytic import Analytic
from sixpt.covariance.checks import check_positive_definite, symmetric
from sixpt.survey.footprint import FULL_SKY_DEG2, Footprint

# 20 rows, of which the last gamma_t, w and c_kk are cut.
CONFIG = """
survey:
  sources: {gaussians: [[0.8, 0.2]]}
  lenses: {gaussians: [[0.4, 0.07]]}
  angles: {min_arcmin: 20, max_arcmin: 160, bins: 4}
  cmb_bands: {limits: [[10, 49], [50, 99], [100, 199], [200, 399]]}
data: {simulate: {}}
cuts:
  scales:
    - {probe: gamma_t, unit: arcmin, max: 100}
    - {probe: w, unit: arcmin, max: 100}
    - {probe: c_kk, unit: ell, max: 200}
covariance:
  terms: [gaussian]
  footprint: {area_deg2: 3000}
  shape_noise_per_component: [0.26]
  source_density_per_arcmin2: [5]
  lens_density_per_arcmin2: [0.3]
  cmb: {f_sky: 0.6, noise: {white_level: 2e-7}}
parameters: {Omega_m: 0.3, Omega_b: 0.05, H0: 70, As_1e9: {fiducial: 2, flat: [1, 3]}, n_s: 0.96,
             mnu: 0.06, bias_1: 1.5}
"""
KEPT = np.delete(np.arange(20), [11, 15, 19])
BLOCK = np.ix_(KEPT, KEPT)


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    (path := tmp_path_factory.mktemp("covariance") / "small.yaml").write_text(CONFIG)
    return path


@pytest.fixture(scope="module")
def small(config):
    return sixpt.load(config)


@pytest.fixture(scope="module")
def uncut(small):
    return sixpt.covariance_terms(small, all_rows=True)


@pytest.fixture(scope="module")
def healpy():
    return pytest.importorskip("healpy")


def supplied(config, path, **more):
    return sixpt.load(config, {"covariance": {"file": str(path), **more}})


def entries(matrix):
    """CosmoLike's list of one triangle, without its zeros."""
    i, j = np.nonzero(np.triu(matrix))
    return np.c_[i, j, matrix[i, j]]


def sky_of(config, overrides):
    analysis = sixpt.load(config, overrides)
    return build_sky(analysis.config.covariance, analysis.rows)


def write_cap(healpy, path, f_sky, axis=2, **options):
    nested = options.get("nest", False)
    height = healpy.pix2vec(64, np.arange(12 * 64**2), nest=nested)[axis]
    healpy.write_map(path, np.where(height > 1 - 2 * f_sky, 1.0, healpy.UNSEEN), **options)
    return str(path)


@given(seed=st.integers(0, 2**32 - 1), decades=st.floats(0, 40))
def test_a_valid_matrix_passes_in_any_units_and_a_singular_one_never(uncut, seed, decades):
    rng = np.random.default_rng(seed)
    factor = rng.standard_normal((20, 30)) * 10 ** rng.uniform(-decades / 2, 0, (20, 1))
    matrix = factor @ factor.T
    check_positive_definite(symmetric(matrix.copy(), uncut.rows, ""), uncut.rows, "")
    factor[9] = 3 * factor[8]
    with pytest.raises(SixptError, match=r"not positive definite.*block gamma_t \(lens_1, source"):
        check_positive_definite(factor @ factor.T, uncut.rows, "")


def test_a_matrix_spanning_twenty_decades_gives_the_right_chi2(config, tmp_path):
    sigma, correlation = np.geomspace(1e-2, 1e-12, 20), 0.5 + 0.5 * np.eye(20)
    np.save(tmp_path / "wide.npy", correlation * np.outer(sigma, sigma))
    chi2 = supplied(config, tmp_path / "wide.npy").uncertainty.delta_chi2(sigma[KEPT])
    assert chi2 == pytest.approx(17 / (0.5 + 0.5 * 17), rel=1e-10)


@pytest.mark.parametrize(
    ("i", "j", "value", "both", "message"),
    [
        (0, 13, 0.5, False, r"not symmetric in the block xi_plus .* x w \(lens_1, lens_1\)"),
        (4, 5, np.nan, True, r"not finite in the block xi_minus"),
        (13, 13, -1.0, True, r"variance of w \(lens_1, lens_1\)"),
        (16, 17, 1.2, True, r"not positive definite after the cuts, in the block c_kk"),
        (1, 9, 1.2, True, r"not positive definite after the cuts, in the block xi_plus x gamma_t"),
    ],
)
def test_a_bad_matrix_is_refused_by_block(config, tmp_path, i, j, value, both, message):
    matrix = np.eye(20)
    matrix[i, j], matrix[j, i] = value, value if both else 0
    np.save(tmp_path / "bad.npy", matrix)
    with pytest.raises(SixptError, match=f"bad.npy.*{message}"):
        _ = supplied(config, tmp_path / "bad.npy").covariance


def test_faults_in_cut_rows_do_not_matter(config, tmp_path):
    matrix = np.eye(20)
    matrix[11, 0], matrix[15, 15], matrix[19, 19] = 7, np.nan, -1
    np.save(tmp_path / "cut.npy", matrix)
    np.testing.assert_array_equal(supplied(config, tmp_path / "cut.npy").covariance, np.eye(17))


@pytest.mark.parametrize(("name", "save"), [("c.npy", np.save), ("c.txt", np.savetxt)])
def test_the_wrong_size_is_refused(config, tmp_path, name, save):
    save(tmp_path / name, 0.5 * np.eye(17))
    with pytest.raises(SixptError, match=f"{name}.*17.*20 x 20"):
        _ = supplied(config, tmp_path / name).covariance


@pytest.mark.parametrize("name", ["c.npy", "c.npz"])
def test_a_truncated_file_is_refused(config, uncut, tmp_path, name):
    np.save(tmp_path / "c.npy", uncut.matrix)
    uncut.save(tmp_path / "c.npz")
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:1000])
    with pytest.raises(SixptError, match=f"{name}: truncated"):
        _ = supplied(config, tmp_path / name).covariance


def test_a_whole_matrix_is_read_from_every_format(config, uncut, tmp_path):
    np.save(tmp_path / "array.npy", uncut.matrix)
    np.savetxt(tmp_path / "square.csv", uncut.matrix, delimiter=",", newline="\r\n", header="C")
    np.savetxt(tmp_path / "entries.txt", entries(uncut.matrix))
    kept = np.isin(range(20), KEPT)
    np.savetxt(tmp_path / "kept.txt", entries(uncut.matrix * np.outer(kept, kept)))
    uncut.select(uncut.rows[::-1]).save(tmp_path / "reversed.npz")
    for path in tmp_path.iterdir():
        analysis = supplied(config, path)
        np.testing.assert_array_equal(analysis.covariance, uncut.matrix[BLOCK])
        assert analysis.point_mass.shape == (17, path.suffix == ".npz")  # only labels bring U


def test_a_data_file_lends_its_matrix_by_label(config, small, tmp_path):
    sixpt.convert(small, tmp_path / "data.sacc")
    lent = supplied(config, tmp_path / "data.sacc").covariance
    np.testing.assert_allclose(lent[-3:], small.covariance[-3:], rtol=1e-9)


def test_the_hartlap_factor_counts_the_kept_rows(config, uncut, tmp_path):
    np.save(path := tmp_path / "sample.npy", uncut.matrix)
    analysis = supplied(config, path, simulations=101)
    np.testing.assert_allclose(analysis.covariance, uncut.matrix[BLOCK] * 100 / (101 - 17 - 2))
    everything = sixpt.covariance_terms(analysis, all_rows=True)
    np.testing.assert_array_equal(everything.matrix[BLOCK], analysis.covariance)
    with pytest.raises(SixptError, match="19 simulations cannot give the inverse"):
        _ = supplied(config, path, simulations=19).covariance


def test_a_simulated_block_replaces_only_its_own(config, small, tmp_path):
    np.savetxt(path := tmp_path / "kk.txt", 2 * np.diag(np.full(4, small.covariance[-3, -3])))
    block = {"probe": "c_kk", "file": str(path), "simulations": 11}
    analysis = sixpt.load(config, {"covariance.simulated_blocks": [block]})
    expected = small.covariance.copy()
    expected[-3:, -3:] = 2 * expected[-3, -3] * np.eye(3) * 10 / (11 - 3 - 2)
    np.testing.assert_allclose(analysis.covariance, expected)
    np.testing.assert_allclose(sixpt.covariance_terms(analysis).matrix, expected)
    with pytest.raises(SixptError, match=r"simulated_blocks.0 \(c_kk\).*4 x 4"):
        np.savetxt(path, 0.5 * np.eye(5))
        _ = sixpt.load(config, {"covariance.simulated_blocks": [block]}).covariance


def test_extra_matrices_are_added_and_may_cover_one_probe(config, small, tmp_path):
    extra = np.zeros((20, 20))
    extra[12:16, 12:16] = 1e-6
    np.savetxt(text := tmp_path / "w.txt", entries(extra))
    np.save(array := tmp_path / "w.npy", extra)
    analysis = sixpt.load(config, {"covariance.extra": [str(text), str(array)]})
    np.testing.assert_allclose(analysis.covariance, small.covariance + 2 * extra[BLOCK])
    np.testing.assert_allclose(sixpt.covariance_terms(analysis).terms["extra"], 2 * extra[BLOCK])
    np.savetxt(text, entries(extra)[:5])
    with pytest.raises(SixptError, match="row 14 covariances but no variance"):
        _ = sixpt.load(config, {"covariance.extra": str(text)}).covariance


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"covariance.file": __file__}, "shape_noise_per_component.* would be ignored"),
        ({"covariance.simulations": 500}, "this one is computed"),
        ({"covariance.terms": ["connected"]}, "must include gaussian"),
        ({"covariance.shape_noise": [0.3]}, "shape_noise_per_component"),
        ({"covariance.lens_density_per_arcmin2": [1, 2]}, "needs 1 values"),
        ({"covariance.footprint": None}, "footprint: is missing"),
        ({"covariance.footprint.f_sky": 0.1}, "area_deg2"),
        ({"covariance.footprint.area_deg2": 1}, "almost no pairs"),
        ({"covariance.cmb": None}, "cmb: is missing"),
        ({"covariance.cmb.overlap_deg2": 4000}, "exceeds the smaller footprint"),
        ({"covariance.at": {"Omega_M": 0.3}}, "Did you mean 'Omega_m'"),
        ({"covariance.point_mass": "yes"}, "not survey, none or an existing file"),
    ],
)
def test_bad_settings_are_named(config, overrides, message):
    with pytest.raises(SixptError, match=message):
        _ = sixpt.load(config, overrides).covariance


def test_the_cache_follows_the_inputs(config, small, monkeypatch):
    before = small.covariance
    noisier = sixpt.load(config, {"covariance.shape_noise_per_component": [0.3]}).covariance
    assert np.all(np.diag(noisier)[:11] > np.diag(before)[:11])
    np.testing.assert_array_equal(noisier[11:, 11:], before[11:, 11:])
    monkeypatch.delattr(Analytic, "term")
    np.testing.assert_array_equal(sixpt.load(config).covariance, before)


def test_cmb_noise_files(config, small, tmp_path):
    def covariance(ell, level):
        np.savetxt(path := tmp_path / "noise.txt", np.c_[ell, np.full(len(ell), level)])
        return sixpt.load(config, {"covariance.cmb.noise": {"file": str(path)}}).covariance

    np.testing.assert_allclose(covariance([8, 50, 500], 2e-7), small.covariance)
    for ell, level, message in [
        ([2, 150], 2e-7, "stops at L = 150"),
        ([30, 500], 2e-7, "missing, negative or not finite at L = 10"),
        ([500, 2], 2e-7, "ascending"),
        ([2, 500], 1e-15, "lensing potential"),
    ]:
        with pytest.raises(SixptError, match=message):
            covariance(ell, level)


@pytest.mark.parametrize("options", [{}, {"nest": True}])
def test_a_mask_its_spectrum_and_its_area_agree(config, healpy, tmp_path, options):
    mask, cap = write_cap(healpy, tmp_path / "cap.fits", 0.2, axis=0, **options), Footprint.cap(0.2)
    spectrum = 37 * healpy.anafast((healpy.read_map(mask) > 0) * 1.0)  # in any normalisation
    np.savetxt(text := tmp_path / "cap.txt", np.c_[np.arange(len(spectrum)), spectrum])
    for section in ({"mask": mask}, {"spectrum": str(text)}, {"f_sky": 0.2}):
        found = sky_of(config, {"covariance.footprint": section}).galaxies
        assert found.f_sky == pytest.approx(0.2, rel=0.01)
        assert found.pair_fraction(600, 900) == pytest.approx(cap.pair_fraction(600, 900), rel=0.01)
        assert found.is_shape_known == ("f_sky" not in section)
    with pytest.raises(SixptError, match="is the spectrum of about 8"):
        sky_of(config, {"covariance.footprint.spectrum": str(text)})


def test_two_masks_give_their_overlap(config, healpy, tmp_path):
    def sky(name, **options):
        cmb = {"mask": write_cap(healpy, tmp_path / name, 0.5, 0, **options)}
        overrides = {"covariance.footprint": {"mask": galaxies}}
        return sky_of(config, overrides | {"covariance.cmb": cmb | {"noise": {"white_level": 1}}})

    galaxies = write_cap(healpy, tmp_path / "galaxies.fits", 0.1, coord="C")
    assert sky("half.fits").both.f_sky * FULL_SKY_DEG2 == pytest.approx(4125 / 2, rel=0.02)
    with pytest.raises(SixptError, match="Rotate one of them"):
        sky("galactic.fits", coord="G")


def test_bad_masks_are_refused(config, healpy, tmp_path):
    healpy.write_map(tmp_path / "counts.fits", np.arange(192.0))
    healpy.write_map(tmp_path / "empty.fits", np.zeros(192))
    write_cap(healpy, short := tmp_path / "short.fits", 0.1)
    short.write_bytes(short.read_bytes()[:20_000])
    for name, message in [("counts", "to 191"), ("empty", "from 0 to 0"), ("short", "truncated")]:
        with pytest.raises(SixptError, match=f"{name}.fits.*{message}"):
            sky_of(config, {"covariance.footprint": {"mask": str(tmp_path / f"{name}.fits")}})


def test_signal_to_noise_by_both_definitions(small):
    total, data = small.covariance + small.point_mass @ small.point_mass.T, small.data
    chosen, ratios = small.rows.probe == "gamma_t", sixpt.signal_to_noise(small)
    part, block = data[chosen], np.ix_(chosen, chosen)
    alone, jointly = np.linalg.inv(total[block]), np.linalg.inv(total)[block]
    expected = 3, (part @ alone @ part) ** 0.5, (part @ jointly @ part) ** 0.5
    assert ratios["gamma_t"] == pytest.approx(expected, rel=1e-5)
    assert ratios["all"].alone == pytest.approx(ratios["all"].jointly, rel=1e-6)
    with pytest.raises(SixptError, match="17 truth values"):
        sixpt.signal_to_noise(small, {"indices": np.arange(3)})


def test_the_command_writes_what_a_config_can_read(config, tmp_path):
    arguments = ["covariance", str(config), "--set", "covariance.terms=null", "--all-rows"]
    arguments += ["--out", str(tmp_path)]
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == 0, result.output
    stored = sixpt.Covariance.load(path := tmp_path / "covariance.npz")
    assert list(stored.terms) == ["gaussian", "super_sample", "connected"]
    np.testing.assert_allclose(sum(stored.terms.values()), stored.matrix)
    for name in ("correlation.png", "shares.png"):
        assert (tmp_path / name).read_bytes().startswith(b"\x89PNG")

    analysis = supplied(config, path)
    np.testing.assert_array_equal(analysis.covariance, stored.matrix[BLOCK])
    ratio = sixpt.signal_to_noise(analysis)["w"]
    assert f"w 3 {ratio.alone:.2f} {ratio.jointly:.2f}" in " ".join(result.output.split())
    assert "already exists" in str(CliRunner().invoke(app, arguments).exception)
