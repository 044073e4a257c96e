"""The kinds of figure that a campaign's report can hold."""

from collections.abc import Callable

import numpy as np

from sixpt.campaign.outputs import Outputs
from sixpt.emulator.file import TrainedEmulator
from sixpt.emulator.validation import THRESHOLD
from sixpt.report.figures import COLOURS, Exhibit, panels
from sixpt.report.tension import tension_exhibit
from sixpt.tasks.baryon_figures import compare_posteriors, library_exhibits
from sixpt.tasks.plot import plot


def contours(
    outputs: Outputs, runs: list[str], parameters: list[str] | None = None
) -> list[Exhibit]:
    return [
        Exhibit("Posteriors", "68% and 95% contours.", plot(outputs.labelled(runs), parameters))
    ]


def tension(
    outputs: Outputs, runs: list[str], parameters: list[str] | None = None
) -> list[Exhibit]:
    return [tension_exhibit(outputs.tensions(runs, parameters))]


def feedback(
    outputs: Outputs, runs: list[str], scenarios: list[str] | None = None
) -> list[Exhibit]:
    """The posteriors of Q1, and of the suppression of P(k)."""
    posteriors = dict(zip(outputs.labelled(runs), map(outputs.posterior, runs), strict=True))
    return list(compare_posteriors(posteriors, scenarios=scenarios).values())


def library(outputs: Outputs, scenarios: list[str] | None = None) -> list[Exhibit]:
    """The scenarios, their PC amplitudes, and the relation to the baryon fraction."""
    return list(library_exhibits(outputs.analysis(), scenarios).values())


def emulator_errors(outputs: Outputs, emulator: str) -> list[Exhibit]:
    validation = TrainedEmulator.load(outputs.emulator(emulator)).validation
    figure, ((axes,),) = panels()
    errors = np.clip(np.nan_to_num(validation.delta_chi2, nan=np.inf), 1e-6, 1e3)
    edges = np.geomspace(errors.min(), max(errors.max(), 1), 50)
    axes.hist(errors, edges, color=COLOURS[0], log=True)
    axes.axvline(THRESHOLD, color="0.3", linestyle="--")
    axes.set(xscale="log", xlabel=r"$\Delta\chi^2$, emulator against exact", ylabel="points")
    return [Exhibit("Emulator errors", str(validation), figure)]


FIGURES: dict[str, Callable[..., list[Exhibit]]] = {
    kind.__name__: kind  # type: ignore[misc]
    for kind in (contours, tension, feedback, library, emulator_errors)
}
