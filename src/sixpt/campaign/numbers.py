"""The kinds of number that a campaign's report can put beside a published one."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from sixpt.campaign.outputs import Outputs
from sixpt.emulator.file import TrainedEmulator
from sixpt.inference.run import Run
from sixpt.runtime.errors import ConfigError, RunError, suggest
from sixpt.tasks import baryons
from sixpt.tasks.covariance import signal_to_noise as signal_to_noise_of

# A value, and its sd if it has one.
Estimate = tuple[float, float | None]


def marginal(run: Run, parameter: str) -> tuple[float, float]:
    """The mean and sd."""
    if parameter not in (known := run.summary["parameters"]):
        raise ConfigError(
            f"{parameter}: is not varied in {run.folder}. {suggest(parameter, known)}"
        )
    if known[parameter]["mean"] is None:
        raise ConfigError(f"{parameter}: is blind")
    return known[parameter]["mean"], known[parameter]["sd"]


def signal_to_noise(outputs: Outputs, probe: str, bin: int | None = None) -> Estimate:
    """With a block of the full inverse covariance."""
    analysis = outputs.analysis()
    in_bin = np.array([bin in (None, *row[1:3]) for row in analysis.rows])
    group = {probe: (analysis.rows.probe == probe) & in_bin}
    return signal_to_noise_of(analysis, group)[probe].jointly, None


def log_baryon_fraction(outputs: Outputs, relations: str) -> Estimate:
    fraction = baryons.baryon_fraction(relations)
    return fraction.log_y_mean, fraction.log_y_sd


def gas_fraction(outputs: Outputs, relations: str) -> Estimate:
    fraction = baryons.baryon_fraction(relations)
    return fraction.gas_mean, fraction.gas_sd


def scenario_q1(outputs: Outputs, scenario: str) -> Estimate:
    (projection,) = baryons.project(outputs.analysis(), scenario).values()
    return float(projection.amplitudes[0]), None


def exclusion(outputs: Outputs, runs: list[str], scenario: str) -> Estimate:
    """How many sd a scenario's Q1 lies above one run's."""
    (tension,) = baryons.tensions(*outputs.posterior(_only(runs)), scenario).values()
    return tension.sigma, None


def suppression_percent(outputs: Outputs, runs: list[str], k: float) -> Estimate:
    """Of one run's P(k) at z = 0."""
    band = baryons.suppression(*outputs.posterior(_only(runs)), k=[k])
    return 100 * float(1 - band.median[0]), 50 * float(band.upper_68[0] - band.lower_68[0])


def shift(outputs: Outputs, runs: list[str], parameter: str) -> Estimate:
    """Of the second run's mean from the first's, in the first's sd."""
    (mean, sd), (other, _) = _two(outputs, runs, parameter)
    return (other - mean) / sd, None


def difference(outputs: Outputs, runs: list[str], parameter: str) -> Estimate:
    """Of two independent runs' means, in their combined sd."""
    (mean, sd), (other, other_sd) = _two(outputs, runs, parameter)
    return abs(other - mean) / float(np.hypot(sd, other_sd)), None


def largest_shift(outputs: Outputs, runs: list[str], parameters: list[str]) -> Estimate:
    """Among these runs and parameters, in sd."""
    pairs = [(list(pair), name) for pair in combinations(runs, 2) for name in parameters]
    return max((abs(shift(outputs, *pair)[0]) for pair in pairs), default=0), None


def largest_tension(
    outputs: Outputs, runs: list[str], parameters: list[str] | None = None
) -> Estimate:
    pairs = outputs.tensions(runs, parameters).pairs
    if not all(pair.converged for pair in pairs):
        raise RunError("Two of the runs barely overlap, so their tension is unreliable.")
    return round(max(pair.n_sigma for pair in pairs), 2), None


def emulator_outlier_percent(outputs: Outputs, emulator: str) -> Estimate:
    return 100 * TrainedEmulator.load(outputs.emulator(emulator)).validation.share_above, None


def _only(runs: list[str]) -> str:
    if len(runs) != 1:
        raise ConfigError(f"runs: give one run, not {len(runs)}.")
    return runs[0]


def _two(outputs: Outputs, runs: list[str], parameter: str) -> list[tuple[float, float]]:
    if len(runs) != 2:
        raise ConfigError(f"runs: give two runs, not {len(runs)}.")
    return [marginal(outputs.run(name), parameter) for name in runs]


NUMBERS: dict[str, Callable[..., Estimate]] = {
    kind.__name__: kind  # type: ignore[misc]
    for kind in (
        signal_to_noise,
        log_baryon_fraction,
        gas_fraction,
        scenario_q1,
        exclusion,
        suppression_percent,
        shift,
        difference,
        largest_shift,
        largest_tension,
        emulator_outlier_percent,
    )
}
