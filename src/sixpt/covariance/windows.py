"""How the rows weight the multipoles, and filling a matrix one segment of rows at a time."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline

from sixpt.numerics.interpolation import spline_basis
from sixpt.survey.rows import Pair
from sixpt.survey.survey import Survey
from sixpt.theory.multipoles import e_mode_factor

_EVERY_MULTIPOLE_TO = 400  # beyond it, angular windows are sampled at steps of ell / 400


class Segment(NamedTuple):
    """The rows of one probe and tracer pair."""

    pair: Pair
    is_harmonic: bool
    rows: np.ndarray
    windows: tuple[int, ...]  # one for each row, among the distinct windows


class Windows:
    """Each distinct window of a survey's rows, from ell = 0."""

    def __init__(self, survey: Survey, precision: float) -> None:
        rows, self._precision = survey.rows, precision
        keys = [survey.window_key(row) for row in rows]
        distinct = dict(zip(keys, rows, strict=True))
        number = {key: index for index, key in enumerate(distinct)}
        self._examples = list(distinct.values())
        self._weights = []
        for row in self._examples:
            special = survey.bands[row].covariance_weights if row in survey.bands else None
            weights = survey.window(row, precision) if special is None else special
            self._weights.append(np.trim_zeros(weights, "b"))
        self.ell_max = max(map(len, self._weights))
        self.segments = [
            Segment(pair, rows[index[0]].is_harmonic, index, tuple(number[keys[i]] for i in index))
            for (_, pair), index in rows.segments.items()
        ]

    def reach(self, segment: Segment) -> int:
        """The last multipole that the segment's rows use."""
        return max(len(self._weights[index]) for index in segment.windows) - 1

    def sampled(self) -> tuple[np.ndarray, np.ndarray]:
        """Multipoles that resolve the product of any two windows, and the windows at them."""
        per_log = _EVERY_MULTIPOLE_TO * self._precision
        dense = max([int(per_log), *(self.reach(s) + 1 for s in self.segments if s.is_harmonic)])
        steps = np.arange(0, np.log(self.ell_max / dense), 1 / per_log)
        ell = np.unique(np.r_[1 : dense + 1, np.rint(dense * np.exp(steps))]).astype(int)
        ell = ell[ell <= max(self.ell_max, 2)]
        return ell, np.array([np.append(w, 0)[np.minimum(ell, len(w))] for w in self._weights])

    def folded(self, log_nu: np.ndarray) -> np.ndarray:
        """(windows, nodes) weights on a smooth Limber integral given at nu = ell + 1/2.

        They include the factors that turn it into a spectrum of E modes and convergence.
        """
        basis, ell = spline_basis(log_nu, 3), np.arange(1, self.ell_max)
        splines = BSpline.design_matrix(np.log(ell + 0.5), basis.t, basis.k, extrapolate=True).T
        laplacian = 1 - 0.25 / (ell + 0.5) ** 2
        factors: dict[str, np.ndarray] = {}
        folded = []
        for row, weights in zip(self._examples, self._weights, strict=True):
            if row.probe not in factors:
                lensed = sum(tracer.kind != "lens" for tracer in row.pair)
                factors[row.probe] = e_mode_factor(row.pair, ell) * laplacian**lensed
            count = len(weights[1:])
            folded.append(splines[:, :count] @ (weights[1:] * factors[row.probe][:count]))
        return np.array(folded) @ basis.c


def fill_by_segment(
    segments: list[Segment], blocks_from: Callable[[int], Iterable[np.ndarray]]
) -> np.ndarray:
    """A symmetric matrix. `blocks_from(i)` gives segment i's blocks with segments i, i + 1, ..."""
    order = np.concatenate([segment.rows for segment in segments])
    matrix, start = np.empty((len(order), len(order))), 0
    for index, segment in enumerate(segments):
        strip, count = np.hstack(list(blocks_from(index))), len(segment.rows)
        strip[:, :count] = (strip[:, :count] + strip[:, :count].T) / 2
        matrix[np.ix_(segment.rows, order[start:])] = strip
        matrix[np.ix_(order[start:], segment.rows)] = strip.T
        start += count
    return matrix
