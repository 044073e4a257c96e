"""From a finished run back to its analysis."""

from sixpt.analysis import Analysis, load
from sixpt.inference.folder import CONFIG, stored_inputs
from sixpt.inference.run import Run
from sixpt.runtime.errors import RunError
from sixpt.tasks.inputs import AS_READ, inputs_of

_MAY_CHANGE = {"blind", "emulator", AS_READ}  # the last, in its last bits, with the machine


def analysis_of(run: Run) -> Analysis:
    """From the config in the run's folder. It is blind only while the run is."""
    assert run.folder is not None
    analysis = load(run.folder / CONFIG, {"blind": False} if run.summary["unblinding"] else None)
    now, then = inputs_of(analysis), stored_inputs(run.folder)
    compared = (now.keys() & then.keys()) - _MAY_CHANGE
    if changed := sorted(key for key in compared if now[key] != then[key]):
        raise RunError(
            f"{run.folder}: its {CONFIG}, or a file named there, has changed since the run "
            f"({', '.join(changed[:8])}). Restore it, or run again."
        )
    return analysis


def highest_sample(analysis: Analysis, run: Run) -> dict[str, float]:
    """Refuses the run of another posterior. That of an emulator may be a little off."""
    if list(analysis.sampled) == run.summary["sampled"]:
        samples, index = run.revealed().samples, run.log_posterior.argmax()
        point = {name: float(samples[name][index]) for name in analysis.sampled}
        if abs(float(analysis.log_posterior(point)) - run.log_posterior.max()) < 1:
            return point
    raise RunError(
        f"{run.folder}: is the run of another posterior. Restore its config and data; if it has "
        "your own systematic or likelihood, pass its analysis in Python."
    )
