"""The emulator's draws, layout and training, without an analysis."""

from dataclasses import replace
from itertools import islice

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ks_2samp
from small_surveys import SHEAR, write

import sixpt
from sixpt.emulator import layout, modes
from sixpt.emulator.checkpoints import checkpoints_for
from sixpt.emulator.fitting import Evaluated, Fitting, Problem
from sixpt.emulator.network import Swish
from sixpt.emulator.recipe import RECIPES, Recipe
from sixpt.emulator.tempered import Tempered
from sixpt.emulator.training import Examples, Training, hyperbolic_loss
from sixpt.survey.rows import Row, Rows
from sixpt.survey.survey import Band, Survey


def test_draws_match_plain_rejection():
    rng, centre = np.random.default_rng(0), np.array([0.0, 1, 2])
    covariance = np.array([[1, 0.9, -0.5], [0.9, 1, -0.6], [-0.5, -0.6, 2]]) / 64
    low, high = np.array([-np.inf, 0.8, 0]), np.array([np.inf, 3, 2.3])

    def allowed(points):
        return points[:, 0] * points[:, 1] < 2

    drawn = Tempered(("a", "b", "c"), centre, covariance, low, high).draw(30_000, 64, rng, allowed)
    plain = rng.multivariate_normal(centre, 64 * covariance, 200_000)
    plain = plain[((plain > low) & (plain < high)).all(axis=1) & allowed(plain)]
    for direction in (*np.eye(3), [1, -1, 0], [0, 1, 1]):
        assert ks_2samp(drawn @ direction, plain @ direction).pvalue > 1e-3


@given(st.floats(-30, 30), st.floats(0.1, 3), st.floats(-1, 1))
def test_the_papers_activation_and_loss(x, beta, gamma):
    assert Swish(beta, gamma)(x) == pytest.approx(
        (gamma + (1 - gamma) / (1 + np.exp(-beta * x))) * x
    )
    assert hyperbolic_loss(x**2) == pytest.approx(np.sqrt(1 + 2 * x**2) - 1)


@given(st.integers(1, 12), st.integers(0, 1000))
def test_whitened_modes_keep_chi2_and_lose_nothing(size, seed):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(size, size + 3)) * 10 ** rng.uniform(0, 8, (size, 1))
    vector = rng.normal(size=size) / np.linalg.norm(root, axis=1)
    white = modes.whitened(root @ root.T)
    assert np.sum((vector @ white.analysis) ** 2) == pytest.approx(np.sum((vector @ root) ** 2))
    np.testing.assert_allclose(vector @ white.analysis @ white.basis, vector, rtol=1e-7)


def test_the_layout_holds_for_the_exact_model(tmp_path):
    """Each pair is the stated polynomial, and no parameter that it lacks moves it."""
    overrides = {
        "intrinsic_alignment": "tatt",
        "survey.lenses": {"gaussians": [[0.4, 0.1]]},
        "parameters.bias_1": 1.5,
    }
    analysis, rng = sixpt.load(write(tmp_path, SHEAR), overrides), np.random.default_rng(0)
    amplitudes = ["A_IA", "A2_IA", "b_TA", "bias_1", "magnification_1", "m_1", "m_2"]
    others = ["Omega_m", "eta_IA", "eta2_IA", "dz_source_1", "dz_source_2", "stretch_lens_1"]
    base = analysis.fiducial | dict(zip(amplitudes, rng.uniform(0.5, 1, 7), strict=True))
    points = [dict(zip(amplitudes, x, strict=True)) for x in rng.uniform(-0.5, 2, (30, 7))]
    vectors = np.array([analysis.predict(point) for point in points])
    moved = {name: analysis.predict(base | {name: base[name] + 0.01}) for name in others}
    groups = layout.lay_out(analysis.rows, amplitudes + others, structured=True)
    assert list(groups) == ["source-source", "lens-source", "lens-lens"]
    for unit in (unit for group in groups.values() for unit in group):
        factors = layout.calibration_term(analysis.rows[unit.rows[0]].pair)
        design = [
            [np.prod([p[n] for n in term] + [1 + p[m] for m in factors]) for term in unit.terms]
            for p in points
        ]
        own = vectors[:, unit.rows] / np.abs(vectors[:, unit.rows]).max(axis=0)
        assert np.abs(own - design @ np.linalg.lstsq(design, own)[0]).max() < 1e-8
        changes = {n: (v / analysis.predict(base) - 1)[unit.rows] for n, v in moved.items()}
        assert unit.inputs == {n for n, change in changes.items() if np.abs(change).max() > 1e-10}


def test_the_papers_recipe_learns_each_probe(tmp_path):
    """At a small size, on a made-up model with calibrations and an offset."""
    rows = [Row("xi_plus", 1, 1, 1, 2), Row("xi_plus", 1, 2, 1, 2), Row("c_kk", 0, 0, 8, 9)]
    survey = Survey((), (), Rows(rows), {rows[2]: Band(np.ones(10), offset=3.0)})

    def model(p):
        shear = 5 * p["Omega_m"] * p["As_1e9"] * (1 + p["m_1"]) * (1 + p["A_IA"] ** 2)
        vector = [shear * (1 + p["m_1"]), shear * (1 + p["m_2"]), 2 * p["As_1e9"] - 3]
        return np.transpose(vector)

    fiducial = {"Omega_m": 0.3, "As_1e9": 2.0, "A_IA": 0.0, "m_1": 0.1, "m_2": 0.0}
    rng = np.random.default_rng(0)
    params = {name: value + rng.uniform(-0.2, 0.2, 1500) for name, value in fiducial.items()}
    points = Evaluated(params, model(params), np.sqrt(params["As_1e9"] * params["Omega_m"]), 0)
    precision = np.array([[4, 2, 0], [2, 4, 0], [0, 0, 9.0]])
    problem = Problem(
        survey, tuple(fiducial), ("Omega_m", "As_1e9"), precision, fiducial, model(fiducial)
    )
    recipe = replace(RECIPES["paper"], width=16, blocks=1, epochs=25, rate=1e-2)
    with checkpoints_for(tmp_path / "paper") as checkpoints:
        emulator = Fitting(problem, points, recipe, 0).emulator(checkpoints, lambda *_: None)
    assert np.sqrt(np.mean((emulator.vectors(params) - points.vectors) ** 2)) < 0.02
    ignored = emulator.vectors(params | {"A_IA": params["A_IA"] + 1}) - emulator.vectors(params)
    assert not ignored[:, 2].any() and ignored[:, 0].all()


def test_resuming_changes_nothing_and_a_plateau_lowers_the_rate():
    rng = np.random.default_rng(0)
    fitted, held_out = (
        Examples(rng.normal(size=(64, 2)), np.ones((64, 1, 1)), rng.normal(size=(64, 1, 2)))
        for _ in range(2)
    )
    recipe = Recipe(structured=False, width=4, blocks=1, epochs=8, patience=2, rotate=False)
    training = Training(fitted, held_out, np.ones((1, 2)), np.zeros((1, 2)), recipe, seed=1)
    *_, (straight, _) = training.epochs(training.start)
    *_, (half, _) = islice(training.epochs(training.start), 3)
    *_, (resumed, _) = training.epochs(jax.device_get(half))
    jax.tree.map(np.testing.assert_array_equal, straight, resumed)
    assert straight.rate <= recipe.rate / 10  # there is only noise to learn


def test_one_training_at_a_time(tmp_path):
    with (
        checkpoints_for(tmp_path / "a"),
        pytest.raises(sixpt.SixptError, match="another process"),
        checkpoints_for(tmp_path / "a"),
    ):
        pass
