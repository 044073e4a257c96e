"""sixpt init, inspect, convert, predict and simulate."""

import csv
import io

import numpy as np
import pytest
from made_files import band_points, bump, real_points, write_sacc
from small_surveys import COSMOLOGY, SHEAR, write
from typer.testing import CliRunner

import sixpt
from sixpt import SixptError, starter_config
from sixpt.cli.app import app
from sixpt.formats.files import read_data_file

LIMBER = ["--set", "projection.non_limber=none", "--set", "baryons=null"]


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture
def file(tmp_path):
    """Angles in degrees, B modes, and a lens bin so near that the cuts leave it no rows."""
    points = [
        *real_points("galaxy_shear_xi_plus", "s: #1", "s: #1", 60),
        *real_points("galaxy_density_xi", "near", "near", 60),
        *band_points("cl_bb", "s: #1", "s: #1"),
    ]
    return write_sacc(
        tmp_path / "my: data.fits", points, {"s: #1": bump(0.8), "near": bump(0.06, 0.02)}
    )


@pytest.fixture
def config(file):
    path = file.with_name("a.yaml")
    path.write_text(run("init", file, "--set", "data.angle_unit=deg"))
    return path


def test_init_prints_a_config_that_loads(config, file):
    analysis = sixpt.load(config)
    assert analysis.rows.probes == ("xi_plus",)
    assert {"Omega_m", "A_IA", "m_1", "Q1"} <= set(analysis.sampled)
    assert "Dropped cl_bb" in analysis.observation.notes[0]
    with pytest.raises(SixptError, match="already exists"):
        run("init", file, "--out", config)


def test_inspect_a_file_and_its_config(config, file):
    whole = run("inspect", file, "--set", "data.angle_unit=deg")
    assert "6 rows, 6 kept" in whole and "s: #1" in whole and "Dropped cl_bb" in whole
    assert "6 rows, 3 kept" in run("inspect", config)


def test_convert_drops_nothing_unasked(file, tmp_path):
    arguments = ["convert", file, tmp_path / "b.hdf5", "--set", "data.angle_unit=deg"]
    with pytest.raises(SixptError, match="cannot model"):
        run(*arguments)
    run(*arguments, "--set", "data.drop=cl_bb")
    assert read_data_file(tmp_path / "b.hdf5").survey.rows[0][3:] == pytest.approx((10, 21.5443469))


def test_simulated_data_are_the_prediction_plus_seeded_noise(config, tmp_path):
    def simulated(name, *options):
        run("simulate", config, "--out", tmp_path / name, "--at", "m_1=0.1", *LIMBER, *options)
        return read_data_file(tmp_path / name)

    table = list(csv.DictReader(io.StringIO(run("predict", config, *LIMBER))))
    assert [float(line["data"]) for line in table] == pytest.approx([1e-6, 2e-6, 3e-6])
    plain, noisy = simulated("plain.fits"), simulated("noisy.fits", "--seed", 3)
    np.testing.assert_allclose(plain.values, [1.1**2 * float(line["model"]) for line in table])
    whitened = np.linalg.solve(np.linalg.cholesky(plain.covariance), noisy.values - plain.values)
    np.testing.assert_allclose(whitened, np.random.default_rng(3).standard_normal(3))


def test_simulated_data_carry_a_users_systematic(config):
    plain = sixpt.load(config, {"projection.non_limber": "none", "baryons": None})
    doubled = plain.with_systematic(lambda model, params: 2 * model)
    np.testing.assert_allclose(sixpt.simulate(doubled).data, 2 * plain.predict())


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("2pt_decade_ngc_20241128.fits", 400),
        ("DES-Y3_xipm_and_KiDS-1000_COSEBIs_2.0_300.0.fits", 400),
        ("firecrown_bug_398.sacc.gz", 540),
        ("firecrown_legacy_sacc_data.fits", 457),
        ("firecrown_sacc_data.hdf5", 457),
        ("gc_cmass-actdr4_kappa.sacc.fits", 19),
    ],
)
def test_each_published_file_gets_a_config(data_folder, tmp_path, name, rows):
    (path := tmp_path / "a.yaml").write_text(starter_config(data_folder / "formats" / name))
    analysis = sixpt.load(path)
    assert len(analysis.observation.kept) == rows
    assert analysis.covariance.shape == (len(analysis.data),) * 2
    assert not any("bias fails" in note or "whole" in note for note in analysis.observation.notes)


def test_simulated_data_keep_their_own_power_and_lose_a_correction_to_real_data(tmp_path):
    own = sixpt.load(write(tmp_path, SHEAR), {"data.simulate.nonlinear": "hmcode2020"})
    assert sixpt.simulate(own, seed=1).config.data.simulate.nonlinear == "hmcode2020"
    np.savetxt(vector := tmp_path / "vector.txt", np.ones(36))
    data = {"vector": vector, "psf": {"file": vector, "subtract": "best_fit"}}
    real = sixpt.load(write(tmp_path, SHEAR), {"data": data, "blind": False})
    assert sixpt.simulate(real).config.data.psf is None


def test_a_point_outside_the_nonlinear_model_is_refused():
    overrides = {"nonlinear": "euclid_emulator2", "parameters": COSMOLOGY, "probes": "shear"}
    analysis = sixpt.load("demo", overrides)
    with pytest.raises(SixptError, match=r"at\.Omega_m: 0.6 is outside"):
        _ = sixpt.simulate(analysis, {"Omega_m": 0.6}).truth
    with pytest.raises(SixptError, match=r"at\.Omega_m: 0.6 is outside"):
        sixpt.check(analysis, {"Omega_m": 0.6}, camb=False)
