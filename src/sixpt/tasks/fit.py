"""The best fit and its goodness, without a chain."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sixpt.analysis import Analysis
from sixpt.inference.best_fit import best_fit
from sixpt.inference.goodness import Observed, effective_parameters, probe_checks
from sixpt.inference.laplace import laplace
from sixpt.inference.summary import fit_summary
from sixpt.inference.target import Target


@dataclass(frozen=True)
class Fit:
    """The maximum of likelihood times prior. A blind analysis leaves out its hidden values."""

    params: dict[str, float]  # the sampled ones, as `Analysis.predict` takes them
    derived: dict[str, float]
    sd: dict[str, float]  # in the Laplace approximation
    chi2_best: float
    n_data: int
    effective_parameters: float
    p_value: float | None
    chi2_parts: dict[str, float]  # of each data set
    probes: dict[str, dict[str, Any]]  # the `n_data` and `chi2_best` of each


def fit(analysis: Analysis) -> Fit:
    """The peak that lies uphill from the fiducial point."""
    target = exact_target(analysis)
    mode, draws = laplace(target)
    best = best_fit(target, [mode])
    analysis.external.check_chain(analysis.fiducial | best.params)
    constrained = effective_parameters(analysis.prior.draws(4096), draws[:, : len(target.sampled)])
    observed = Observed(analysis.rows, analysis.data, analysis.covariance, analysis.point_mass)
    probes = probe_checks(observed, best.model, best.model[None])
    shown = best.without(analysis.hidden)
    return Fit(
        params=shown.params,
        derived=shown.derived,
        sd=dict(zip(target.names, np.std(draws, axis=0).tolist(), strict=True)),
        probes={name: {k: p[k] for k in ("n_data", "chi2_best")} for name, p in probes.items()},
        **fit_summary(best, analysis.n_data, constrained),
    )


def exact_target(analysis: Analysis) -> Target:
    """Never an emulator's: it would gain little here, and nothing would correct it."""
    analysis.require_sampled()
    return Target(analysis.posterior) if analysis.emulation else analysis.target
