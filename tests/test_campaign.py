"""Campaigns: biases against an independent estimate, failures, reruns, and a real cluster."""

import json
import os
import signal
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from small_surveys import SHEAR, write
from typer.testing import CliRunner

import sixpt
from sixpt import SixptError
from sixpt.campaign.execution import _analysis
from sixpt.campaign.plan import plan_campaign
from sixpt.cli.app import app
from sixpt.config.campaign import load_campaign

CONFIG = SHEAR | {"baryons": {"components": 0, "library": {"size": 10}}, "sampler": {"chains": 4}}
CAMPAIGN = {
    "title": "<b>mine</b>",
    "config": "config.yaml",
    "runs": {
        "plain": {"published": {"Omega_m": [0.28, 0.01, 0.03]}},
        "broken": {"set": {"parameters.H0": 200}},
    },
    "simulations": {"truths": {"baryons": {"weak": "spk:0.8"}}},
    "parts": {
        "real": {
            "title": "Real",
            "runs": ["plain"],
            "figures": [{"label": "Contours", "kind": "contours", "runs": ["plain"]}],
        }
    },
}
MEMBERS = ("runs/plain", "simulations/default/none", "simulations/default/weak")


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    write(folder := tmp_path_factory.mktemp("campaign"), CONFIG)
    return Path(write(folder, CAMPAIGN, "campaign.yaml"))


@pytest.fixture(scope="module")
def local(file):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOKY_MAX_CPU_COUNT", "1")
        yield sixpt.run_campaign(file, file.parent / "out", progress=False)


def test_a_failed_member_is_reported_and_the_rest_go_on(local):
    assert list(local.failures) == ["runs/broken"] and "H0" in local.failures["runs/broken"]
    assert all(sixpt.load_run(local.report.parent / name).converged for name in MEMBERS)
    page = local.report.read_text()
    assert "runs/broken failed" in page and "<b>mine" not in page
    assert page.count("data:image/png") == 2


def test_the_bias_agrees_with_importance_sampling(local, file):
    """The clean run's samples, weighted by the change in the data, give the shift again."""
    (bias,) = local.biases
    clean = sixpt.load(file.parent / "config.yaml")
    dirty = sixpt.load(file.parent / "config.yaml", {"baryons.data_scenario": "spk:0.8"})
    samples = sixpt.load_run(local.report.parent / MEMBERS[1]).samples
    pull = np.linalg.solve(clean.covariance, dirty.data - clean.data)
    points = [{n: samples[n][i] for n in clean.sampled} for i in range(len(samples["S8"]))]
    log_weights = np.array([clean.predict(point) @ pull for point in points])
    plane = np.array([samples["Omega_m"], samples["S8"]])
    shift = np.average(plane, 1, np.exp(log_weights - log_weights.max())) - plane.mean(axis=1)
    expected = np.sqrt(shift @ np.linalg.solve(np.cov(plane), shift))
    assert expected > 0.3 and bias.bias_2d == pytest.approx(expected, abs=0.15)
    assert (bias.budget, bias.bias_q1, bias.within_budget) == (0.3, None, False)


def test_published_numbers_are_compared(local):
    mean = sixpt.load_run(local.report.parent / "runs/plain").samples["Omega_m"].mean()
    (number,) = json.loads(local.report.with_suffix(".json").read_text())["numbers"]["real"]
    assert number["sigma"] == pytest.approx((mean - 0.28) / 0.02)


def test_a_rerun_does_only_what_is_missing(local, file):
    out = local.report.parent
    (out / MEMBERS[2] / "summary.json").unlink()
    kept = [(out / name / "samples.npz").stat().st_mtime_ns for name in MEMBERS[:2]]
    result = CliRunner().invoke(app, ["campaign", str(file), "--out", str(out)])
    assert result.exit_code == 1 and "runs/broken failed" in result.output
    assert [(out / name / "samples.npz").stat().st_mtime_ns for name in MEMBERS[:2]] == kept
    assert sixpt.load_run(out / MEMBERS[2]).converged


def test_a_member_can_get_its_own_report(local):
    folder = local.report.parent / "runs/plain"
    chain = (folder / "chain_1.txt").read_text()
    sixpt.load(folder / "config.yaml").sample(folder, progress=False)
    assert (folder / "report.html").exists() and (folder / "chain_1.txt").read_text() == chain


def test_a_cluster_that_loses_a_worker_gives_the_local_result(local, file, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        cluster.get_client() as client,
    ):
        pids, killed = client.run(os.getpid), []

        def kill_a_busy_worker():
            while not list(tmp_path.rglob("checkpoint.npz")):
                time.sleep(0.01)
            killed.append(next(worker for worker, tasks in client.processing().items() if tasks))
            os.kill(pids[killed[0]], signal.SIGKILL)

        threading.Thread(target=kill_a_busy_worker, daemon=True).start()
        found = sixpt.run_campaign(
            file, tmp_path, scheduler=cluster.scheduler_address, progress=False
        )
    assert killed and found.failures == local.failures
    for name in MEMBERS:
        there, here = (sixpt.load_run(f.report.parent / name).samples for f in (found, local))
        np.testing.assert_array_equal(there["S8"], here["S8"])


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"parts.real.runs": ["plan"]}, "Did you mean 'plain'"),
        ({"runs.plain.emulator": "fast"}, "defines none"),
        ({"emulators.spare": {}}, "nothing uses it"),
        ({"parts.real.numbers": [{"label": "x", "kind": "shift", "k": 1}]}, "runs, parameter"),
        ({"simulations.choices.a.recentre_prior": True}, "needs Q1"),
        ({"simulations.truths.baryons": {"a b": "spk:0.5", "a/b": "spk:0.6"}}, "share the folder"),
        ({"runs": {"../up": {}}}, "should match pattern"),
        ({"simulations.set": {"data": {"file": "real.fits"}}}, "remove data.simulate"),
        ({"config": "dmeo"}, "Did you mean 'demo'"),
    ],
)
def test_mistakes_are_refused_before_any_work(file, tmp_path, overrides, message):
    with pytest.raises(SixptError, match=message):
        sixpt.run_campaign(file, tmp_path / "out", overrides)
    assert not (tmp_path / "out").exists()


def test_a_recentred_prior_follows_each_scenario(tmp_path):
    simulations = {
        "truths": {"baryons": ["spk:0.4", "spk:0.7"], "nonlinear": ["hmcode2020"]},
        "choices": {"own": {"recentre_prior": True}},
    }
    campaign = load_campaign(write(tmp_path, {"config": "demo", "simulations": simulations}))
    grid = plan_campaign(campaign, (), tmp_path).grid
    centres = [10 ** point.member.settings["baryons.relation.log_y_mean"] for point in grid]
    assert centres == pytest.approx([0.4, 0.4, 0.7, 0.7], rel=1e-3)
    assert all(p.reference.settings == p.member.settings and not p.reference.truth for p in grid)


def test_the_paper_is_a_campaign(data_folder, tmp_path):
    campaign = load_campaign("xu-2025")
    assert len(plan_campaign(campaign, ["table-3"], tmp_path).members) == 14
    for name, run in campaign.runs.items():
        settings = {key: value for key, value in run.set.items() if key != "sampler.reweight"}
        analysis = sixpt.load(run.config or campaign.config, settings)
        assert set(run.published) <= {*analysis.sampled, "S8", "sigma8"}, name


def test_a_truth_changes_the_data_and_nothing_else(tmp_path):
    psf = {"file": "config.yaml", "subtract": "best_fit"}
    write(tmp_path, SHEAR | {"data": {"simulate": {}, "psf": psf}})
    simulations = {
        "truths": {"baryons": ["spk:0.5"], "nonlinear": ["hmcode2020"]},
        "choices": {"noisy": {"set": {"data.simulate": {"noise_seed": 1}}}},
    }
    file = write(tmp_path, {"config": "config.yaml", "simulations": simulations}, "campaign.yaml")
    grid = plan_campaign(load_campaign(file), (), tmp_path).grid
    clean, *_, both = (_analysis(point.member, str(tmp_path)) for point in grid)
    assert clean.config.data.psf is None
    assert both.config.data.simulate.nonlinear == "hmcode2020"
    assert both.config.data.simulate.noise_seed == 1
    assert both.baryons.data_scenario and both.sampled == clean.sampled


def test_published_values_of_a_run_that_is_only_drawn_are_compared(file, tmp_path):
    plan = plan_campaign(load_campaign(file, {"parts.real.runs": []}), (), tmp_path)
    assert plan.parts["runs"].runs == ["plain", "broken"]
