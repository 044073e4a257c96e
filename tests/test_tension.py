"""The tension metric against exact answers, and `sixpt tension` on runs and on chain files."""

import json

import known_tensions
import numpy as np
import pytest
from getdist import MCSamples
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from typer.testing import CliRunner

import sixpt
from sixpt.cli.app import app
from sixpt.inference.compared import compared
from sixpt.inference.flow import fit_flow
from sixpt.inference.run import SUMMARY_VERSION, Run
from sixpt.inference.tension import WeightedChain, flow_tension, gaussian_tension
from sixpt.report.tension import tension_exhibit

SD = 0.01
NEAR, FAR = (0.3137, 0.7629), (0.3137 + 3 * SD, 0.7629 + 2 * SD)
SHIFT = np.sqrt(13 / 2)
EXACT = stats.norm.isf(stats.chi2.sf(SHIFT**2, 2) / 2)


def draws(mean, seed=0, n=4000):
    return np.random.default_rng(seed).normal(mean, SD, (n, len(mean)))


def samples(values, names=("Omega_m", "S8"), weights=None):
    return MCSamples(samples=values, names=list(names), weights=weights)


def make_run(mean, seed, data_sets, blind=False, converged=True):
    chains = dict(zip(("Omega_m", "S8"), draws(mean, seed).T.reshape(2, 4, -1), strict=True))
    summary = {"version": SUMMARY_VERSION, "title": "t", "blind": blind, "converged": converged}
    run = Run(chains, np.zeros((4, 1000)), ("S8",), {}, summary | {"data_sets": data_sets})
    return run.hiding(list(chains)) if blind else run


def write_chain(root, values, names="omegam \\Omega_m\nS8* S_8", weights=1, costs=0):
    columns = np.broadcast_arrays(weights, costs, *values.T)
    np.savetxt(f"{root}_1.txt", np.column_stack(columns))
    root.with_name(f"{root.name}.paramnames").write_text(names)
    return root


@pytest.mark.parametrize(
    ("case", "exact"),
    [
        ("Gaussian, 2", 0.5),
        ("Gaussian, 2", 3.5),
        ("banana, from inside", 3.5),
        ("shear and CMB", 2),
    ],
)
def test_flow_tension_is_exact(case, exact):
    pair = known_tensions.chains(case, exact, 20_000, seed=0)
    result = flow_tension(*(WeightedChain(x.T, np.ones(len(x))) for x in pair))
    assert result.converged
    assert result.n_sigma == pytest.approx(exact, abs=0.15)
    assert 0 < result.uncertainty < 0.1


def test_a_flow_is_normalised_and_invertible():
    rng = np.random.default_rng(0)
    flow = fit_flow(*(known_tensions.Lensing().draw(rng, 4000) for _ in range(2)))
    assert len({type(layer) for layer in flow.layers}) > 2
    points, log_density = flow.from_normal(rng.standard_normal((2, 100)))
    np.testing.assert_allclose(flow.log_density(points), log_density, atol=1e-8)
    axis, step = np.linspace(-7, 12, 600, retstep=True)
    grid = np.reshape(np.meshgrid(axis, axis), (2, -1))
    assert np.exp(flow.log_density(grid)).sum() * step**2 == pytest.approx(1, abs=0.01)


@given(st.floats(-9, 9), st.floats(-100, 100), st.floats(-3, 3))
def test_gaussian_tension_ignores_units_and_order(log_scale, offset, shear):
    mixing = np.array([[10**log_scale, 0], [shear, 1]])
    pair = draws(NEAR, 0, 500).T, draws(FAR, 1, 500).T
    before = gaussian_tension(*(WeightedChain(x, np.ones(500)) for x in pair))
    moved = (WeightedChain(mixing @ (x + offset), np.full(500, 3.0)) for x in pair[::-1])
    assert gaussian_tension(*moved) == pytest.approx(before, rel=1e-6)


def test_weights_count():
    """A wide cloud, weighted to the far posterior and sorted as a nested sampler leaves it."""
    cloud = np.random.default_rng(1).normal(NEAR, 3.5 * SD, (100_000, 2))
    cloud = cloud[np.argsort(-np.sum((cloud - FAR) ** 2, axis=1))]
    weights = np.prod(stats.norm.pdf(cloud, FAR, SD) / stats.norm.pdf(cloud, NEAR, 3.5 * SD), 1)
    (pair,) = sixpt.tension([samples(draws(NEAR)), samples(cloud, weights=weights)]).pairs
    assert (pair.n_sigma, pair.gaussian) == pytest.approx((EXACT, EXACT), abs=0.1)
    assert (pair.shift_2d, pair.shift_s8) == pytest.approx((SHIFT, np.sqrt(2)), abs=0.06)
    assert (pair.verdict, pair.shared_data) == ("consistent", None)


def test_a_diluted_shift_gets_a_warning():
    names, agreed = ("Omega_m", "S8", "H0"), (70,)
    moved = (NEAR[0], NEAR[1] + 3.3 * np.sqrt(2) * SD)
    result = sixpt.tension(
        [samples(draws(x + agreed, i), names) for i, x in enumerate([NEAR, moved])]
    )
    assert result.pairs[0].n_sigma < 3
    assert "3.3 sigma apart in Omega_m and S8" in result.warnings[0]


def test_a_pair_is_fitted_once(monkeypatch):
    def runs(weights=None):
        return [samples(draws(NEAR)), samples(draws(FAR, 7), weights=weights)]

    first = sixpt.tension(runs())
    assert sixpt.tension(runs(np.linspace(1, 9, 4000))).pairs[0].n_sigma != first.pairs[0].n_sigma
    monkeypatch.delattr("sixpt.inference.comparison.flow_tension")
    assert sixpt.tension(runs()) == first


def test_distant_posteriors_are_in_tension():
    (pair,) = sixpt.tension([samples(draws(NEAR)), samples(draws((0.9, 0.1), 1))]).pairs
    assert (pair.n_sigma, pair.verdict) == (8, "in tension")


def test_the_command_on_blind_runs_that_share_data(tmp_path):
    runs = {
        "shear": make_run(NEAR, 0, {"survey": ["a"]}, blind=True),
        "$both$": make_run(NEAR, 1, {"survey": ["a", "b"]}, blind=True),
        "cmb": make_run(FAR, 2, {"p-act": ["c"]}, converged=False),
    }
    for name, run in runs.items():
        run.save(tmp_path / name)
    paths = [str(tmp_path / name) for name in runs]
    command = ["tension", *paths, "--out", str(tmp_path / "out")]
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    assert "shear and $both$ share data (survey)" in result.output
    assert "cmb has NOT CONVERGED" in result.output
    stored = (tmp_path / "out" / "tension.json").read_text()
    shared, independent, _ = json.loads(stored)["pairs"]
    assert (shared["verdict"], independent["verdict"]) == ("share data", "consistent")
    assert independent["n_sigma"] == pytest.approx(EXACT, abs=0.1)
    assert independent["shift_s8"] is None
    assert not any(value in result.output + stored for value in ("0.31", "0.76", "-0."))
    assert (tmp_path / "out" / "tension.png").stat().st_size > 5000
    assert "already exists" in str(CliRunner().invoke(app, command).exception)

    own_files = sixpt.omega_m_s8_shift(tmp_path / "shear" / "chain_1.txt", runs["cmb"])
    assert own_files == pytest.approx(independent["shift_2d"])


def test_the_matrix_holds_each_pair():
    result = sixpt.tension({name: samples(draws(NEAR[:1], i), "x") for i, name in enumerate("abc")})
    assert result["c", "a"].parameters == ("x",)
    matrix = tension_exhibit(result).figure.axes[0].images[0].get_array()
    assert matrix[1, 0] == result["a", "c"].n_sigma < 0.1
    assert matrix.count() == 3


def test_chain_files_as_other_codes_write_them(tmp_path):
    values = draws(NEAR)
    sigma8 = values[:, 1] / np.sqrt(values[:, 0] / 0.3)
    samples(values).saveAsText(str(tmp_path / "getdist" / "run.v2"), make_dirs=True)
    for number, rows in enumerate(np.split(np.column_stack([values[:, 0], sigma8]), 2), 1):
        table = np.column_stack([np.ones((len(rows), 2)), rows])
        np.savetxt(
            tmp_path / f"cobaya.{number}.txt", table, header="weight minuslogpost omm sigma8"
        )
    write_chain(tmp_path / "mc", values)
    write_chain(tmp_path / "mc_2", draws(FAR))  # another chain, and not the second of mc
    for path in (
        "getdist",
        "getdist/run.v2",
        "cobaya",
        "cobaya.2.txt",
        "mc_1.txt",
        "mc.paramnames",
    ):
        columns = compared(tmp_path / path, path, rename={"omm": "Omega_m"}).columns
        np.testing.assert_allclose([columns["Omega_m"], columns["S8"]], values.T, rtol=1e-6)


def test_burn_in_is_noticed_and_dropped(tmp_path):
    values = draws(NEAR)
    values[:200] += np.linspace(0.3, 0, 200)[:, None]
    root = write_chain(tmp_path / "c", values, costs=np.sum((values - NEAR) ** 2, 1) / SD**2 / 2)
    assert "burn-in" in compared(root, "c").warnings[0]
    trimmed = compared(root, "c", burn_in=0.25)
    assert (len(trimmed.weights), trimmed.warnings) == (3000, [])


@pytest.mark.parametrize(
    ("chain", "options", "message"),
    [
        ({"weights": -1}, {}, "weights .* not negative"),
        ({"weights": np.r_[1e3, np.ones(3999)]}, {}, "25 effective samples"),
        ({"names": "omegam"}, {}, "has 4 columns"),
        ({"names": "x\nx"}, {}, "names x twice"),
        ({"names": "x\ny"}, {}, "have 0 parameters"),
        ({"names": "offset_Omega_m\noffset_S8"}, {}, "blind run's chain"),
        ({"values": draws(FAR) * np.r_[np.nan, np.ones(3999)][:, None]}, {}, "not always finite"),
        ({"values": draws(FAR)[:, [0, 0]]}, {}, "follows from the others"),
        ({}, {"parameters": ["Omega_m", "S8", "sigma8"]}, "follows from the others"),
        ({}, {"parameters": ["s8"]}, "Did you mean 'S8'"),
        ({}, {"rename": {"typo": "S8"}}, "Cannot rename typo"),
        ({}, {"burn_in": 30}, "from 0 to below 1"),
    ],
)
def test_bad_chains_are_refused(tmp_path, chain, options, message):
    root = write_chain(tmp_path / "c", **{"values": draws(FAR)} | chain)
    with pytest.raises(sixpt.SixptError, match=message):
        sixpt.tension([samples(draws(NEAR)), root], **options)


def test_bad_paths_are_refused(tmp_path):
    root = write_chain(tmp_path / "c", draws(NEAR))
    (tmp_path / "empty").mkdir()
    (tmp_path / "bare.txt").write_text("# weight Omega_m S8\n1 0.3 0.8\n")
    for runs, message in [
        ([root], "2 to 40 runs"),
        ([root, root], "given twice"),
        ([root, tmp_path / "no" / "such"], "Check the path"),
        ([root, tmp_path / "bare.txt"], "bare.paramnames: is missing"),
        ([root, tmp_path / "empty"], "no finished sixpt run"),
    ]:
        with pytest.raises(sixpt.SixptError, match=message):
            sixpt.tension(runs)
