"""The estimators against sums over every pair, and the handling of users' catalogues."""

import json
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kstest
from small_catalogues import ANGLES, EDGES, EXACT, Pairs, positions, save, save_config, select
from typer.testing import CliRunner

import sixpt
from sixpt.cli.app import app
from sixpt.formats.files import read_data_file
from sixpt.measure import tables
from sixpt.measure.nulls import zero_sum_p_value
from sixpt.survey.rows import Tracer
from sixpt.survey.survey import cmb_filter

hp = pytest.importorskip("healpy")
pytest.importorskip("treecorr")
NSIDE, L_MAX = 64, 100
SHEAR_ONLY = {"probes": ["xi_plus", "xi_minus"], "patches": 4}


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("catalogues"), np.random.default_rng(1)
    sources = positions(rng, 700) | {"zbin": rng.integers(-1, 2, 700)}
    sources |= {name: rng.normal(0.05, 0.3, 700) for name in ("e1", "e2")}
    sources |= {name: rng.normal(0.7, 0.2, 700) for name in ("R11", "R22")}
    sources["weight"][:5] = 0
    lenses, randoms = (positions(rng, n) | {"zbin": rng.integers(1, 3, n)} for n in (400, 900))
    alm = rng.standard_normal(2 * hp.Alm.getsize(L_MAX)).view(complex) * 1e-3
    alm[: L_MAX + 1] = alm[: L_MAX + 1].real
    hp.write_alm(folder / "alm.fits", alm)
    pixels = SkyCoord(
        *hp.pix2ang(NSIDE, np.arange(12 * NSIDE**2), lonlat=True), unit="deg", frame="galactic"
    ).fk5
    mask = (pixels.dec.deg < -57) * rng.uniform(0.5, 1, len(pixels)).astype(np.float32)
    hp.write_map(folder / "cmb_mask.fits", mask, coord="G")
    np.savetxt(folder / "window.txt", np.c_[np.arange(201), window := np.linspace(1, 0.8, 201)])
    np.savetxt(folder / "bands.txt", [2e-7, 1e-7])
    np.savetxt(folder / "band_covariance.txt", [[4e-16, 1e-17], [1e-17, 1e-16]])
    binned = {"weight": "weight", "bin": "zbin"}
    redshifts = {"gaussians": [[0.4, 0.1], [0.8, 0.1]]}
    config = {
        "angles": ANGLES,
        "footprint": {"area_deg2": 100},
        "sources": {
            "file": save(folder / "sources.fits", sources),
            "columns": binned | {"response": ["R11", "R22"]},
            "bins": [0, 1],
            "flip": "e2",
            "selection_response": [0.01, 0.02],
            "redshifts": redshifts,
        },
        "lenses": {
            "file": save(folder / "lenses.fits", lenses),
            "columns": binned,
            "bins": [1, 2],
            "redshifts": redshifts,
        },
        "randoms": {"file": save(folder / "randoms.fits", randoms), "columns": binned},
        "cmb": {
            "alm": "alm.fits",
            "mask": "cmb_mask.fits",
            "frame": "galactic",
            "beam_fwhm_arcmin": 60,
            "l_min": 8,
            "l_max": 90,
            "nside": NSIDE,
            "pixel_window": "window.txt",
            "noise": {"white_level": 1e-6},
            "bands": {
                "limits": [[8, 40], [41, 90]],
                "values": "bands.txt",
                "covariance": "band_covariance.txt",
                "simulations": 100,
            },
        },
        "cross_clustering": True,
        "patches": 12,
        **EXACT,
    }
    kappa = hp.alm2map(hp.almxfl(alm, np.pad(cmb_filter(60, 8, 90, window), (0, 10))), NSIDE)
    cmb = {"ra": pixels.ra.deg, "dec": pixels.dec.deg, "weight": mask, "kappa": kappa}
    return SimpleNamespace(
        folder=folder,
        config=save_config(folder / "measure.yaml", config),
        alm=alm,
        window=window,
        tables={"source": sources, "lens": lenses, "random": randoms},
        cmb=select(cmb, mask > 0),
    )


def measure(survey, out, **overrides):
    dotted = {key.replace("__", "."): value for key, value in overrides.items()}
    return sixpt.measure_catalogues(survey.config, out, dotted, overwrite=True, progress=False)


@pytest.fixture(scope="module")
def measured(survey):
    return measure(survey, survey.folder / "exact", jackknife=True)


def in_bin(survey, kind, number):
    table = survey.tables[kind]
    own = select(table, (table["zbin"] == number - (kind == "source")) & (table["weight"] > 0))
    if kind == "source":
        shape = own["e1"] - 1j * own["e2"]
        response = np.average(own["R11"] + own["R22"], weights=own["weight"]) / 2 + 0.01 * number
        own["shear"] = (shape - np.average(shape, weights=own["weight"])) / response
    return own


def brute_force(survey, probe, first, second):
    """Complex where there is a cross component."""
    one = in_bin(survey, *first)
    other = survey.cmb if second.kind == "cmb" else in_bin(survey, *second)
    pairs = Pairs(one, other)
    if probe.startswith("xi"):
        return pairs.xi(one["shear"], other["shear"])[probe == "xi_minus"]
    if probe == "w_sk":
        return pairs.mean(pairs.first(one["shear"]) * other["kappa"])
    randoms = in_bin(survey, "random", first.bin)
    if probe == "w":
        others = randoms if first == second else in_bin(survey, "random", second.bin)
        other = one if first == second else other

        def share(a, b):
            own = Pairs(a, b)
            return own.sum() / (own.weight.sum() - (a is b) * np.sum(a["weight"] ** 2))

        dd, dr, rd, rr = (share(a, b) for a in (one, randoms) for b in (other, others))
        return (dd - dr - rd + rr) / rr
    data, random = (
        own.mean(own.second(other["shear"]) if probe == "gamma_t" else other["kappa"])
        for own in (pairs, Pairs(randoms, other))
    )
    return data - random


@pytest.mark.parametrize("probe", ["xi_plus", "xi_minus", "gamma_t", "w", "w_gk", "w_sk"])
def test_each_estimator_is_the_sum_over_pairs(survey, measured, probe):
    segments = {pair: own for (name, pair), own in measured.rows.segments.items() if name == probe}
    assert len(segments) >= 2
    nulls = {test["bins"]: test["values"] for test in measured.summary["null_tests"]}
    for pair, members in segments.items():
        expected = brute_force(survey, probe, *pair)
        tolerance = 1e-5 * np.abs(expected).max()  # TreeCorr's trees are in single precision
        np.testing.assert_allclose(measured.values[members], expected.real, atol=tolerance, rtol=0)
        if probe in ("gamma_t", "w_sk"):
            cross = nulls[f"{pair[0]} x {pair[1]}"]
            np.testing.assert_allclose(cross, expected.imag, atol=tolerance, rtol=0)


def test_the_file_records_noise_pairs_filter_and_bands(survey, measured):
    data, own = read_data_file(measured.file), in_bin(survey, "source", 2)
    np.testing.assert_array_equal(data.values, measured.values)
    assert data.survey.rows == measured.rows
    assert data.survey.sources[1].mean == pytest.approx(0.8)
    np.testing.assert_allclose(data.survey.cmb_filter, cmb_filter(60, 8, 90, survey.window))
    np.testing.assert_array_equal(data.values[-2:], [2e-7, 1e-7])
    squares = own["weight"] ** 2
    density, noise, _ = data.conditions.samples[Tracer("source", 2)]
    assert density == pytest.approx(own["weight"].sum() ** 2 / squares.sum() / 100 / 3600)
    assert noise**2 == pytest.approx(np.average(np.abs(own["shear"]) ** 2, weights=squares) / 2)
    rows = [row for row in data.survey.rows if row[:3] == ("xi_plus", 2, 2)]
    counts = [np.sum(Pairs(own, own).bin == index) / 2 for index in range(3)]
    assert [data.conditions.pairs[row].count for row in rows] == counts
    zbin, weight = (survey.tables["source"][key] for key in ("zbin", "weight"))
    dropped = {"another bin": np.sum(zbin < 0), "zero weight": np.sum(weight[zbin >= 0] == 0)}
    assert measured.summary["catalogues"]["sources"]["dropped"] == dropped


def test_the_jackknife_gives_the_shape_noise(survey, tmp_path):
    result = measure(survey, tmp_path, probes=["xi_plus", "xi_minus"], patches=40, jackknife=True)
    expected = []
    for _, pair in result.rows.segments:
        one, other = (in_bin(survey, *tracer) for tracer in pair)
        pairs = Pairs(one, other)
        level = np.var(one["shear"]) * np.var(other["shear"]) / 2 * (1 + (pair[0] == pair[1]))
        expected += list(level * pairs.sum(pairs.weight) / pairs.sum() ** 2)
    assert np.mean(np.diag(result.covariance) / expected) == pytest.approx(1, abs=0.15)


def test_an_analysis_takes_the_jackknife_and_the_published_block(measured):
    overrides = {"survey": None, "covariance": None, "cuts": None, "baryons": None, "blind": False}
    overrides |= {"data": {"file": str(measured.file)}}
    overrides |= {f"parameters.{name}_3": None for name in ("dz_source", "m", "dz_lens", "bias")}
    overrides |= {"parameters.magnification_3": None}
    analysis = sixpt.load("demo", overrides | {"probes": ["w_sk", "c_kk"]})
    kept = measured.rows.probe == "w_sk"
    jackknife = measured.covariance[np.ix_(kept, kept)] * 11 / (12 - 6 - 2)
    np.testing.assert_allclose(analysis.covariance[:6, :6], jackknife)
    np.testing.assert_allclose(np.diag(analysis.covariance)[6:] * 96 / 99, [4e-16, 1e-16])
    with pytest.raises(sixpt.SixptError, match="jackknife of 12 patches"):
        _ = sixpt.load("demo", overrides).covariance


def test_a_map_gives_what_its_alm_give(survey, tmp_path):
    hp.write_map(tmp_path / "map.fits", hp.alm2map(hp.almxfl(survey.alm, survey.window), NSIDE))
    hp.write_map(tmp_path / "all.fits", np.ones(12 * 16**2))
    common = {"probes": ["w_sk"], "patches": 1, "cmb__mask": str(tmp_path / "all.fits")}
    from_alm = measure(survey, tmp_path, **common).values
    from_map = measure(survey, tmp_path, cmb__alm=None, cmb__map=tmp_path / "map.fits", **common)
    np.testing.assert_allclose(from_map.values, from_alm, atol=1e-3 * np.abs(from_alm).max())


def test_a_map_finer_than_the_mask_may_be_blank_where_it_was_masked(tmp_path):
    from sixpt.measure.convergence import Convergence

    rng = np.random.default_rng(0)
    kappa, seen = rng.normal(size=12 * 32**2), rng.random(12 * 32**2) > 0.1
    field = Convergence(False, hp.ud_grade(seen.astype(float), 16), False, np.ones(20), 16)

    def read(values):
        hp.write_map(tmp_path / "map.fits", values, dtype=float, overwrite=True)
        return field.read(tmp_path / "map.fits")

    np.testing.assert_array_equal(read(np.where(seen, kappa, hp.UNSEEN)), read(kappa * seen))
    with pytest.raises(sixpt.SixptError, match="unmasked pixels are NaN"):
        read(np.where(seen, np.nan, kappa))


def test_the_mc_norm_undoes_a_known_response(survey, tmp_path):
    rng, files = np.random.default_rng(2), {"inputs": [], "reconstructions": []}
    for index in range(3):
        alm = rng.standard_normal(2 * len(survey.alm)).view(complex)
        noisy = 0.8 * alm + 0.01 * rng.standard_normal(2 * len(alm)).view(complex)
        for name, own in zip(files, (alm, noisy), strict=True):
            hp.write_alm(path := tmp_path / f"{name}{index}.fits", own)
            files[name].append(str(path))
    dec = hp.pix2ang(32, np.arange(12 * 32**2), lonlat=True)[1]
    hp.write_map(tmp_path / "south.fits", 1.0 * (dec < -45))
    common = {"probes": ["w_sk"], "patches": 1, "footprint": {"mask": str(tmp_path / "south.fits")}}
    plain = measure(survey, tmp_path, **common)
    result = measure(survey, tmp_path, cmb__mc_norm=files | {"apply": True, "bands": 2}, **common)
    np.testing.assert_allclose(result.summary["mc_norm"]["factor"], 1.25, rtol=0.01)
    np.testing.assert_allclose(
        result.values, 1.25 * plain.values, atol=0.01 * np.abs(plain.values).max()
    )


def test_formats_chunks_patches_and_memory_change_nothing(survey, measured, tmp_path, monkeypatch):
    parquet, pyarrow = pytest.importorskip("pyarrow.parquet"), pytest.importorskip("pyarrow")
    columns = {key.upper(): column for key, column in survey.tables["source"].items()}
    with h5py.File(tmp_path / "group.h5", "w") as file:
        file.create_group("catalog/metacal").update(columns)
    Table(columns).write(tmp_path / "compound.hdf5", path="rows")
    parquet.write_table(pyarrow.table(columns), tmp_path / "table.parquet")
    radians = columns | {key: np.radians(columns[key]) for key in ("RA", "DEC")}
    halves = [tmp_path / "a.fits.gz", tmp_path / "b.fits"]
    for path, half in zip(halves, (slice(300), slice(300, None)), strict=True):
        save(path, select(radians, half))
    monkeypatch.setattr(tables, "CHUNK_ROWS", 111)
    for changes in (
        {"sources__file": tmp_path / "group.h5", "patches": 1},
        {"sources__file": tmp_path / "compound.hdf5", "sources__table": "rows"},
        {"sources__file": tmp_path / "table.parquet", "memory_gb": 1e-6},
        {"sources__file": halves, "sources__unit": "rad"},
    ):
        values = measure(survey, tmp_path / "out", **SHEAR_ONLY | changes).values
        np.testing.assert_allclose(values, measured.values[: len(values)], atol=1e-8)


def test_the_default_tolerances_stay_well_within_the_noise(survey, measured, tmp_path):
    result = measure(survey, tmp_path, bin_slop=None, angle_slop=None)
    pulls = (result.values - measured.values) / np.sqrt(np.diag(measured.covariance))
    assert 0 < np.sqrt(np.mean(pulls**2)) < 0.25


def test_the_default_tolerance_adds_little_noise_to_dense_lenses(tmp_path):
    rng, config = np.random.default_rng(2), {"footprint": {"area_deg2": 4}, "patches": 1}
    for name in ("lenses", "randoms"):
        columns = {"ra": rng.uniform(30, 32, 6000), "dec": rng.uniform(-1, 1, 6000)}
        config[name] = {"file": save(tmp_path / f"{name}.fits", columns)}
    config["lenses"]["redshifts"] = {"gaussians": [[0.4, 0.1]]}
    config["angles"] = {"min_arcmin": 30, "max_arcmin": 90, "bins": 5}
    dense = SimpleNamespace(config=save_config(tmp_path / "measure.yaml", config))
    exact, default, loose = (measure(dense, tmp_path / "out", bin_slop=s) for s in (0, None, 0.25))
    counted = read_data_file(exact.file).conditions.pairs
    variance = 4 / np.array([counted[row].count for row in exact.rows])  # as many randoms as lenses
    assert 0 < np.mean((default.values - exact.values) ** 2 / variance) < 0.1
    assert np.mean((loose.values - exact.values) ** 2 / variance) > 0.3
    assert not default.summary["notes"]
    assert "bin_slop: 0.25 may add" in loose.summary["notes"][0]


def test_finished_pairs_survive_an_interruption(survey, measured, tmp_path, monkeypatch):
    from sixpt.measure.pairs import PairCounter

    counted, count = [], PairCounter._count

    def interrupted(self, *fields):
        counted.append(fields)
        if len(counted) == 3:
            raise KeyboardInterrupt
        return count(self, *fields)

    monkeypatch.setattr(PairCounter, "_count", interrupted)
    with pytest.raises(KeyboardInterrupt):
        measure(survey, tmp_path, **SHEAR_ONLY)
    assert not (tmp_path / "data.fits").exists()
    result = measure(survey, tmp_path, **SHEAR_ONLY)
    assert (len(counted), result.summary["reused_counts"]) == (4, 2)
    np.testing.assert_allclose(result.values, measured.values[:18], atol=1e-8)
    changed = measure(survey, tmp_path, sources__flip="none", **SHEAR_ONLY)
    assert changed.summary["reused_counts"] == 0


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("e1", np.nan, "row 21 has 'e1' not finite"),
        ("e2", -9999, "row 21 has 'e2' outside -10 to 10"),
        ("dec", 91, "row 21 has 'dec' outside -90 to 90"),
        ("weight", -1, "row 21 has 'weight' not positive"),
    ],
)
def test_invalid_rows_are_refused_or_counted(survey, tmp_path, column, value, message):
    columns = {key: own.copy() for key, own in survey.tables["source"].items()}
    columns["zbin"][20], columns[column][20] = 0, value
    save(file := tmp_path / "bad.fits", columns)
    with pytest.raises(sixpt.SixptError, match=message):
        measure(survey, tmp_path, sources__file=file, **SHEAR_ONLY)
    result = measure(survey, tmp_path, sources__file=file, sources__drop_invalid=True, **SHEAR_ONLY)
    assert result.summary["catalogues"]["sources"]["dropped"][message.split("has ")[1]] == 1
    assert np.isfinite(result.values).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sources__columns__e1": "e_1"}, r"no column 'e_1' \(columns.e1\). Did you mean 'e1'"),
        ({"sources__bins": [1, 2]}, "sources bin 2 is empty.*holds -1, 0, 1"),
        ({"sources__bins": [0], "sources__selection_response": None}, "redshifts: has 2 bins"),
        ({"sources__flip": None}, "sources.flip: is missing"),
        ({"sources__unit": "rad"}, "'ra' outside"),
        ({"sources__columns__response": "e1"}, "response is .* not plausible"),
        ({"sources__table": "SHAPES"}, "set table to one of"),
        ({"angles__min_arcmin": 0.1, "angles__bins": 20}, "that bin is empty"),
        ({"footprint__area_deg2": 5000}, "the catalogues lie within"),
        ({"cmb__frame": "equatorial"}, "COORDSYS = G"),
        ({"cmb__l_max": 150}, "stops at L = 100"),
        ({"null_tests__min_arcmin": 500}, "holds none of the bins"),
    ],
)
def test_bad_settings_are_named(survey, tmp_path, changes, message):
    with pytest.raises(sixpt.SixptError, match=message):
        measure(survey, tmp_path, **changes)


def test_footprints_must_overlap(survey, tmp_path):
    for name in ("lens", "random"):
        table = survey.tables[name]
        save(tmp_path / f"{name}.fits", table | {"dec": -table["dec"]})
    hp.write_map(mask := tmp_path / "mask.fits", 1.0 * (np.arange(12 * 16**2) < 300))
    moved = {"randoms__file": tmp_path / "random.fits"}
    for changes, message in (
        (moved, "do not cover the same footprint"),
        (moved | {"lenses__file": tmp_path / "lens.fits"}, "do not overlap"),
        ({"cmb__mask": mask}, "does not overlap the galaxies"),
        ({"footprint": {"mask": mask}}, "100% of sources bin 1 lie outside the mask"),
    ):
        with pytest.raises(sixpt.SixptError, match=message):
            measure(survey, tmp_path, **changes)


@given(share=st.floats(0, 0.9))
def test_a_truncated_catalogue_is_refused(survey, share):
    whole = (survey.folder / "lenses.fits").read_bytes()
    (path := survey.folder / "short.fits").write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(sixpt.SixptError, match=r"short\.fits"):
        list(tables.read_chunks(path, None, {"ra": "ra"}))


def test_null_p_values_are_uniform_and_find_a_signal():
    rng = np.random.default_rng(3)
    mixing = rng.normal(size=(8, 8))
    draws = rng.normal(size=(400, 30, 8)) @ mixing
    assert kstest([zero_sum_p_value(parts) for parts in draws], "uniform").pvalue > 0.01
    assert zero_sum_p_value(draws[0] + 3 * mixing[0]) < 1e-4
    assert zero_sum_p_value(draws[0, :9]) is None


def test_the_command_reports_and_keeps_what_exists(survey, tmp_path):
    command = ["measure", str(survey.config), "--out", str(tmp_path), "--set", "probes=gamma_t"]
    output = CliRunner().invoke(app, [*command, "--plot"], catch_exceptions=False).output
    assert "for another bin" in output and "gamma_x" in output
    assert (tmp_path / "measurement.png").exists()
    summary = json.loads((tmp_path / "summary.json").read_text())
    np.testing.assert_allclose(summary["edges_arcmin"], EDGES)
    assert "already exists" in str(CliRunner().invoke(app, command).exception)
