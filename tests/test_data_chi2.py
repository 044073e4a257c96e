"""The same data in another guise give the same chi^2, and the model of a file is CCL's."""

from itertools import combinations_with_replacement

import numpy as np
import pytest
from made_files import (
    COSMOLOGY,
    Z,
    band_points,
    bump,
    correlated,
    extension,
    real_points,
    settings,
    windows,
    write_sacc,
    write_twopoint,
)
from scipy.interpolate import CubicSpline

import sixpt
from sixpt import SixptError, convert, simulate, starter_config

LIMBER = {"baryons": None, "projection": {"non_limber": "none"}}
BEAM = np.exp(-np.arange(1000) / 2000)


def load(path, lenses=0, **data):
    return sixpt.load("demo", settings(path, lenses, **data))


def chi2(analysis):
    return analysis.uncertainty.delta_chi2(analysis.data - analysis.predict())


def ccl_model(analysis):
    return pytest.importorskip("ccl_sacc").model_of(analysis)


def test_eleven_bins_shuffled_with_their_covariance(tmp_path):
    galaxies = {f"bin{i}": bump(0.3 + 0.1 * i) for i in range(11)}
    pairs = list(combinations_with_replacement(galaxies, 2))
    points = [point for pair in pairs for point in real_points("xi_plus_re", *pair)]
    rng = np.random.default_rng(1)
    values = rng.uniform(1e-6, 1e-5, len(points))
    covariance, order = correlated(values), rng.permutation(len(points))
    plain = load(write_sacc(tmp_path / "a.fits", points, galaxies, None, values, covariance))
    shuffled = write_sacc(
        tmp_path / "b.fits",
        [(points[i][0], points[i][1][:: rng.choice([1, -1])], points[i][2]) for i in order],
        dict(reversed(galaxies.items())),
        None,
        values[order],
        covariance[np.ix_(order, order)],
    )
    assert np.all(np.diff([n.mean for n in plain.survey.sources]) > 0)  # bin10 follows bin9
    assert chi2(load(shuffled)) == pytest.approx(chi2(plain), rel=1e-10)


def test_a_pair_in_either_order_and_any_normalisation(tmp_path):
    def chi2_of(order, scale):
        points = band_points("cmbGalaxy_convergenceShear_cl_e", *order)
        path = tmp_path / "a.fits"
        values = np.array([3e-8, 2e-8, 1e-8])
        return chi2(load(write_sacc(path, points, {"s": scale * bump(1)}, {"k": BEAM}, values)))

    expected = chi2_of("ks", 1)
    assert chi2_of("sk", 1) == expected
    assert chi2_of("ks", 1000) == pytest.approx(expected, rel=1e-10)


def test_angles_in_degrees_or_radians(tmp_path):
    def twopoint(unit, per):
        hdu = extension("xip", ("G+R", "G+R"), ("nz", "nz"), [(1, 1)], unit, per)
        return load(write_twopoint(tmp_path / f"{unit}.fits", [hdu], {"nz": [bump(0.8)]}))

    arcmin = twopoint("arcmin", 1)
    points = real_points("xi_plus_re", "s", "s", 60)
    path = write_sacc(
        tmp_path / "a.fits", points, {"s": bump(0.8)}, None, arcmin.data, arcmin.covariance
    )
    others = twopoint("deg", 60), twopoint("radians", 10800 / np.pi), load(path, angle_unit="deg")
    assert [chi2(other) for other in others] == pytest.approx([chi2(arcmin)] * 3, rel=1e-8)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """Noisy data of every real-space probe and c_kk, with a point mass, windows and offsets."""
    folder = tmp_path_factory.mktemp("small")
    np.savetxt(folder / "sources", np.c_[Z - 0.005, bump(0.6), bump(0.9)])
    np.savetxt(folder / "lenses", np.c_[Z - 0.005, bump(0.3, 0.05), bump(0.5, 0.05)])
    np.savetxt(folder / "windows", 1.1 * windows((8, 100, 400)).weight.T[:, 2:])
    np.savetxt(folder / "offsets", [2e-8, 1e-8])
    bands = {"windows": str(folder / "windows"), "offsets": str(folder / "offsets")}
    overrides = LIMBER | {
        "survey.sources": {"file": str(folder / "sources"), "z_is": "lower_edge"},
        "survey.lenses": {"file": str(folder / "lenses"), "z_is": "lower_edge"},
        "survey.angles": {"min_arcmin": 10, "max_arcmin": 200, "bins": 4},
        "survey.cmb_bands": {"limits": [[8, 99], [100, 399]], **bands},
        "covariance.terms": ["gaussian"],
        "covariance.shape_noise_per_component": [0.26, 0.26],
        "covariance.source_density_per_arcmin2": [3, 3],
        "covariance.lens_density_per_arcmin2": [0.2, 0.2],
        "parameters": COSMOLOGY | {"bias_1": 1.1, "bias_2": 1.2},
    }
    return simulate(sixpt.load("demo", overrides), {"sigma8": 0.78}, seed=1)


@pytest.mark.parametrize("name", ["a.fits", "a.hdf5", "a.sacc.gz", "a.dataset"])
def test_round_trips_keep_chi2(small, tmp_path, name):
    again = load(convert(small, tmp_path / name)[-1], lenses=2)
    assert small.point_mass.any()
    assert again.rows == small.rows
    assert chi2(again) == pytest.approx(chi2(small), rel=1e-8)


def test_one_distribution_as_edges_centres_or_3000_points(des, delta_chi2, tmp_path):
    def model(regrid):
        overrides = {"baryons": None}
        for key, sample in (("sources", des.survey.sources), ("lenses", des.survey.lenses)):
            np.savetxt(
                tmp_path / key, regrid(sample[0].edges, np.array([n.fractions for n in sample]).T)
            )
            overrides[f"survey.{key}"] = {"file": str(tmp_path / key), "z_is": "centre"}
        return sixpt.load("des-y3-planck-pr4", overrides).predict()

    def centres(edges, fractions):
        return np.c_[(edges[1:] + edges[:-1]) / 2, fractions]

    def resampled(edges, fractions):
        z = np.linspace(edges[0], edges[-1], 6001)[1::2]
        return np.c_[z, CubicSpline(edges, np.pad(fractions.cumsum(0), ((1, 0), (0, 0))))(z, 1)]

    assert delta_chi2(model(centres) - des.predict()) < 0.01
    assert delta_chi2(model(resampled) - des.predict()) < 0.01


@pytest.fixture(scope="module")
def harmonic(tmp_path_factory):
    """Every harmonic probe, with cross-bin clustering and a source bin in front of the lenses."""
    z = np.arange(0.001, 2, 0.002)
    noisy = bump(0.55, 0.06, z) * np.repeat(np.random.default_rng(0).uniform(0.6, 1.4, 200), 5)
    galaxies = {
        "src0": (z, bump(0.2, 0.04, z)),
        "src1": (z, bump(1.0, 0.2, z)),
        "lens0": (z, bump(0.5, 0.01, z)),
        "lens1": (z, np.convolve(noisy, np.hanning(9), "same")),
    }
    window = windows((30, 80, 200, 500))
    points = [
        point
        for pair in combinations_with_replacement([*galaxies, "kappa"], 2)
        for point in band_points(f"cl_{''.join('0e'['src' in n] for n in pair)}", *pair, window)
    ]
    path = tmp_path_factory.mktemp("harmonic") / "a.fits"
    overrides = settings(write_sacc(path, points, galaxies, {"kappa": BEAM}), lenses=2)
    return overrides | {"parameters.A_IA": 1.0}


def test_harmonic_probes_with_awkward_distributions_match_ccl(harmonic):
    analysis = sixpt.load("demo", harmonic)
    model, expected = np.array(analysis.predict()), ccl_model(analysis)
    autos = {
        row[3:] + row.pair[:1]: v
        for row, v in zip(analysis.rows, expected, strict=True)
        if len(set(row.pair)) == 1
    }
    scale = [np.sqrt(np.prod([autos[(*row[3:], t)] for t in row.pair])) for row in analysis.rows]
    assert len(analysis.rows.probes) == 6
    np.testing.assert_array_less(np.abs(model - expected) / scale, 4e-3)


def test_a_spike_of_a_distribution_is_refused(tmp_path):
    z = np.linspace(0.49, 0.51, 201)
    galaxies = {"lens": (z, bump(0.5, 0.0003, z))}
    path = write_sacc(tmp_path / "a.fits", band_points("cl_00", "lens", "lens"), galaxies)
    with pytest.raises(SixptError, match="lens_1 is too narrow"):
        load(path, lenses=1).predict()


def test_band_power_covariance_counts_modes():
    """Against Knox's formula, from the model's own spectra and the noise of the config."""
    overrides = LIMBER | {
        "survey.sources": {"gaussians": [[0.9, 0.2]]},
        "survey.lenses": {"gaussians": [[0.4, 0.07]]},
        "survey.multipoles": {"min": 20, "max": 399, "bins": 2},
        "survey.cmb_bands.limits": [[20, 88], [89, 399]],
        "cuts": None,
        "covariance": {
            "terms": ["gaussian"],
            "footprint": {"f_sky": 0.25},
            "shape_noise_per_component": [0.3],
            "source_density_per_arcmin2": [5],
            "lens_density_per_arcmin2": [0.1],
            "cmb": {"f_sky": 0.25, "noise": {"white_level": 1e-7}},
        },
        "parameters": COSMOLOGY | {"bias_1": 1.5},
    }
    analysis = sixpt.load("lsst-y1-so", overrides)
    ell = np.arange(89, 400)
    spectra, arcmin2 = analysis.spectra(ell=ell), (np.pi / 10800) ** 2
    noise = {"source_1": 0.3**2 / 5 * arcmin2, "lens_1": arcmin2 / 0.1, "cmb": 1e-7}

    def total(a, b):
        return spectra[str(a), str(b)] + (a == b) * noise[str(a)]

    pairs, modes = [row.pair for row in analysis.rows][1::2], 2 * ell + 1
    expected = [
        [modes @ (total(a, c) * total(b, d) + total(a, d) * total(b, c)) for c, d in pairs]
        for a, b in pairs
    ]
    assert len(pairs) == 6
    expected = np.array(expected) / (0.25 * modes.sum() ** 2)
    np.testing.assert_allclose(analysis.covariance[1::2, 1::2], expected, rtol=3e-3)
    assert not analysis.covariance[::2, 1::2].any()


@pytest.mark.parametrize("name", ["firecrown_sacc_data.hdf5", "firecrown_bug_398.sacc.gz"])
def test_published_files_match_ccl(data_folder, tmp_path, name):
    (config := tmp_path / "a.yaml").write_text(starter_config(data_folder / "formats" / name))
    analysis = sixpt.load(config, LIMBER | {"covariance": {}})
    assert analysis.uncertainty.delta_chi2(analysis.predict() - ccl_model(analysis)) < 0.2
