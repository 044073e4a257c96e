"""Feedback for an analysis: scenarios in its model and on its PCs, and P(k) from its chains."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sixpt.analysis import Analysis
from sixpt.assembly.baryon_settings import observed_fraction
from sixpt.assembly.parameters import check_domain, check_names
from sixpt.baryons import pc_file
from sixpt.baryons.fractions import BaryonFraction
from sixpt.baryons.library import SIMULATIONS
from sixpt.baryons.scenario import Scenario
from sixpt.baryons.suppression import Band, suppression_band
from sixpt.config.baryons import ScalingSection
from sixpt.config.loading import checked
from sixpt.inference.run import load_run
from sixpt.runtime.cache import fingerprint
from sixpt.runtime.errors import ConfigError, RunWarning, SixptError
from sixpt.runtime.files import refuse_existing
from sixpt.tasks.stored import analysis_of

Samples = Mapping[str, ArrayLike]  # equally weighted
Scenarios = str | Path | Scenario | Sequence[str | Path | Scenario]


class Projection(NamedTuple):
    """A scenario on the PCs. With n of them, its Delta chi^2 falls to `residual[n - 1]`."""

    baryon_fraction: float
    amplitudes: np.ndarray  # Q1, Q2, ...
    delta_chi2: float
    residual: np.ndarray


class Tension(NamedTuple):
    """`sigma` is positive where the scenario's feedback is stronger than the posterior's."""

    q1: float
    sigma: float


def predict_with(
    analysis: Analysis, scenario: str | Path | Scenario, params: Mapping[str, float] | None = None
) -> np.ndarray:
    """The model on `analysis.rows` with this scenario's feedback in place of the PCs."""
    params = dict(params or {})
    check_names(params, analysis.fiducial)
    check_domain(params, analysis.domain)
    if amplitudes := [name for name in analysis.baryons.names if params.get(name)]:
        raise SixptError(f"{amplitudes[0]}: the scenario takes the place of the PCs. Leave it out.")
    feedback = analysis.baryons
    return feedback.vectors([feedback.scenario(scenario)], analysis.fiducial | params)[1]


def project(analysis: Analysis, scenarios: Scenarios | None = None) -> dict[str, Projection]:
    """Each scenario's Q_i at the fiducial point; by default, those of the public simulations."""
    feedback, precision = analysis.baryons, analysis.uncertainty.precision
    found = find_scenarios(analysis, list(SIMULATIONS) if scenarios is None else scenarios)
    changes = feedback.changes(found)
    amplitudes = feedback.amplitudes(changes)
    totals = np.sum(changes @ precision * changes, axis=1)
    overlaps = changes @ precision @ feedback.pcs.T
    gram = feedback.pcs @ precision @ feedback.pcs.T
    explained = [
        np.sum(overlaps[:, :n] @ np.linalg.pinv(gram[:n, :n]) * overlaps[:, :n], axis=1)
        for n in range(1, len(gram) + 1)
    ]
    residuals = np.maximum(totals - explained, 0).T
    return {
        scenario.name: Projection(scenario.baryon_fraction, q, float(total), residual)
        for scenario, q, total, residual in zip(found, amplitudes, totals, residuals, strict=True)
    }


def save_pcs(analysis: Analysis, path: str | Path, overwrite: bool = False) -> None:
    """Write the PCs built from the library, for `baryons.pcs`."""
    path, feedback = Path(path), analysis.baryons
    if path.suffix.lower() != pc_file.SUFFIX:
        raise SixptError(f"{path}: a PC file's name must end in {pc_file.SUFFIX}.")
    refuse_existing(path, overwrite)
    if feedback.section.pcs:
        raise ConfigError(
            "baryons.pcs: this analysis reads its PCs from a file. To build them, set "
            "baryons.pcs and baryons.relation to null."
        )
    built_for = {
        "title": analysis.config.title,
        "library": feedback.section.library and feedback.section.library.model_dump(mode="json"),
        "held_out": feedback.held_out,
        "fiducial": {k: v for k, v in analysis.fiducial.items() if k not in feedback.names},
        "nonlinear": analysis.config.model_dump(mode="json")["nonlinear"],
        "intrinsic_alignment": analysis.config.intrinsic_alignment,
        "covariance_hash": fingerprint(analysis.covariance, analysis.point_mass),
    }
    redshifts = pc_file.redshift_signatures(analysis.survey)
    pc_file.PcFile(feedback.pcs, analysis.rows, redshifts, feedback.calibration, built_for).save(
        path
    )


def baryon_fraction(scaling_relations: str | Mapping[str, Any] = "hsc-xxl") -> BaryonFraction:
    """Y_b by Monte Carlo. The argument is written as `baryons.scaling_relations` is."""
    return observed_fraction(checked(ScalingSection, scaling_relations, "scaling_relations"))


def load_posterior(folder: str | Path) -> tuple[Analysis, Samples]:
    """The analysis and samples of a finished run."""
    if (run := load_run(folder)).summary["blind"]:
        raise SixptError(f"{folder}: is blind, and this would show its Q. Unblind it first.")
    if not run.converged:
        warnings.warn(f"{folder}: has NOT CONVERGED. Do not use these results.", RunWarning, 2)
    return analysis_of(run), run.samples


def sampled_amplitudes(analysis: Analysis) -> list[str]:
    return [name for name in analysis.baryons.names if name in analysis.sampled]


def suppression(
    analysis: Analysis, samples: Samples, z: float = 0.0, k: ArrayLike | None = None
) -> Band:
    """The posterior of P_hydro / P_gravity = 1 + sum of Q_i mode_i(k, z), with k in h/Mpc."""
    if not (sampled := sampled_amplitudes(analysis)):
        raise SixptError(
            "This analysis samples no Q, so it says nothing about the suppression. Set "
            "baryons.components to 1 or more."
        )
    columns = [
        draws(samples, name) if name in sampled else analysis.fiducial[name]
        for name in analysis.baryons.names
    ]
    if len({np.size(column) for column in columns if np.ndim(column)}) > 1:
        raise SixptError(f"samples: {', '.join(sampled)} must have the same length.")
    amplitudes = np.transpose(np.broadcast_arrays(*columns))
    return suppression_band(analysis.baryons.calibration, amplitudes, z, k)


def tensions(
    analysis: Analysis, samples: Samples, scenarios: Scenarios | None = None
) -> dict[str, Tension]:
    """How far each scenario's Q1 lies from the posterior mean, in posterior sd."""
    if "Q1" not in analysis.sampled:
        raise SixptError("This analysis does not sample Q1, so there is no tension to measure.")
    q1 = draws(samples, "Q1")
    found = {name: float(fit.amplitudes[0]) for name, fit in project(analysis, scenarios).items()}
    return {name: Tension(q, float((q - q1.mean()) / q1.std())) for name, q in found.items()}


def draws(samples: Samples, name: str) -> np.ndarray:
    try:
        values = np.ravel(samples[name]).astype(float)
    except KeyError:
        raise SixptError(f"samples: has no {name}, which this analysis samples.") from None
    if len(values) < 2 or not np.isfinite(values).all() or not np.ptp(values):
        raise SixptError(f"samples: {name} needs two or more different, finite values.")
    return values


def find_scenarios(analysis: Analysis, scenarios: Scenarios) -> list[Scenario]:
    """With the name `library` standing for all of the library's."""
    found: list[Scenario] = []
    for entry in [scenarios] if isinstance(scenarios, str | Path | Scenario) else scenarios:
        if entry == "library":
            found += analysis.baryons.library.scenarios.values()
        else:
            found.append(analysis.baryons.scenario(entry))
    named: dict[str, Scenario] = {}
    for scenario in found:
        first = named.setdefault(scenario.name, scenario)
        if fingerprint(first.log10_ratio) != fingerprint(scenario.log10_ratio):
            raise SixptError(f"Two different scenarios are called {scenario.name}. Rename one.")
    return list(named.values())
