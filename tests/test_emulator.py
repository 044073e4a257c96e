"""A small emulator from end to end, against the exact model."""

import shutil
from dataclasses import replace

import jax
import numpy as np
import pytest
from small_surveys import SHEAR, write
from typer.testing import CliRunner

import sixpt
from sixpt.assembly.emulator import in_double_precision
from sixpt.cli.app import app
from sixpt.emulator.file import TrainedEmulator
from sixpt.emulator.training import Training
from sixpt.likelihood.posterior import Posterior
from sixpt.runtime.compiled import bind
from sixpt.runtime.errors import RunWarning
from sixpt.tasks import emulator_points

SURVEY = SHEAR | {
    "probes": ["xi_plus", "xi_minus", "gamma_t"],
    "survey": SHEAR["survey"] | {"lenses": {"gaussians": [[0.4, 0.1]]}},
    "covariance": SHEAR["covariance"]
    | {"footprint": {"area_deg2": 1500}, "lens_density_per_arcmin2": [0.1]},
    "parameters": SHEAR["parameters"]
    | {
        "A_IA": {"fiducial": 0.5, "flat": [-2, 2]},
        "dz_source_1": {"gaussian": [0, 0.005]},
        "bias_1": {"fiducial": 1.5, "flat": [0.8, 3]},
    },
}
SIZES = {"samples": 2000, "validation": 200, "epochs": 25, "width": 12, "blocks": 1}
POINT = {"Omega_m": 0.33, "As_1e9": 1.9, "A_IA": -0.4, "dz_source_1": 0.02, "bias_1": 1.8}
POINT |= {"m_1": 0.1}


class Interrupted(Exception):
    pass


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    return write(tmp_path_factory.mktemp("emulator"), SURVEY)


@pytest.fixture(scope="module")
def exact(config):
    return sixpt.load(config)


@pytest.fixture(scope="module")
def history(exact, tmp_path_factory):
    """A training that is stopped as its second group starts, and then repeated."""
    path, events = tmp_path_factory.mktemp("trained") / "small.npz", []
    epochs = Training.epochs

    def in_this_process(function, items, scheduler):
        events.append(("tasks", len(items)))
        return ((item, function(item)) for item in items)

    def stopping_once(training, progress):
        events.append(("epoch", progress.epoch))
        if len(events) == 3:
            raise Interrupted
        return epochs(training, progress)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(emulator_points, "run_tasks", in_this_process)
        patch.setattr(Training, "epochs", stopping_once)
        with pytest.raises(Interrupted):
            sixpt.train_emulator(exact, path, **SIZES, progress=False)
        assert not path.exists()
        trained = sixpt.train_emulator(exact, path, **SIZES, progress=False)
    return path, trained, events


@pytest.fixture(scope="module")
def path(history):
    return history[0]


@pytest.fixture(scope="module")
def emulated(config, path):
    return sixpt.load(config, {"emulator": path})


def test_a_stopped_training_repeats_nothing_and_leaves_one_file(history):
    path, _, events = history
    assert events[:3] == [("tasks", 2), ("epoch", 0), ("epoch", 0)]
    assert events[3:] == [("tasks", 0), ("epoch", 38), ("epoch", 0)]
    assert list(path.parent.iterdir()) == [path]


def test_the_file_is_plain_arrays_and_loads_as_it_was(history):
    path, trained, _ = history
    assert all(array.dtype != object for array in np.load(path, allow_pickle=False).values())
    loaded = TrainedEmulator.load(path)
    assert jax.tree.structure(loaded.emulator) == jax.tree.structure(trained.emulator)
    jax.tree.map(np.testing.assert_array_equal, loaded.emulator, trained.emulator)
    assert (loaded.rows, loaded.fingerprint) == (trained.rows, trained.fingerprint)
    assert len(loaded.validation.delta_chi2) == 200 and loaded.validation.median < 0.05


def test_it_follows_the_exact_model(exact, emulated):
    assert exact.uncertainty.delta_chi2(exact.predict(POINT) - exact.data) > 100
    assert exact.uncertainty.delta_chi2(emulated.predict(POINT) - exact.predict(POINT)) < 0.05
    derived = emulated.explored.derived(POINT)
    assert float(derived["S8"]) == pytest.approx(float(exact.derived(POINT)["S8"]), rel=2e-4)


def test_shear_calibration_is_exact_even_where_it_was_fixed(exact, emulated):
    changes = {"m_1": 0.3, "m_2": -0.2}
    expected = exact.predict(changes) / exact.predict()
    np.testing.assert_allclose(emulated.predict(changes) / emulated.predict(), expected, rtol=1e-4)


def test_chi2_is_that_of_the_rows_with_pcs_cuts_and_noise(config, path, tmp_path):
    pcs = np.random.default_rng(0).normal(size=(len(sixpt.load(config).observation.kept), 2)) * 1e-6
    np.savetxt(tmp_path / "pcs.txt", pcs)
    overrides = {
        "emulator": path,
        "probes": ["xi_minus", "gamma_t"],
        "cuts.scales": [{"probe": "xi_minus", "unit": "arcmin", "min": 20}],
        "data.simulate.noise_seed": 1,
        "baryons": {"pcs": tmp_path / "pcs.txt", "components": 2, "prior": "wide"},
    }
    analysis, point = sixpt.load(config, overrides), POINT | {"Q1": 2.0, "Q2": -1.0}
    delta_chi2, model = analysis.uncertainty.delta_chi2, analysis.predict(point)
    assert analysis.point_mass.size
    assert -2 * float(analysis.log_likelihood(point)) == pytest.approx(
        delta_chi2(model - analysis.data), abs=1e-2
    )
    assert delta_chi2(model - bind(Posterior.model, analysis.posterior)(point)) < 0.05


def test_fewer_probes_need_fewer_parameters(config, path, emulated):
    shear = sixpt.load(config, {"emulator": path, "probes": "shear"})
    assert "bias_1" not in (*shear.sampled, *shear.emulation.domain.names)
    point = {name: POINT[name] for name in shear.sampled}
    expected = emulated.predict(point)[emulated.rows.probe != "gamma_t"]
    np.testing.assert_allclose(shear.predict(point), expected, rtol=1e-4)


def test_gradient_against_finite_differences(emulated):
    gradient = jax.jit(jax.grad(emulated.log_posterior))(POINT)
    function = bind(Posterior.log_posterior, in_double_precision(emulated.explored))
    for name, value in POINT.items():
        above, below = (function(POINT | {name: value + step}) for step in (1e-6, -1e-6))
        assert float(gradient[name]) == pytest.approx(float(above - below) / 2e-6, rel=1e-3)


def test_the_domain(emulated):
    shifts = np.array([0, 0.05, 0.5, -0.5])
    assert emulated.outside_emulator({"dz_source_1": shifts}) == 0.5
    assert emulated.outside_emulator({"Omega_m": 0.55, "As_1e9": 4.8}) == 1
    with pytest.warns(RunWarning, match="outside the emulator's domain"):
        emulated.predict({"dz_source_1": 0.5})


def test_a_fixed_parameter_cannot_be_moved(emulated):
    with pytest.raises(sixpt.SixptError, match=r"holds n_s at 0\.97, not 0\.9"):
        emulated.predict({"n_s": 0.9})
    vectors = jax.vmap(emulated.predict)({"n_s": np.array([0.97, 0.9])})
    assert np.isfinite(vectors[0]).all() and np.isnan(vectors[1]).all()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"parameters.n_s": 0.96}, "holds n_s at 0.97"),
        ({"parameters.H0": {"flat": [60, 80]}}, "holds H0 fixed"),
        ({"parameters.dz_source_1": 0.4}, "covers dz_source_1 from"),
        ({"intrinsic_alignment": "tatt"}, "in intrinsic_alignment"),
        ({"projection.non_limber": "lens-source"}, "in the projection of lens-source"),
        ({"survey.lenses.gaussians": [[0.41, 0.1]]}, r"in the n\(z\) of lens_1"),
        ({"survey.angles.bins": 7}, "lacks the row xi_plus"),
        ({"probes": "3x2pt"}, "lacks the row w"),
        ({"probes": "none"}, "no survey to emulate"),
        ({"emulator": None, "sampler.reweight": False}, "goes with an emulator"),
    ],
)
def test_a_mismatched_config_is_refused(config, path, overrides, message):
    with pytest.raises(sixpt.SixptError, match=message):
        sixpt.load(config, {"emulator": path} | overrides)


def test_a_changed_model_is_refused(config, history, emulated, tmp_path):
    trained = history[1]
    replace(trained, anchor=1.05 * trained.anchor).save(tmp_path / "old.npz")
    with pytest.raises(sixpt.SixptError, match="from today's"):
        sixpt.load(config, {"emulator": tmp_path / "old.npz"}).predict()
    with pytest.raises(sixpt.SixptError, match="your own systematic"):
        emulated.with_systematic(lambda vector, params: 2 * vector)


def test_a_damaged_file_is_named(config, path, tmp_path):
    arrays = dict(np.load(path))
    (tmp_path / "cut.npz").write_bytes(path.read_bytes()[:5000])
    np.savez(tmp_path / "later.npz", **arrays | {"version": 2})
    np.savez(tmp_path / "less.npz", **{k: v for k, v in arrays.items() if k != "anchor"})
    for name, message in {"cut": "truncated", "later": "format 2", "less": "lacks"}.items():
        with pytest.raises(sixpt.SixptError, match=rf"{name}\.npz: .*{message}"):
            sixpt.load(config, {"emulator": tmp_path / f"{name}.npz"})


def test_commands(config, path, tmp_path):
    def command(*arguments):
        return CliRunner().invoke(app, ["emulator", *map(str, arguments)])

    shutil.copy(path, copy := tmp_path / "with: space.npz")
    assert "100 points at T = 64" in command("validate", config, copy, "--points", 100).output
    assert "already exists" in str(command("train", config, "--out", path).exception)
    assert "is a folder" in str(command("train", config, "--out", tmp_path).exception)
    for option, message in [("--samples=3", "from 500"), ("--recipe=papr", "mean 'paper'")]:
        assert message in str(command("train", config, "--out", tmp_path / "a", option).exception)
    assert list(tmp_path.iterdir()) == [copy]
