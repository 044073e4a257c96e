"""Rows, redshift distributions, surveys that a config describes, and cuts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad

import sixpt
from sixpt import SixptError
from sixpt.formats.files import read_data_file
from sixpt.survey.redshifts import RedshiftDistribution
from sixpt.survey.rows import Row, Rows, Tracer


def kept(*cuts, preset="demo", **overrides):
    fixed = {"parameters.bias_1": 1.5, "parameters.dz_lens_1": 0}
    return sixpt.load(preset, {"cuts.scales": list(cuts), **fixed, **overrides}).rows


def distance(z, omega_m):
    return 2997.92458 * quad(lambda x: (omega_m * (1 + x) ** 3 + 1 - omega_m) ** -0.5, 0, z)[0]


@given(st.permutations(range(12)))
def test_rows_are_found_by_label(order):
    rows = Rows(Row("w", i // 3 + 1, 4, 2.0 ** (i % 3), 2.0 ** (i % 3 + 1)) for i in range(12))
    shuffled = Rows.from_arrays(rows[np.array(order)].to_arrays())
    assert rows.locate(shuffled, "test").tolist() == order


def test_duplicate_and_absent_rows_are_named():
    row = Row("gamma_t", 1, 2, 10.0, 20.0)
    with pytest.raises(SixptError, match=r"Duplicate row: gamma_t \(lens_1, source_2\)"):
        Rows([row, row._replace(lower=10 + 1e-9)])
    with pytest.raises(SixptError, match=r"pcs: has no entry for the row gamma_t \(lens_2"):
        Rows([row]).locate([row._replace(bin1=2)], "pcs")


@given(st.lists(st.floats(0.01, 100), min_size=4, max_size=30), st.floats(1e-6, 1e6))
def test_a_distribution_keeps_each_bins_area(density, scale):
    edges = np.geomspace(0.1, 3, len(density) + 1)
    n = RedshiftDistribution.from_histogram(edges, scale * np.array(density), "test")
    areas = np.diff(edges) * density
    np.testing.assert_allclose(np.diff(n.cumulative(edges)), areas / areas.sum(), atol=1e-12)


def test_the_forecasts_samples_are_descs_own(data_folder):
    theirs = read_data_file(data_folder / "formats" / "firecrown_bug_398.sacc.gz").survey
    ours = sixpt.load("lsst-y1-so").survey
    for one, other in zip(ours.sources + ours.lenses, theirs.sources + theirs.lenses, strict=True):
        assert (one.mean, one.sd) == pytest.approx((other.mean, other.sd), rel=0.03)


def test_binning_by_probe_and_cross_clustering():
    coarse = {"w": {"min_arcmin": 30, "max_arcmin": 120, "bins": 2}}
    rows = kept(**{"survey.angles_by_probe": coarse, "survey.cross_clustering": True})
    clustering = rows[rows.probe == "w"]
    assert len(clustering) == 6 * 2
    assert clustering[3] == pytest.approx(("w", 1, 2, 60, 120))
    assert np.sum(rows.probe == "xi_plus") == 6 * 12


@given(st.integers(2, 100), st.integers(0, 3000), st.integers(1, 40))
def test_multipole_bands_tile_their_range(first, spare, count):
    from sixpt.assembly.survey import described_survey
    from sixpt.config.survey import SurveySection

    bands = {"min": first, "max": first + count - 1 + spare, "bins": count}
    rows = described_survey(SurveySection(sources={"gaussians": [[1, 0.2]]}, multipoles=bands)).rows
    covered = [ell for row in rows for ell in range(int(row.lower), int(row.upper) + 1)]
    assert len(rows) == count and all(row.lower <= row.upper for row in rows)
    assert covered == list(range(first, bands["max"] + 1))


def test_a_cut_is_the_same_in_every_unit():
    everything = kept()
    expected = everything[(everything.probe != "xi_plus") | (everything.scale >= 30)]
    for unit, limit in {"arcmin": 30, "deg": 0.5, "rad": np.pi / 360, "arcsec": 1800}.items():
        assert kept({"probe": "xi_plus", "unit": unit, "min": limit}) == expected


def test_comoving_cuts_use_the_lens_distance():
    rows = kept({"probe": "gamma_t", "unit": "mpc_h", "min": 6})
    angles = np.unique(kept().scale[kept().probe == "gamma_t"])
    for lens, z in enumerate((0.3, 0.5, 0.7), 1):
        own = [row.scale for row in rows if row[:3] == ("gamma_t", lens, 3)]
        assert own == angles[angles * np.pi / 10800 * distance(z, 0.3) >= 6].tolist()
    bands = kept({"probe": "c_gg", "unit": "k_h_mpc", "max": 0.2}, preset="lsst-y1-so")
    last = max(row.scale for row in bands if row[:2] == ("c_gg", 5))
    assert 0.2 / 1.4 < last / distance(1.093, 0.3156) <= 0.2  # bands step by a factor of 1.4


def test_cuts_by_bin_and_pair():
    rows = kept(
        {"probe": "gamma_t", "bins": [1], "drop": True},
        {"probe": "xi_minus", "bins": [3, 1], "drop": True},
    )
    gone = kept().segments.keys() - rows.segments.keys()
    sources = [Tracer("source", i) for i in (1, 2, 3)]
    expected = {("gamma_t", (Tracer("lens", 1), source)) for source in sources}
    assert gone == expected | {("xi_minus", (sources[0], sources[2]))}


@pytest.mark.parametrize(
    ("cut", "message"),
    [
        ({"bins": [4, 4], "unit": "arcmin", "min": 9}, r"cuts.scales.0: w has no bins \[4, 4\]"),
        ({"unit": "arcmin", "min": 50, "max": 5}, r"min \(50\) is greater than max \(5\)"),
        ({"unit": "arcmin", "min": 900}, "cuts: they remove every row"),
        ({"unit": "ell", "max": 900}, "w is not measured in ell"),
        ({"probe": "c_gg", "unit": "ell", "max": 900}, "the data have no c_gg"),
    ],
)
def test_faulty_cuts_have_their_own_errors(cut, message):
    with pytest.raises(SixptError, match=message):
        kept({"probe": "w"} | cut, probes=["w"])


def test_rows_beyond_linear_bias_are_pointed_out(demo):
    assert demo.observation.notes == []
    notes = sixpt.load("demo", {"cuts": None}).observation.notes
    assert any("rows of w lie below 3 Mpc/h" in note for note in notes)


def test_real_data_must_state_blind(tmp_path):
    np.savetxt(tmp_path / "v", np.r_[np.nan, np.ones(364)])
    measured = {"data": {"vector": str(tmp_path / "v")}}
    for extra, message in [
        ({}, "blind: is missing"),
        ({"blind": False}, r"xi_plus \(source_1, source_1\).* is not a finite number"),
    ]:
        with pytest.raises(SixptError, match=message):
            sixpt.load("demo", measured | extra)
    assert sixpt.load("demo", measured | {"blind": False, "probes": "c3x2pt"}).data.all()
