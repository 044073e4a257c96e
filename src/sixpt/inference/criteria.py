"""What a run must meet to be unblinded (Xu et al. 2025, Sec. VI.1). Nothing here shows a value."""

from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np

from sixpt.formats.chains import to_getdist
from sixpt.inference.run import PLANE, Run
from sixpt.inference.tension import WeightedChain, mahalanobis_shift

MOST_R_MINUS_1, MOST_SHIFT, LEAST_P = 0.02, 3.0, 0.01
# A posterior is piled against a bound if its density there is this share of its peak, and if this
# much of it lies in that share of the prior that is nearest to the bound.
_PILED_DENSITY, _PILED_MASS, _NEAR_SHARE = 0.7, 0.25, 0.1


class Criterion(NamedTuple):
    name: str
    passed: bool
    detail: str


def convergence(runs: Mapping[str, Run]) -> Criterion:
    found = {label: run.summary["r_minus_1"] for label, run in runs.items()}
    worst = {label: np.inf if value is None else value for label, value in found.items()}
    listed = ", ".join(f"{label} {value:.4f}" for label, value in worst.items())
    detail = f"R-1: {listed}. At most {MOST_R_MINUS_1} is allowed."
    if short := [label for label, run in runs.items() if not run.converged]:
        detail += f" Short of the sampler's goal: {', '.join(short)}."
    return Criterion("convergence", max(worst.values()) <= MOST_R_MINUS_1 and not short, detail)


def consistency(runs: Mapping[str, Run]) -> Criterion:
    """Of every pair, in Omega_m and S8, or in the one of them that both vary."""
    samples = {label: run.revealed().samples for label, run in runs.items()}
    shifts = {f"{a} and {b}": _shift(samples[a], samples[b]) for a, b in combinations(runs, 2)}
    if not shifts:
        return Criterion("consistency", False, "There is no partition of the data to compare.")
    if unknown := [pair for pair, shift in shifts.items() if np.isnan(shift)]:
        return Criterion("consistency", False, f"{unknown[0]} share neither Omega_m nor S8.")
    listed = "; ".join(f"{pair} {shift:.2f}" for pair, shift in shifts.items())
    detail = f"Shifts in Omega_m-S8, in sigma: {listed}. Below {MOST_SHIFT:g} is allowed."
    return Criterion("consistency", max(shifts.values()) < MOST_SHIFT, detail)


def goodness(run: Run) -> Criterion:
    summary = run.summary
    if (p_value := summary["p_value"]) is None:
        return Criterion("goodness of fit", False, "The fit leaves no degrees of freedom.")
    freedom = summary["n_data"] - summary["effective_parameters"]
    detail = (
        f"chi2 = {summary['chi2_best']:.1f} for {freedom:.1f} degrees of freedom: "
        f"p = {p_value:.2g}. At least {LEAST_P} is needed."
    )
    return Criterion("goodness of fit", p_value >= LEAST_P, detail)


def interior(run: Run, prior_draws: Mapping[str, np.ndarray]) -> Criterion:
    """`prior_draws` holds the nuisance parameters. It is not said which bound one is piled on."""
    true = run.revealed()
    bounded = [name for name in prior_draws if name in true.bounds]
    piled = [n for n in bounded if is_piled(true.samples[n], true.bounds[n], prior_draws[n])]
    detail = f"None of the {len(bounded)} with bounds is piled against one."
    if piled:
        detail = f"Piled against a bound of the prior: {', '.join(piled)}."
    return Criterion("nuisance parameters", not piled, detail)


def is_piled(samples: np.ndarray, bounds: tuple[float, float], prior: np.ndarray) -> bool:
    """A posterior that only fills its prior is not piled, though it reaches the bounds."""
    for sign, bound in zip((1, -1), bounds, strict=True):
        near = np.quantile(sign * prior, _NEAR_SHARE)
        if np.isfinite(bound) and np.mean(sign * samples < near) > _PILED_MASS:
            distance = sign * (samples - bound)
            scaled = {"x": distance[None] / distance.std()}
            density = to_getdist(scaled, bounds={"x": (0, np.inf)}).get1DDensity("x")
            if density.x[0] < 1e-9 and density.P[0] > _PILED_DENSITY * density.P.max():
                return True
    return False


def _shift(first: Mapping[str, np.ndarray], second: Mapping[str, np.ndarray]) -> float:
    both = first, second
    names = [n for n in PLANE if all(n in each and np.ptp(each[n]) > 1e-12 for each in both)]
    if not names:
        return np.nan
    points = [np.array([each[name] for name in names]) for each in both]
    return mahalanobis_shift(*(WeightedChain(x, np.ones(x.shape[1])) for x in points))
