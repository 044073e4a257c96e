"""The model vector: spectra, and the constant transform that takes them to the rows."""

from collections.abc import Collection

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from sixpt.cosmology.linear import LinearTheory, linear_theory
from sixpt.cosmology.nonlinear import NonlinearPower
from sixpt.cosmology.table import Params
from sixpt.survey.rows import Pair
from sixpt.survey.survey import Survey
from sixpt.theory.multipoles import Multipoles, e_mode_factor
from sixpt.theory.spectra import PowerRatio, Spectra, survey_multipoles


class TwoPointModel(eqx.Module):
    """The gravity-only prediction for every row of a survey.

    The sum over multipoles, interpolation, bin average, beam and band windows are folded into one
    small matrix for each segment: the rows of one probe and tracer pair.
    """

    multipoles: Multipoles = eqx.field(static=True)
    linear: LinearTheory
    spectra: Spectra
    segment_pair: np.ndarray  # (segments,)
    transform: np.ndarray  # (segments, most rows in a segment, multipole nodes)
    row_position: np.ndarray  # (rows,): where each row lies among the segments' outputs
    offset: np.ndarray

    def __init__(
        self,
        survey: Survey,
        precision: float = 1.0,
        nonlinear: NonlinearPower | None = None,
        *,
        non_limber: Collection[Pair] = (),
        redshift_space: Collection[Pair] = (),
    ) -> None:
        rows = survey.rows
        keys = [survey.window_key(row) for row in rows]
        distinct = dict(zip(keys, rows, strict=True))
        windows = [survey.window(row, precision) for row in distinct.values()]
        windows = [
            window * e_mode_factor(row.pair, np.arange(len(window)))
            for window, row in zip(windows, distinct.values(), strict=True)
        ]
        multipoles = survey_multipoles(survey, max(map(len, windows)), precision)
        folded = dict(zip(distinct, multipoles.fold(windows), strict=True))

        pairs = list(dict.fromkeys(pair for _, pair in rows.segments))
        exact = [pair for pair in pairs if pair in non_limber]
        self.multipoles = multipoles
        self.linear = linear_theory()
        self.spectra = Spectra(
            survey, pairs, multipoles, precision, exact, nonlinear, redshift_space
        )

        longest = max(map(len, rows.segments.values()))
        self.segment_pair = np.array([pairs.index(pair) for _, pair in rows.segments], np.int32)
        self.transform = np.zeros((len(rows.segments), longest, len(multipoles.nu)))
        self.row_position = np.zeros(len(rows), dtype=np.int32)
        for segment, members in enumerate(rows.segments.values()):
            self.transform[segment, : len(members)] = [folded[keys[index]] for index in members]
            self.row_position[members] = segment * longest + np.arange(len(members))
        self.offset = np.array([survey.offset(row) for row in rows])

    def __call__(self, params: Params, power_ratio: PowerRatio | None = None) -> Array:
        """`params` holds every parameter of the survey's tracers."""
        spectra = self.spectra(self.linear(params), power_ratio)
        segments = jnp.einsum("srl,sl->sr", self.transform, spectra[self.segment_pair])
        return segments.ravel()[self.row_position] - self.offset
