"""Training an emulator for an analysis, and testing one on fresh points."""

import secrets
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from pathlib import Path

import numpy as np

from sixpt.analysis import Analysis
from sixpt.assembly.cosmology import cosmology_parameters
from sixpt.assembly.emulator import model_fingerprint, model_parameters, refuse_systematics
from sixpt.emulator.checkpoints import checkpoints_for
from sixpt.emulator.domain import fit_domain
from sixpt.emulator.file import TrainedEmulator
from sixpt.emulator.fitting import Evaluated, Fitting, Problem
from sixpt.emulator.model import Emulator
from sixpt.emulator.recipe import choose_recipe
from sixpt.emulator.tempered import TRAINING_TEMPERATURE, VALIDATION_TEMPERATURE, Tempered
from sixpt.emulator.validation import Validation, delta_chi2
from sixpt.inference.run import Run
from sixpt.likelihood.gaussian import precision_matrix
from sixpt.runtime.errors import ConfigError, DataError
from sixpt.runtime.files import refuse_existing
from sixpt.runtime.progress import progress_reports
from sixpt.tasks.emulator_points import (
    Points,
    laplace_covariance,
    run_covariance,
    tempered_posterior,
)

_MOST_VALUES = 1e9  # samples x rows
_SPARE = 1.05  # validation points are drawn in excess, because some are dropped
_STORED_ERRORS = 200


def train_emulator(
    analysis: Analysis,
    out: str | Path,
    *,
    recipe: str = "default",
    samples: int | None = None,
    validation: int | None = None,
    epochs: int | None = None,
    width: int | None = None,
    blocks: int | None = None,
    run: Run | str | Path | None = None,
    seed: int = 0,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> TrainedEmulator:
    """Train an emulator of the analysis's model, validate it, and write it to `out`.

    The sizes replace the recipe's. With `run`, that run's covariance is the one that is tempered.
    An interrupted call resumes when it is repeated.
    """
    sizes = {"samples": samples, "validation": validation, "epochs": epochs}
    chosen, out = choose_recipe(recipe, **sizes, width=width, blocks=blocks), Path(out).expanduser()
    _check_seed(seed)
    if out.is_dir():
        raise DataError(f"{out}: is a folder. Name a file, like {out / 'emulator.npz'}.")
    refuse_existing(out, overwrite)
    names = _varied(analysis)
    if chosen.samples * len(analysis.rows) > _MOST_VALUES:
        most = int(_MOST_VALUES / len(analysis.rows))
        raise ConfigError(f"samples: at most {most} fit for {len(analysis.rows)} rows. Give fewer.")
    covariance = None if run is None else run_covariance(run, names)
    with progress_reports(progress) as report, checkpoints_for(out) as checkpoints:
        report("Preparing the model, and the posterior to draw from", None)
        if covariance is None:
            covariance = laplace_covariance(analysis, names)
        tempered = tempered_posterior(analysis, names, covariance)
        points = Points(analysis, tempered, scheduler)
        sets = [(chosen.samples, TRAINING_TEMPERATURE), _validation_set(chosen.validation)]
        training, fresh = points.evaluate(sets, [0, seed], checkpoints, report)
        problem = _problem(analysis, names, points.anchor)
        emulator = Fitting(problem, training, chosen, seed).emulator(checkpoints, report)
        report("Validating", 1)
        result, errors = _validated(analysis, emulator, fresh, chosen.validation)
        learnt = {n: training.params[n] for n in names if n not in emulator.calibrations}
        trained = TrainedEmulator(
            emulator=emulator,
            rows=analysis.rows,
            fingerprint=model_fingerprint(analysis),
            fiducial=dict(problem.fiducial),
            anchor=points.anchor,
            tempered=tempered,
            domain=fit_domain(learnt, analysis.wide_prior.bounds),
            validation=result,
            errors=errors[:_STORED_ERRORS].astype(np.float32),
        )
        refuse_existing(out, overwrite)
        trained.save(out)
    return trained


def validate_emulator(
    analysis: Analysis,
    *,
    points: int = 10_000,
    run: Run | str | Path | None = None,
    seed: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> Validation:
    """Compare the analysis's emulator with its exact model, on new points at T = 64.

    They follow the covariance that it was trained with, or else that of `run`.
    """
    if analysis.emulation is None:
        raise ConfigError("emulator: is not set. Give the file to validate, as emulator=FILE.")
    count = choose_recipe("default", validation=points).validation
    _check_seed(seed := secrets.randbits(32) if seed is None else seed)
    names, trained = _varied(analysis), analysis.emulation.trained
    covariance = _stored(trained.tempered, names) if run is None else run_covariance(run, names)
    prediction = analysis.emulation.prediction
    with progress_reports(progress) as report:
        drawn = Points(analysis, tempered_posterior(analysis, names, covariance), scheduler)
        (fresh,) = drawn.evaluate([_validation_set(count)], [1, seed], None, report)
    absent: Mapping = {n: np.full(len(fresh.vectors), value) for n, value in prediction.absent}
    fresh = replace(fresh, params={**fresh.params, **absent})
    return _validated(analysis, prediction.emulator, fresh, count)[0]


def _varied(analysis: Analysis) -> tuple[str, ...]:
    refuse_systematics(analysis)
    if not analysis.rows:
        raise ConfigError("probes: is none, so there is no survey to emulate. Choose some.")
    used = model_parameters(analysis)
    names = tuple(name for name in analysis.sampled if name in used)
    if not set(names) & set(cosmology_parameters(analysis.config)):
        raise ConfigError("parameters: no cosmological one is sampled. Give at least one a prior.")
    return names


def _stored(tempered: Tempered, names: tuple[str, ...]) -> np.ndarray:
    for name in names:
        if name not in tempered.names:
            raise ConfigError(f"parameters.{name}: was fixed in training. Fix it, or give a run.")
    index = [tempered.names.index(name) for name in names]
    return tempered.covariance[np.ix_(index, index)]


def _problem(analysis: Analysis, names: tuple[str, ...], anchor: np.ndarray) -> Problem:
    """Errors are weighed without the point mass, so that the emulator serves with any."""
    cosmological = tuple(cosmology_parameters(analysis.config))
    precision = precision_matrix(analysis.covariance, np.zeros((len(anchor), 0)))
    fiducial = model_parameters(analysis)
    return Problem(analysis.survey, names, cosmological, precision, fiducial, anchor)


def _validation_set(count: int) -> tuple[int, float]:
    return int(count * _SPARE), VALIDATION_TEMPERATURE


def _validated(
    analysis: Analysis, emulator: Emulator, fresh: Evaluated, count: int
) -> tuple[Validation, np.ndarray]:
    errors = (emulator.vectors(fresh.params) - fresh.vectors)[:count]
    sizes = delta_chi2(errors, analysis.uncertainty.precision)
    dropped = round(fresh.dropped * len(errors) / len(fresh.vectors))
    return Validation(sizes, dropped, VALIDATION_TEMPERATURE), errors


def _check_seed(seed: int) -> None:
    if not (isinstance(seed, Integral) and 0 <= seed < 2**32):
        raise ConfigError(f"seed: must be a whole number from 0 to {2**32 - 1}, not {seed}.")
