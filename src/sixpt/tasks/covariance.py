"""An analysis's covariance by term, and the signal-to-noise ratios that it implies."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sixpt.analysis import Analysis
from sixpt.covariance.labelled import Covariance, signal_to_noise_alone, signal_to_noise_jointly
from sixpt.likelihood.gaussian import precision_matrix
from sixpt.runtime.errors import SixptError


class SignalToNoise(NamedTuple):
    rows: int
    alone: float  # with the inverse of these rows' block of the covariance
    jointly: float  # with these rows' block of the inverse covariance (Xu et al. 2025, Table 1)


def covariance_terms(analysis: Analysis, *, all_rows: bool = False) -> Covariance:
    """The covariance of the kept rows, or of every row of the data set, with its terms."""
    if not analysis.rows:
        raise SixptError("probes: is none, so there are no rows to have a covariance.")
    return analysis.uncertainty.by_term(all_rows)


def signal_to_noise(
    analysis: Analysis,
    groups: Mapping[str, np.ndarray] | None = None,
    covariance: Covariance | None = None,
) -> dict[str, SignalToNoise]:
    """Of the data in each group of kept rows, with the point mass marginalised.

    A group is one truth value for each of `analysis.rows`. By default there is one for each probe,
    and `all`. `covariance` stands in for the analysis's own.
    """
    rows, data = analysis.rows, analysis.data
    if groups is None:
        groups = {probe: rows.probe == probe for probe in rows.probes}
        groups["all"] = np.ones(len(rows), dtype=bool)
    if covariance is None:
        matrix, templates = analysis.covariance, analysis.point_mass
    else:
        kept = replace(covariance, terms={}).select(rows)
        matrix, templates = kept.matrix, kept.point_mass
    precision, ratios = precision_matrix(matrix, templates), {}
    for name, group in groups.items():
        chosen = np.asarray(group)
        if chosen.dtype != bool or chosen.shape != data.shape or not chosen.any():
            raise SixptError(f"{name}: a group is {len(rows)} truth values, not all false.")
        ratios[name] = SignalToNoise(
            int(chosen.sum()),
            signal_to_noise_alone(data, matrix, templates, chosen),
            signal_to_noise_jointly(data, precision, chosen),
        )
    return ratios
