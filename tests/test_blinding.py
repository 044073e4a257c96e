"""A blind run shows no value until it is unblinded, and is unblinded only if it should be."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import stats
from small_surveys import SHEAR, no_survey, write
from typer.testing import CliRunner

import sixpt
from sixpt import SixptError
from sixpt.cli.app import app
from sixpt.inference import criteria
from sixpt.tasks.partitions import partition_configs

TRUTH = {"Omega_m": 0.2371, "As_1e9": 3.437, "Q1": 0.0733}
HIDDEN = (*TRUTH, "sigma8", "S8")
NUMBER = re.compile(r"(?<![\w.])-?\d+\.\d+(?:e[-+]?\d+)?")


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.fixture(scope="module")
def blind(tmp_path_factory):
    """A folder of all that the commands print and write, and the ticks of all that they draw."""
    inputs, folder = tmp_path_factory.mktemp("inputs"), tmp_path_factory.mktemp("outputs")
    entries = SHEAR | {"baryons": {"prior": "wide", "library": {"size": 10}}}
    mock = sixpt.simulate(sixpt.load(write(inputs, entries, "mock.yaml")), TRUTH, seed=3)
    np.savetxt(inputs / "data.txt", mock.data)
    sampler = {"ess": 200, "chains": 4}
    config = write(
        inputs, entries | {"data": {"vector": "data.txt"}, "blind": True, "sampler": sampler}
    )
    run, axes, save = folder / "run", [], Figure.savefig

    def recording(figure, *arguments, **options):
        for each in figure.axes:
            axes.extend(
                [(each.get_xlabel(), each.get_xlim()), (each.get_ylabel(), each.get_ylim())]
            )
        save(figure, *arguments, **options)

    files = "--out", folder / "S8.json", "--figure", folder / "S8.png"
    commands = [
        ("run", config, "--out", run),
        ("fit", config, "--out", folder / "fit.json"),
        ("profile", run, "S8", "--points", 4, *files),
        ("plot", run, run, "--out", folder / "runs.png", "--params", "S8,Omega_m,Q1,m_1"),
        ("unblind", run, "--check", "--no-partitions"),
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Figure, "savefig", recording)
        results = [invoke(*command) for command in commands]
    assert [result.exit_code for result in results] == [0, 0, 0, 0, 3], results
    (folder / "terminal.txt").write_text("\n".join(result.output for result in results))
    return folder, axes


@pytest.fixture
def run(blind, tmp_path):
    return sixpt.load_run(shutil.copytree(blind[0] / "run", tmp_path / "run"))


def moved(run, sigma):
    """Another run, whose S8 lies this far away in the sum of both covariances."""
    true = run.revealed()
    precision = np.linalg.inv(2 * np.cov(true.samples["S8"], true.samples["Omega_m"]))
    chains = true.chains | {"S8": true.chains["S8"] + sigma / precision[0, 0] ** 0.5}
    return replace(true, chains=chains, log_posterior=run.log_posterior + 1, folder=None)


def leaks(folder, summary):
    """The numbers in any file that are a hidden parameter's mean, best fit or quantile."""
    found = []
    for path in (path for path in folder.rglob("*") if path.suffix not in ("", ".png", ".npz")):
        text = re.sub(r"base64,[^\"]*|<style>.*</style>", "", path.read_text(), flags=re.S)
        if path.name.startswith(
            "chain_"
        ):  # a column may pass through any number, but not sit on it
            text = " ".join(f"{mean:.8f}" for mean in np.loadtxt(path).mean(axis=0))
        for number in NUMBER.findall(text):
            decimals = len(number.partition(".")[2])
            for name in HIDDEN:
                entry = summary["parameters"][name]
                values = [value for key, value in entry.items() if key not in ("sd", "ess")]
                precise = 10.0**-decimals < entry["sd"] / 10
                if precise and np.abs(
                    np.subtract(values, float(number))
                ).min() < 0.6 * 10.0 ** -min(decimals, 6):
                    found.append((path.name, name))
    return set(found)


def test_no_output_of_a_blind_run_holds_a_value(blind, run):
    folder, axes = blind
    opened = sixpt.unblind(run, [moved(run, 1)], progress=False)
    parameters = opened.summary["parameters"]
    for name, value in TRUTH.items():
        assert abs(parameters[name]["mean"] - value) < 3 * parameters[name]["sd"]
    assert leaks(folder, opened.summary) == set()
    assert leaks(run.folder, opened.summary) >= {("summary.json", "S8"), ("report.html", "Q1")}

    named = [
        (label, ends) for label, ends in axes if re.search(r"Omega|S_?8|sigma_?8|Q|A_?.*s", label)
    ]
    assert len(named) > 15
    assert all(re.search("delta|offset_", label) and low < 0 < high for label, (low, high) in named)
    for path in (folder / "run").glob("*.npz"):
        for array in np.load(path).values():
            if array.dtype == float and array.size:
                assert not any(
                    np.isclose(array, parameters[n]["mean"], 1e-9, 0).any() for n in HIDDEN
                )
    stored = sixpt.load_run(folder / "run")
    assert not set(HIDDEN) & {*stored.samples, *stored.bounds, *stored.to_getdist().index}
    assert all(abs(stored.samples[f"offset_{name}"].mean()) < 1e-12 for name in HIDDEN)


def test_commands_that_would_show_a_value_refuse(run, tmp_path):
    for command in (
        ("baryons", "suppression", run.folder),
        ("baryons", "tension", run.folder, "spk:0.5"),
        ("baryons", "plot-runs", run.folder, "--out", tmp_path / "figures"),
        ("profile", run.folder, "S8", "--between", 0.7, 0.9),
    ):
        assert "is blind" in str(invoke(*command).exception)
    with pytest.raises(SixptError, match="is blind"):
        sixpt.plot([run, moved(run, 0)])


def test_each_criterion_can_fail_alone(run):
    def failed(partition=moved(run, 2.9), **summary):  # noqa: B008
        (run.folder / "summary.json").write_text(json.dumps(run.summary | summary))
        return sixpt.check_blind(run.folder, [partition], analysis=analysis).failed

    analysis = sixpt.load(run.folder / "config.yaml")
    assert failed() == []
    assert failed(moved(run, 3.1)) == ["consistency"]
    assert failed(p_value=0.009) == ["goodness of fit"]
    assert failed(r_minus_1=0.021) == ["convergence"]
    with pytest.raises(SixptError, match="repeats a run"):
        failed(run)
    with pytest.raises(SixptError, match="another posterior"):
        sixpt.check_blind(run, [], analysis=analysis.with_likelihood(lambda params: -9.0))


def test_a_failed_check_keeps_the_run_blind_unless_overridden_on_record(run):
    before = {path.name: path.read_bytes() for path in run.folder.iterdir()}
    refused = invoke("unblind", run.folder, "--no-partitions")
    assert refused.exit_code == 3
    assert "FAILED  consistency" in refused.output
    assert before == {path.name: path.read_bytes() for path in run.folder.iterdir()}

    assert invoke("unblind", run.folder, "--no-partitions", "--override", "a <test>").exit_code == 0
    opened = sixpt.load_run(run.folder)
    record = json.loads((run.folder / "unblinding.json").read_text())
    assert record == opened.summary["unblinding"]
    assert (record["overridden"], record["reason"]) == (["consistency"], "a <test>")
    assert "a &lt;test&gt;" in (run.folder / "report.html").read_text()
    assert opened.samples["S8"] == pytest.approx(run.revealed().samples["S8"])
    assert invoke("baryons", "suppression", run.folder).exit_code == 0
    assert "was unblinded on" in str(invoke("unblind", run.folder).exception)


@given(st.sampled_from([-1, 1]), st.floats(0.02, 0.2), st.integers(0, 99))
def test_piling_is_a_peak_on_a_bound_and_not_a_tail_or_a_filled_prior(side, width, seed):
    rng = np.random.default_rng(seed)
    prior = rng.uniform(-1, 1, 4000)

    def piled(inside):
        """Of a Gaussian that peaks this many sd inside the bound."""
        distance = stats.truncnorm.rvs(
            -inside, np.inf, inside * width, width, 4000, random_state=rng
        )
        return criteria.is_piled(side * (1 - distance), (-1, 1), prior)

    assert piled(-1) and piled(0)
    assert not piled(1.5) and not piled(4)
    assert not criteria.is_piled(rng.uniform(-1, 1, 1000), (-1, 1), prior)


@pytest.mark.parametrize(
    ("probes", "expected"),
    [
        ("6x2pt", {"shear": 2, "3x2pt": 4, "c3x2pt": 3}),
        ("3x2pt", {"shear": 2, "2x2pt": 2}),
        ("shear", {"xi_plus": 1, "xi_minus": 1}),
        (["c_kk"], {}),
    ],
)
def test_the_usual_partitions(probes, expected):
    configs = partition_configs(sixpt.load("demo", {"probes": probes, "blind": True}))
    assert {name: len(sixpt.Analysis(c).rows.probes) for name, c in configs.items()} == expected
    assert all(config.blind for config in configs.values())


def test_external_data_are_a_partition_of_their_own(data_folder):
    analysis = sixpt.load("demo", {"probes": "3x2pt", "external": ["p-act"]})
    parts = {name: sixpt.Analysis(config) for name, config in partition_configs(analysis).items()}
    assert set(parts) == {"external", "survey", "shear", "2x2pt"}
    assert parts["survey"].rows == analysis.rows and not parts["survey"].terms
    assert "tau" in parts["external"].sampled and not parts["external"].rows


def test_a_psf_correction_stays_with_the_partitions_that_have_shear():
    psf = {"file": __file__, "subtract": "best_fit"}
    configs = partition_configs(sixpt.load("demo", {"data.psf": psf}))
    assert {name for name, config in configs.items() if config.data.psf} == {"shear", "3x2pt"}


@pytest.mark.filterwarnings("ignore::sixpt.runtime.errors.RunWarning")
def test_a_revealed_run_that_goes_on_keeps_its_record(tmp_path):
    def ladder(params):
        return -((params["H0"] - 70) ** 2)

    def analysis(draws):
        overrides = {"blind": True, "parameters.H0": {"flat": [60, 80]}, "sampler.max_draws": draws}
        return sixpt.load(no_survey(tmp_path), overrides).with_likelihood(ladder, n_data=5)

    short = analysis(50)
    run = short.sample(out := tmp_path / "run", progress=False)
    assert not run.converged and sixpt.plot([out, run]).axes[0].get_xlim()[1] < 10
    sixpt.unblind(out, [], override="in a hurry", analysis=short, progress=False)
    longer = analysis(100).sample(out, progress=False)
    assert longer.summary["unblinding"]["reason"] == "in a hurry" and "H0" in longer.samples
