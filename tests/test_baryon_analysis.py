"""Feedback in an analysis: the config, the model, PC files, chains, figures and commands."""

import csv

import jax
import numpy as np
import pytest
from small_surveys import SHEAR, write
from typer.testing import CliRunner

import sixpt
from sixpt import SixptError
from sixpt.baryons import pca, spk
from sixpt.baryons.relation import Relation
from sixpt.baryons.scenario import Scenario
from sixpt.cli.app import app
from sixpt.config.loading import dump_config
from sixpt.likelihood.gaussian import precision_matrix
from sixpt.report.figures import save_figure
from sixpt.tasks import baryon_figures, baryons

NORMAL = np.random.default_rng(0).standard_normal(20_000)
NORMAL = (NORMAL - NORMAL.mean()) / NORMAL.std()


@pytest.fixture(scope="module")
def reference_precision(reference_covariance):
    return precision_matrix(reference_covariance["covariance"], reference_covariance["point_mass"])


@pytest.fixture(scope="module")
def pc_file(demo, tmp_path_factory):
    baryons.save_pcs(demo, path := tmp_path_factory.mktemp("pcs") / "demo.npz")
    return {"baryons.pcs": str(path)}


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    """A user's library: twelve tables in a folder, with their baryon fractions."""
    folder = tmp_path_factory.mktemp("library")
    lines = []
    for index, scenario in enumerate(spk.spk_library(12, 3)):
        a, log_k, values = scenario.log10_ratio
        header = " ".join(["logk", *(f"z{1 / x - 1:.4f}" for x in a)])
        np.savetxt(folder / f"run{index}.dat", np.column_stack([log_k, values.T]), header=header)
        lines.append(f"RUN{index},{scenario.baryon_fraction}")
    (folder / "fractions.csv").write_text("\n".join(lines))
    return {"tables": str(folder), "baryon_fractions": str(folder / "fractions.csv")}


def test_simulations_change_the_vector_as_in_the_references(des, references, delta_chi2):
    points = [point for point in references.values() if "simulation" in point]
    changes = des.baryons.changes([des.baryons.scenario(p["simulation"]) for p in points])
    assert len(points) == 11
    for point, change in zip(points, changes, strict=True):
        expected = point["vector"] - references["fiducial"]["vector"]
        assert delta_chi2(change - expected) < 0.05, point["name"]


def test_published_amplitudes(des, reference_precision):
    changes = des.baryons.changes([des.baryons.scenario(n) for n in ("Illustris", "cOWLS T8.7")])
    q1 = pca.amplitudes(changes, des.baryons.pcs, reference_precision)[:, 0]
    assert q1 == pytest.approx([0.095, 0.137], abs=0.007)


def test_spk_library_agrees_with_the_published_pc_and_relation(des, reference_precision):
    scenarios, published = des.baryons.training, des.baryons.pcs
    changes = des.baryons.changes(scenarios)
    pair = np.array(
        [pca.principal_components(changes, reference_precision, scenarios, 1)[0], published[0]]
    )
    gram = pair @ reference_precision @ pair.T
    assert gram[0, 1] / np.sqrt(gram[0, 0] * gram[1, 1]) > 0.98
    y = np.array([scenario.baryon_fraction for scenario in scenarios])
    q1 = pca.amplitudes(changes, published, reference_precision)[:, 0]
    offsets = np.log10(Relation(0.0042, 0.36).baryon_fraction(q1) / y)
    for low in np.arange(0.35, 0.79, 0.05):
        assert np.sqrt(np.mean(offsets[(low < y) & (y <= low + 0.05)] ** 2)) < 0.04


def test_published_pcs_give_the_papers_suppression(des):
    band = baryons.suppression(des, {"Q1": 0.038 + 0.016 * NORMAL}, k=[1, 5])
    assert band.median == pytest.approx([0.95, 0.90], abs=0.01)  # Sec. VII.1
    assert des.baryons.fraction_prior[1:] == (-0.285, 0.082)


def test_a_constant_ratio_scales_shear_in_limbers_approximation(tmp_path):
    (path := tmp_path / "constant.txt").write_text("logk z0\n-1 -0.1\n0 -0.1")
    shear, point = sixpt.load(write(tmp_path, SHEAR)), {"Omega_m": 0.34}
    found, plain = baryons.predict_with(shear, path, point), np.asarray(shear.predict(point))
    np.testing.assert_allclose(found, 10**-0.1 * plain, rtol=1e-9)


def test_scenario_in_the_model_and_its_gradient(demo):
    analysis = sixpt.load("demo", {"baryons.model_scenario": "spk:0.3"})
    assert "Q1" not in analysis.sampled

    def predict(omega_m):
        return analysis.predict({"Omega_m": omega_m})

    (value, slope), step = jax.jvp(predict, (0.31,), (1.0,)), 1e-6
    above, here, below = (
        baryons.predict_with(demo, "spk:0.3", {"Omega_m": 0.31 + x}) for x in (step, 0, -step)
    )
    np.testing.assert_allclose(value, here, rtol=1e-9)
    error = demo.uncertainty.delta_chi2(slope - (above - below) / (2 * step))
    assert error < 1e-8 * demo.uncertainty.delta_chi2(slope)


def test_scenario_in_simulated_data_replaces_the_pcs(demo):
    analysis = sixpt.load("demo", {"baryons.data_scenario": "spk:0.3", "baryons.prior": "wide"})
    np.testing.assert_allclose(analysis.data, baryons.predict_with(demo, "spk:0.3"), rtol=1e-9)
    fit = baryons.project(demo, "spk:0.3")["spk:0.3"]
    assert analysis.truth["Q1"] == pytest.approx(fit.amplitudes[0])
    left = analysis.data - demo.predict({"Q1": fit.amplitudes[0]})
    assert demo.uncertainty.delta_chi2(left) == pytest.approx(fit.residual[0], rel=1e-6)
    assert fit.residual[0] < 0.01 * fit.delta_chi2
    assert analysis.prior.bounds["Q1"] == (-20, 20)


def test_demo_loads_without_building_anything_and_is_centred_on_its_prior(demo):
    fresh = sixpt.load("demo")
    assert "Q1" in fresh.sampled
    assert "model" not in vars(fresh) and "covariance" not in vars(fresh.uncertainty)
    prior = demo.baryons.fraction_prior
    assert prior.log_density(demo.fiducial["Q1"]) > -0.5 * 0.2**2
    one_sd = prior.relation.amplitude(prior.baryon_fraction([0, 1]))
    assert demo.log_prior({"Q1": one_sd[0]}) - demo.log_prior({"Q1": one_sd[1]}) == pytest.approx(
        0.5
    )


def test_each_mode_put_through_the_model_gives_its_pc(demo):
    step, feedback = 1e-4, demo.baryons
    for index in range(2):
        mode = feedback.calibration.mode(index)
        scenario = Scenario("mode", mode._replace(values=np.log10(1 + step * mode.values)))
        error = feedback.changes([scenario])[0] / step - feedback.pcs[index]
        size = demo.uncertainty.delta_chi2(feedback.pcs[index])
        assert demo.uncertainty.delta_chi2(error) < 1e-3 * size


def test_users_library_gives_q1_the_same_scale_and_scenarios_can_be_held_out(demo, tables):
    whole = sixpt.load("demo", {"baryons.library": tables})
    own, usual = (baryons.project(a, "spk:0.5")["spk:0.5"].amplitudes[0] for a in (whole, demo))
    assert own == pytest.approx(usual, rel=0.05)
    assert whole.prior.bounds["Q1"] == pytest.approx(demo.prior.bounds["Q1"], rel=0.3)
    few = [f"run{index}" for index in range(3, 12)]
    split = sixpt.load(
        "demo", {"baryons.library": tables, "baryons.hold_out": few, "baryons.prior": "wide"}
    )
    fits = baryons.project(split, ["run1", "run11"])
    assert split.baryons.names == ["Q1", "Q2", "Q3"]
    assert fits["run1"].residual[-1] < 1e-8 < 1e-3 < fits["run11"].residual[-1]


def test_pc_file_restores_the_pcs_prior_and_modes(demo, pc_file):
    loaded, samples = sixpt.load("demo", pc_file), {"Q1": 0.02 * NORMAL}
    assert np.array_equal(loaded.baryons.pcs, demo.baryons.pcs)
    assert loaded.baryons.fraction_prior == demo.baryons.fraction_prior
    assert np.array_equal(baryons.suppression(loaded, samples), baryons.suppression(demo, samples))
    shear = sixpt.load("demo", pc_file | {"probes": "shear", "baryons.tighter_cuts": True})
    assert np.array_equal(shear.baryons.pcs, demo.baryons.pcs[:, demo.rows.locate(shear.rows, "")])
    with pytest.raises(SixptError, match="already exists"):
        baryons.save_pcs(demo, pc_file["baryons.pcs"])


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"probes": "shear"}, "tighter_cuts: true"),
        ({"cuts.scales": []}, "has nothing for"),
        ({"survey.angles.max_arcmin": 200}, "has nothing for"),
        ({"survey.sources.gaussians": [[0.35, 0.12], [0.7, 0.17], [0.95, 0.25]]}, "source_2"),
        ({"baryons.hold_out": ["spk_001"]}, "already fixes the library"),
    ],
)
def test_pc_file_is_refused_for_another_analysis(pc_file, overrides, message):
    with pytest.raises(SixptError, match=message):
        sixpt.load("demo", pc_file | overrides)


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"data_scenario": "ilustris"}, "Did you mean 'Illustris'"),
        ({"data_scenario": "spk:0.05"}, "Y_b from 0.15 to 0.92"),
        ({"data_scenario": "absent.dat"}, "there is no file"),
        ({"hold_out": ["spk_400"]}, "hold_out: there is no scenario"),
        ({"model_scenario": "spk:0.5", "components": 1}, "count twice"),
        ({"components": 0, "prior": "wide"}, "has no effect"),
        ({"components": 11, "library": {"size": 10}}, "only 10 PCs"),
        ({"relation": {"q_b": 0.004, "q_p": 0.4, "log_y_sd": 0.08}}, "another scale"),
        ({"relation": {"log_y_mean": -0.3, "log_y_sd": 0.1}, "scaling_relations": {}}, "no effect"),
        ({"relation": {"log_y_mean": 0.52}}, "log_y_mean"),
        ({"library": {"name": "hydro", "seed": 1}}, "go with name: spk"),
        ({"fiducial": {"q1": 0}}, "takes Q1"),
    ],
)
def test_config_errors_come_at_load(section, message):
    with pytest.raises(SixptError, match=message):
        sixpt.load("demo", {"baryons": section})


def test_library_without_fractions_needs_the_wide_prior(tables):
    with pytest.raises(SixptError, match=r"set baryons\.prior: wide"):
        sixpt.load("demo", {"baryons.library": [tables["tables"] + "/run0.dat"]})


def test_resolved_config_loads_again(tables, tmp_path):
    overrides = {"baryons.library": tables, "baryons.scaling_relations": "erosita"}
    config = sixpt.load("demo", overrides).config
    (path := tmp_path / "config.yaml").write_text(dump_config(config))
    assert sixpt.load(path).config.baryons == config.baryons


def test_band_and_tension_of_a_gaussian_posterior(demo):
    q1 = baryons.project(demo, "spk:0.4")["spk:0.4"].amplitudes[0]
    samples = {"Q1": q1 + 0.1 * q1 * NORMAL}
    for z in (0, 0.7):
        band = baryons.suppression(demo, samples, z, [0.5, 1, 3])
        assert band.median == pytest.approx(spk.spk_scenario(0.4).ratio(band.k, z), abs=0.02)
        assert band.upper_68 - band.lower_68 == pytest.approx(0.2 * (1 - band.median), rel=0.03)
    weaker = baryons.tensions(demo, {"Q1": q1 - 0.03 + 0.01 * NORMAL}, "spk:0.4")
    assert weaker["spk:0.4"].sigma == pytest.approx(3)
    for arguments in ((samples, -1), (samples, 0, [1000]), ({},), ({"Q1": [np.nan, 1]},)):
        with pytest.raises(SixptError):
            baryons.suppression(demo, *arguments)


def test_report_figures_need_no_data_folder(demo, monkeypatch, tmp_path):
    monkeypatch.setenv("SIXPT_DATA", str(tmp_path))
    strength, band = baryon_figures.posterior_exhibits(demo, {"Q1": 0.03 + 0.01 * NORMAL})
    assert "Q1 = 0.0300 ± 0.0100" in strength.caption
    assert "spk:0.36" in [text.get_text() for text in band.figure.legends[0].texts]
    assert not list(tmp_path.iterdir())
    assert baryon_figures.posterior_exhibits(sixpt.load("demo", {"parameters.Q1": 0}), {}) == []


def test_other_results_are_drawn_with_their_names_as_text(demo, tmp_path):
    (path := tmp_path / "others.csv").write_text("$\\bad$,1,0.8,0.9\n$\\bad$,5,0.7,0.8")
    runs = {"run": (demo, {"Q1": 0.01 * NORMAL})}
    figure = baryon_figures.compare_posteriors(runs, 0.5, "spk:0.5", [path])["comparison"].figure
    save_figure(figure, tmp_path / "comparison.png")
    assert figure.axes[0].collections[-1].get_paths()[0].vertices[:, 1].min() == 0.7


def command(*arguments):
    result = CliRunner().invoke(app, ["baryons", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_commands_agree_with_python(demo, tmp_path):
    command("pca", "demo", "--out", tmp_path / "pcs.npz")
    assert "6 PCs from 400 scenarios (SP(k))" in command("describe", tmp_path / "pcs.npz")
    command("amplitudes", "demo", "library", "--out", tmp_path / "q.csv")
    rows = list(csv.DictReader((tmp_path / "q.csv").read_text().splitlines()))
    assert [float(row["Q2"]) for row in rows] == pytest.approx(
        demo.baryons.calibration.amplitudes[:, 1]
    )
    command("apply", "demo", "spk:0.3", "--out", tmp_path / "vector.csv")
    vector = np.loadtxt(tmp_path / "vector.csv", delimiter=",", skiprows=1, usecols=-1)
    assert np.array_equal(vector, baryons.predict_with(demo, "spk:0.3"))
    assert f"q_p = {demo.baryons.fitted_relation.q_p:.3g}" in command("prior", "demo")
    assert "f_gas = 0.042" in command("fraction", "--set", "baryons.scaling_relations=erosita")


def test_plot_command_never_overwrites_unasked(tmp_path):
    command("plot", "demo", "--scenario", "spk:0.5", "--out", tmp_path)
    assert {path.stem for path in tmp_path.iterdir()} == {"scenarios", "amplitudes", "relation"}
    with pytest.raises(SixptError, match="already exists"):
        command("plot", "demo", "--out", tmp_path)
