"""How far each contamination moves a simulated analysis, against the error budget."""

from typing import NamedTuple

import numpy as np

from sixpt.campaign.members import Simulated
from sixpt.inference.run import PLANE, Run

BUDGET = 0.3  # [sigma] for one systematic; several add in quadrature


class Bias(NamedTuple):
    """In posterior sigma. `bias_q1` is None if Q1 is not sampled."""

    choice: str
    baryons: str | None
    psf: str | None
    nonlinear: str | None
    bias_2d: float
    bias_q1: float | None
    budget: float
    folder: str

    @property
    def within_budget(self) -> bool:
        return max(self.bias_2d, abs(self.bias_q1 or 0)) <= self.budget


def bias_of(point: Simulated, run: Run, reference: Run) -> Bias:
    """The 2D bias is the shift of the mean from the reference's, in this posterior's covariance.

    The Q1 bias is measured from the scenario's own Q1.
    """
    names = [name for name in PLANE if name in run.samples]
    samples, clean = (np.array([each.samples[name] for name in names]) for each in (run, reference))
    shift = samples.mean(axis=1) - clean.mean(axis=1)
    q1 = run.summary["parameters"].get("Q1")
    return Bias(
        point.choice,
        point.labels.get("baryons"),
        point.labels.get("psf"),
        point.labels.get("nonlinear"),
        bias_2d=float(np.sqrt(shift @ np.linalg.pinv(np.atleast_2d(np.cov(samples))) @ shift)),
        bias_q1=q1 and (q1["mean"] - run.summary["truth"]["Q1"]) / q1["sd"],
        budget=BUDGET * len(point.labels) ** 0.5,
        folder=point.member.name,
    )
