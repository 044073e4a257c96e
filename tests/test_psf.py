"""Rho and tau statistics, the PSF coefficients, and the contamination of shear."""

import json
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from astropy.io import fits
from hypothesis import given
from hypothesis import strategies as st
from small_catalogues import ANGLES, EXACT, Pairs, positions, save, save_config
from typer.testing import CliRunner

import sixpt
from sixpt.cli.app import app
from sixpt.formats.cosmolike import layout
from sixpt.measure.contamination import contamination, plus_two_sigma
from sixpt.measure.psf_files import read_statistics, write_rho, write_tau
from sixpt.measure.psf_fit import PsfFit, Tau, fit_coefficients

INJECTED = np.array([[0.1, 1.3, -3.0], [-0.08, 1.5, 3.5]])
EDGES = np.geomspace(1, 300, 16)


def psf_fields(columns, rng):
    """The model's shape, the true shape and the size's error, as smooth random waves."""
    x, y = np.sin(np.radians(columns["ra"])) * 30, columns["dec"]
    waves = rng.normal(size=(5, 30, 2, 1))
    phases = waves[:, :, 0] * x + waves[:, :, 1] * y + rng.uniform(0, 7, (5, 30, 1))
    a, b, c, d, e = np.cos(phases).sum(axis=1) / 15**0.5
    model = 0.02 + 0.03 * (a + 1j * b)
    return model, model + 0.002 * (c + 1j * d), 0.02 * e


@pytest.fixture(scope="module")
def catalogues(tmp_path_factory):
    pytest.importorskip("treecorr")
    folder, rng = tmp_path_factory.mktemp("psf"), np.random.default_rng(4)
    stars, sources = positions(rng, 500), positions(rng, 1600)
    model, true, error = psf_fields(stars, np.random.default_rng(5))
    fields = model, true - model, true * error
    stars |= {"e1": -true.real, "e2": true.imag, "model_e1": -model.real, "model_e2": model.imag}
    stars |= {"size": np.full(500, 0.5), "model_size": 0.5 * (1 - error)}
    model, true, error = psf_fields(sources, np.random.default_rng(5))
    sources["bin"] = rng.integers(2, size=1600)
    shear = np.sum(INJECTED[sources["bin"]].T * [model, true - model, true * error], axis=0)
    shear += rng.normal(0, 0.003, 3200).view(complex)
    sources |= {"e1": 0.7 * shear.real, "e2": 0.7 * shear.imag}
    config = {
        "angles": ANGLES,
        "stars": {
            "file": save(folder / "stars.fits", stars),
            "columns": {"weight": "weight"},
            "flip": "e1",
        },
        "sources": {
            "file": save(folder / "sources.fits", sources),
            "columns": {"weight": "weight", "bin": "bin"},
            "bins": [0, 1],
            "flip": "none",
            "response": [0.7, 0.7],
        },
        "patches": 50,
        **EXACT,
    }
    result = sixpt.fit_psf(save_config(folder / "psf.yaml", config), folder / "out", progress=False)
    sources["shear"] = shear
    return SimpleNamespace(
        out=folder / "out", result=result, stars=stars, fields=fields, sources=sources
    )


def test_rho_and_tau_are_the_sums_over_pairs(catalogues):
    out, stars = catalogues.out, catalogues.stars
    _, rho, taus = read_statistics(out / "rho.fits", [out / "tau_2.fits"])
    fields = [own - np.average(own, weights=stars["weight"]) for own in catalogues.fields]
    second = {key: own[catalogues.sources["bin"] == 1] for key, own in catalogues.sources.items()}
    shear = second["shear"] - np.average(second["shear"], weights=second["weight"])
    among, across = Pairs(stars, stars), Pairs(second, stars)
    for i, field in enumerate(fields):
        expected = [across.xi(shear, field), *(among.xi(field, other) for other in fields)]
        for found, wanted in zip([taus[0].values[i], *rho[i]], expected, strict=True):
            np.testing.assert_allclose(found, wanted, atol=1e-5 * np.abs(wanted).max(), rtol=0)


def test_injected_coefficients_are_recovered(catalogues):
    fit = catalogues.result.fit
    assert np.all(np.abs(fit.mean - INJECTED) < 3 * fit.sd)
    assert np.all(fit.sd < np.abs(INJECTED) / 3)


def test_written_statistics_give_the_same_fit(catalogues):
    out = catalogues.out
    fit = fit_coefficients(*read_statistics(out / "rho.fits", sorted(out.glob("tau_*.fits"))))
    np.testing.assert_allclose(fit.mean, PsfFit.load(out / "psf.npz").mean)
    np.testing.assert_allclose(fit.covariance, catalogues.result.fit.covariance)


def exact_statistics(coefficients):
    """Rho that is linear in ln(theta), whose mean in any bin is known."""
    rng = np.random.default_rng(6)
    level, slope = (own + own.swapaxes(0, 1) for own in rng.normal(0, 1e-7, (2, 3, 3, 2, 1)))

    def rho(edges):
        return level + slope * np.diff(edges**2 * (np.log(edges) - 0.5)) / np.diff(edges**2)

    return rho, [Tau(np.tensordot(own, rho(EDGES), 1), 1e-13 * np.eye(90)) for own in coefficients]


@given(st.lists(st.floats(-5, 5), min_size=6, max_size=6), st.floats(1, 50), st.floats(60, 300))
def test_the_contamination_is_equation_18_in_any_bins(numbers, low, high):
    coefficients, edges = np.reshape(numbers, (2, 3)), np.geomspace(low, high, 5)
    rho, taus = exact_statistics(coefficients)
    bins = list(pairwise(edges))
    rows = layout(2, 1, {"xi_plus": bins, "xi_minus": bins, "gamma_t": bins})
    found = contamination(fit_coefficients(EDGES, rho(EDGES), taus), rows)
    expected = np.einsum("ai,ijst,bj->sabt", coefficients, rho(edges), coefficients)
    np.testing.assert_allclose(found[:24], expected[:, [0, 0, 1], [0, 1, 1]].ravel(), atol=1e-14)
    assert not found[24:].any()


def test_plus_two_sigma_is_at_its_percentile():
    rho, taus = exact_statistics(INJECTED)
    fit = fit_coefficients(EDGES, rho(EDGES), taus)
    rows = layout(2, 0, {"xi_plus": list(pairwise(EDGES))})
    size = np.sum(contamination(fit, rows, plus_two_sigma(fit, rows, np.eye(45))) ** 2)
    others = np.sum(contamination(fit, rows, fit.samples(20_000, seed=9)) ** 2, axis=1)
    assert np.mean(others < size) == pytest.approx(0.977, abs=0.006)


@pytest.fixture
def files(tmp_path):
    rho, taus = exact_statistics([*INJECTED, INJECTED[0]])
    write_rho(tmp_path / "rho.fits", EDGES, rho(EDGES))
    for number, tau in enumerate(taus):
        write_tau(tmp_path / f"tau{number}.fits", EDGES, tau)
    return {"rho": tmp_path / "rho.fits", "tau": sorted(tmp_path.glob("tau*"))}


def test_a_config_adds_to_simulated_data_and_subtracts_from_measured(demo, files, tmp_path):
    fit = fit_coefficients(*read_statistics(files["rho"], files["tau"]))
    fit.save(tmp_path / "psf.npz")
    small = {"probes": "shear", "baryons": None}
    clean = sixpt.load("demo", small)
    added = sixpt.load("demo", small | {"data.psf": files | {"add": "best_fit"}})
    np.testing.assert_allclose(added.data - clean.data, contamination(fit, clean.rows), atol=1e-15)
    np.savetxt(tmp_path / "zeros.txt", np.zeros(len(demo.observation.whole.rows)))
    psf = {"file": tmp_path / "psf.npz", "subtract": "best_fit"}
    data = {"data": {"vector": tmp_path / "zeros.txt", "psf": psf}, "blind": False}
    np.testing.assert_allclose(sixpt.load("demo", small | data).data, clean.data - added.data)
    two_bins = files | {"tau": files["tau"][:2], "add": "best_fit"}
    with pytest.raises(sixpt.SixptError, match="has 2 source bins, but the data have 3"):
        _ = sixpt.load("demo", small | {"data.psf": two_bins}).data


def test_bad_statistics_are_refused(files):
    rho, (swapped, short, angles) = files["rho"], files["tau"]
    short.write_bytes(short.read_bytes()[:20_000])
    with fits.open(angles, mode="update") as hdus:
        for table in hdus[2:]:
            table.data["ANG"] *= 2
    for arguments, message in [
        ((swapped, [rho]), "no table RHO0P"),
        ((rho, [short]), short.name),
        ((rho, [angles]), "its angles are not those of rho"),
    ]:
        with pytest.raises(sixpt.SixptError, match=message):
            read_statistics(*arguments)


def test_the_published_statistics(data_folder, tmp_path):
    config = {
        "rho": "data:des-y3-psf/rho__JK_Y3_1.fits",
        "tau": [f"data:des-y3-psf/tau__JK_Y3_tomobin_{i}.fits" for i in (1, 2, 3, 4)],
    }
    command = ["psf", str(save_config(tmp_path / "psf.yaml", config)), "--out", str(tmp_path)]
    assert "fit is poor" in CliRunner().invoke(app, command, catch_exceptions=False).output
    bins = json.loads((tmp_path / "summary.json").read_text())["bins"]
    assert [own["beta"]["mean"] for own in bins] == pytest.approx(
        [0.77, 1.86, 2.49, 1.84], abs=0.005
    )
    assert [own["chi2"] for own in bins] == pytest.approx([151, 208, 195, 207], abs=0.5)


def test_without_noise_the_coefficients_are_exact(catalogues, tmp_path):
    shear = 0.7 * INJECTED[0] @ catalogues.fields
    save(tmp_path / "same.fits", catalogues.stars | {"e1": shear.real, "e2": shear.imag})
    changes = {"sources.file": tmp_path / "same.fits", "sources.response": [0.7], "patches": 25}
    changes |= {"sources.bins": None, "sources.columns.bin": None}
    result = sixpt.fit_psf(catalogues.out.parent / "psf.yaml", tmp_path, changes, progress=False)
    np.testing.assert_allclose(result.fit.mean[0], INJECTED[0], rtol=1e-4)
