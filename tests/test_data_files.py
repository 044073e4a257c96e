"""What the readers make of SACC, two-point FITS and CosmoLike files. No model is evaluated."""

import gzip

import numpy as np
import pytest
import sacc
from hypothesis import given
from hypothesis import strategies as st
from made_files import (
    EDGES,
    Z,
    band_points,
    bump,
    extension,
    real_points,
    settings,
    windows,
    write_sacc,
    write_twopoint,
)

import sixpt
from sixpt import SixptError
from sixpt.formats.cosmolike import read_covariance
from sixpt.formats.datafile import Choices
from sixpt.formats.files import read_data_file, write_data_file
from sixpt.survey import binning
from sixpt.survey.rows import Row, Tracer

GALAXIES = {"src": bump(0.8), "lens": bump(0.4)}
TABLES = {"nz_source": [bump(0.6), bump(0.9)], "nz_lens": [bump(0.3)]}
SHEAR = ("nz_source", "nz_source")
BEAM = np.exp(-np.arange(500) / 1000)
XI = real_points("galaxy_shear_xi_plus", "src", "src")


def read(path, **choices):
    return read_data_file(path, Choices(**choices))


def xi_plus(**options):
    return extension("xip", ("G+R", "G+R"), SHEAR, [(1, 1), (2, 1)], **options)


@pytest.mark.parametrize(
    ("data_type", "tracers", "probe"),
    [
        ("galaxy_shear_cl_ee", ("src", "src"), "c_ss"),
        ("cl_ee", ("src", "src"), "c_ss"),
        ("cl_00", ("lens", "lens"), "c_gg"),
        ("cl_00", ("kappa", "lens"), "c_gk"),
        ("cl_00", ("kappa", "kappa"), "c_kk"),
        ("cl_0e", ("lens", "src"), "c_gs"),
        ("cl_e0", ("src", "kappa"), "c_sk"),
        ("galaxy_shearDensity_cl_e", ("lens", "src"), "c_gs"),
        ("cmbGalaxy_convergenceDensity_cl", ("kappa", "lens"), "c_gk"),
        ("xi_minus_re", ("src", "src"), "xi_minus"),
        ("xi_0e", ("kappa", "src"), "w_sk"),
        ("galaxy_shearDensity_xi_t", ("src", "lens"), "gamma_t"),
        ("cmbGalaxy_convergenceDensity_xi", ("lens", "kappa"), "w_gk"),
    ],
)
def test_sacc_types_become_probes(tmp_path, data_type, tracers, probe):
    points = (real_points if "xi" in data_type else band_points)(data_type, *tracers)
    survey = read(write_sacc(tmp_path / "a.fits", points, GALAXIES, {"kappa": BEAM})).survey
    assert survey.rows.probes == (probe,)
    assert all(n.mean == pytest.approx(0.8) for n in survey.sources)
    assert all(n.mean == pytest.approx(0.4, abs=1e-3) for n in survey.lenses)


def test_windows_keep_their_sum_and_carry_the_beam(tmp_path):
    window = windows()
    window.weight *= 7
    points = band_points("cl_00", "kappa", "kappa", window)
    data = read(write_sacc(tmp_path / "a.hdf5", points, {}, {"kappa": BEAM}))
    assert data.survey.rows[1] == Row("c_kk", 0, 0, 60, 149)
    expected = (window.weight[:, 1] * BEAM[:400] ** 2)[:150]
    np.testing.assert_allclose(data.survey.window(data.survey.rows[1]), expected)
    assert "sum to 7" in data.notes[0]
    with pytest.raises(SixptError, match="reach past its beam"):
        read(write_sacc(tmp_path / "b.fits", points, {}, {"kappa": BEAM[:100]}))


@pytest.mark.parametrize(
    ("tags", "mean"),
    [
        ({"window": sacc.TopHatWindow(100, 200)}, 150),
        ({"window": sacc.LogTopHatWindow(100, 200)}, 100 / np.log(2)),
        ({"window": sacc.Window([120.5, 150, 170], [0.5, 0.25, 0.25])}, 140.25),
        ({"ell_min": 100, "ell_max": 180}, 140),
        ({}, 141.4),
    ],
)
def test_each_kind_of_band_window(tmp_path, tags, mean):
    points = [("cl_ee", ("src", "src"), {"ell": 141.4, **tags})]
    survey = read(write_sacc(tmp_path / "a.fits", points, GALAXIES, covariance=np.eye(1))).survey
    window = survey.window(survey.rows[0])
    assert window.sum() == pytest.approx(1)
    assert window @ np.arange(len(window)) == pytest.approx(mean, rel=2e-4)


def test_rows_without_a_model_are_named_and_dropped_on_request(tmp_path):
    points = [
        *band_points("cl_bb", "src", "src"),
        *band_points("cl_ee", "src", "src"),
        *band_points("cl_0e", "y", "src"),
    ]
    path = write_sacc(
        tmp_path / "a.fits", points, GALAXIES, {"y": BEAM}, quantities={"y": "cmb_tSZ"}
    )
    with pytest.raises(SixptError, match=r"(?s)cl_bb \(3 rows\).*y \(3 rows\).*\[cl_bb, y\]"):
        read(path)
    with pytest.raises(SixptError, match="Did you mean 'cl_bb'"):
        read(path, drop=["cl_bbb"])
    data = read(path, drop=["cl_bb", "y"])
    np.testing.assert_allclose(data.values, [4e-6, 5e-6, 6e-6])
    np.testing.assert_allclose(np.sqrt(np.diag(data.covariance)), data.values)

    (tmp_path / "mask").write_text("1\n1\n1\n1\n0\n1\n1\n1\n1\n")  # of the whole file
    overrides = settings(path, drop=["cl_bb", "y"]) | {"cuts": {"mask": str(tmp_path / "mask")}}
    np.testing.assert_allclose(sixpt.load("demo", overrides).data, [4e-6, 6e-6])


def test_dropping_a_tracer_renumbers_no_bin(tmp_path):
    points = [p for name in ("s0", "s1") for p in real_points("xi_plus_re", name, name)]
    path = write_sacc(tmp_path / "a.fits", points, {"s0": bump(0.5), "s1": bump(1)})
    assert read(path, drop=["s0"]).survey.rows.tracers == (Tracer("source", 2),)


@pytest.mark.parametrize(
    "types",
    [
        [("cmbGalaxy_convergenceShear_cl_e", "kappa", "src"), ("cl_e0", "src", "kappa")],
        [("cl_0e", "kappa", "src"), ("cl_0e", "src", "kappa")],
        [("cl_ee", "src", "lens"), ("cl_ee", "lens", "src")],
    ],
)
def test_both_orders_of_a_pair_are_duplicates(tmp_path, types):
    points = [point for kind in types for point in band_points(*kind)]
    with pytest.raises(SixptError, match="duplicate rows"):
        read(write_sacc(tmp_path / "a.fits", points, GALAXIES, {"kappa": BEAM}))


@pytest.mark.parametrize(
    ("n", "message"),
    [
        (0 * Z, "holds no galaxies"),
        (np.where(Z[50] == Z, np.nan, bump(0.8)), "not a finite number at z = 0.5"),
        ((Z[::-1], bump(0.8)), "z must increase"),
    ],
)
def test_a_bad_distribution_names_its_bin(tmp_path, n, message):
    with pytest.raises(SixptError, match=f"a.fits, bin src: .*{message}"):
        read(write_sacc(tmp_path / "a.fits", XI, {"src": n}))


@given(st.floats(1, 30), st.floats(1.1, 2), st.sets(st.integers(2, 8)))
def test_edges_are_recovered_from_mean_angles(smallest, ratio, cut):
    edges = smallest * ratio ** np.arange(10)
    limits = np.delete(np.c_[edges[:-1], edges[1:]], list(cut), axis=0)
    means = np.array([Row("w", 1, 1, *pair).scale for pair in limits])
    if np.mean(np.diff(np.log(means)) < 1.5 * np.log(ratio)) < 0.7:
        return  # too few bins adjoin to tell their width
    labels = ["w"] * len(means)
    found = binning.angular_limits(*binning.logarithmic_bins(means, labels, labels), "mean")
    np.testing.assert_allclose(found, limits, rtol=1e-9)


def test_angles_without_edges_say_how_they_were_read(tmp_path):
    path = write_twopoint(tmp_path / "a.fits", [xi_plus(limits=False)], TABLES)
    centres = np.sqrt(EDGES[1:] * EDGES[:-1])
    as_means, as_centres = read(path), read(path, angles_are="centre")
    np.testing.assert_allclose(as_means.survey.rows.scale[:3], centres)
    np.testing.assert_allclose([row.lower for row in as_centres.survey.rows][:3], EDGES[:-1])
    assert "6 angles have no bin edges" in as_means.notes[0]
    assert "geometric centre" in as_centres.notes[0]
    point = read(path, angles_are="point").survey.rows[0]
    assert (point.lower, point.upper) == pytest.approx((centres[0], centres[0]), rel=2e-3)


def test_angles_of_an_unlikely_size_need_their_unit(tmp_path):
    path = write_sacc(tmp_path / "a.fits", real_points("xi_plus_re", "src", "src", 60), GALAXIES)
    with pytest.raises(SixptError, match=r"Set data\.angle_unit"):
        read(path)
    with pytest.raises(SixptError, match="are in arcmin, not deg"):
        read(write_twopoint(tmp_path / "b.fits", [xi_plus()], TABLES), angle_unit="deg")


def test_twopoint_rows_follow_the_covariance_blocks(tmp_path):
    extensions = [
        xi_plus(),
        extension("GammaT", ("G+R", "GPR"), ("NZ_SOURCE", "nz_lens"), [(2, 1)]),
        extension("cl", ("GPF", "GPF"), ("nz_lens",) * 2, [(1, 1)], None, edges=[50, 100, 200]),
    ]
    data = read(write_twopoint(tmp_path / "a.fits", extensions, TABLES, block_order=[2, 0, 1]))
    labels = [row[:3] for row in data.survey.rows]
    expected = [("c_gg", 1, 1), ("xi_plus", 1, 1), ("xi_plus", 1, 2), ("gamma_t", 1, 2)]
    assert list(dict.fromkeys(labels)) == expected
    np.testing.assert_allclose(np.sqrt(np.diag(data.covariance)), data.values)


def test_an_absent_redshift_table_is_never_guessed_in_a_run(tmp_path):
    tables = {"nz_source_a": TABLES["nz_source"], "nz_source_b": [bump(1)] * 3}
    path = write_twopoint(tmp_path / "a.fits", [xi_plus()], tables)
    with pytest.raises(SixptError, match=r"data\.redshift_tables"):
        read(path)
    assert read(path, decide=True).redshift_tables == {"nz_source": "NZ_SOURCE_A"}
    assert len(read(path, redshift_tables={"nz_source": "nz_source_b"}).survey.sources) == 3


def test_real_space_cmb_rows_need_the_maps_filter(tmp_path):
    crossed = extension("shear_kappa", ("G+R", "CKR"), ("nz_source", "cmb"), [(1, 1)])
    path = write_twopoint(tmp_path / "a.fits", [xi_plus(), crossed], TABLES)
    with pytest.raises(SixptError, match=r"survey\.cmb_map"):
        sixpt.load("demo", settings(path))
    described = {"survey": {"cmb_map": {"beam_fwhm_arcmin": 0, "l_min": 8, "l_max": 99}}}
    assert sixpt.load("demo", settings(path) | described).survey.cmb_filter.sum() == 92


@pytest.mark.parametrize("name", ["a.fits", "a.hdf5", "a.sacc.gz", "twopoint.fits"])
def test_a_truncated_file_is_refused_and_left_alone(tmp_path, name):
    source = write_twopoint(tmp_path / "twopoint.fits", [xi_plus()], TABLES)
    if name != source.name:
        write_data_file(read(source), tmp_path / name)
    whole = (tmp_path / name).read_bytes()
    for length in (0, 50, len(whole) // 3 + 1, len(whole) // 2 + 1, len(whole) - 100):
        (path := tmp_path / f"cut-{name}").write_bytes(whole[:length])
        with pytest.raises(SixptError, match=rf"cut-{name}: is (truncated|not SACC)"):
            read(path)
        assert path.read_bytes() == whole[:length]


def test_the_content_tells_the_format(tmp_path):
    stored = write_sacc(tmp_path / "a.hdf5", XI, GALAXIES).read_bytes()
    (tmp_path / "b.fits").write_bytes(gzip.compress(stored))
    assert read(tmp_path / "b.fits").format == "SACC in HDF5"


@pytest.fixture
def dataset(tmp_path):
    source = write_twopoint(tmp_path / "a.fits", [xi_plus()], TABLES)
    return write_data_file(read(source), tmp_path / "set.dataset")[-1]


@pytest.mark.parametrize("part", ["data", "mask", "cov"])
def test_a_truncated_part_of_a_dataset_is_refused(dataset, part):
    path = dataset.with_suffix(f".{part}.txt")
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:4]))
    with pytest.raises(SixptError, match=rf"set\.{part}\.txt: .*whole"):
        read(dataset)


def test_writing_replaces_nothing_unasked(dataset):
    data = read(dataset)
    dataset.unlink()
    before = {path: path.read_bytes() for path in dataset.parent.iterdir()}
    with pytest.raises(SixptError, match="already exists"):
        write_data_file(data, dataset)
    assert {path: path.read_bytes() for path in dataset.parent.iterdir()} == before


def test_cosmolike_text_refuses_rows_outside_its_layout(tmp_path):
    data = read(write_sacc(tmp_path / "a.fits", band_points("cl_ee", "src", "src"), GALAXIES))
    with pytest.raises(SixptError, match="no place for c_ss"):
        write_data_file(data, tmp_path / "a.dataset")
    assert [path.name for path in tmp_path.iterdir()] == ["a.fits"]


@pytest.mark.parametrize(
    "text",
    [
        "4 1\n1 9\n",
        "0 0 4\n1 0 1\n1 1 9\n",
        "1 1 8 1\n0 1 0.5 0.5\n1 0 0.5 0.5\n0 0 4 0\n",
        "0 0 7 7 7 7 7 7 3 1\n0 1 7 7 7 7 7 7 1 0\n1 1 7 7 7 7 7 7 4 5\n",
    ],
)
def test_each_form_of_covariance_text(tmp_path, text):
    (path := tmp_path / "c.txt").write_text(text)
    np.testing.assert_array_equal(read_covariance(path, 2), [[4, 1], [1, 9]])


def test_the_published_dataset_is_the_presets_survey(des, data_folder):
    path = data_folder / "des-y3-planck-pr4" / "Y3xPlanckPR4.dataset"
    data = read(path, drop=["cov_file"])
    np.testing.assert_array_equal(data.values[data.mask], des.data)
    for row, own in zip(data.survey.rows[data.mask], des.rows, strict=True):
        assert row == own or (row.probe == "c_kk" and abs(row.scale - own.scale) <= 1)
        assert data.survey.offset(row) == des.survey.offset(own)
        if row.probe in ("c_kk", "w_sk"):
            np.testing.assert_array_equal(data.survey.window(row), des.survey.window(own))
