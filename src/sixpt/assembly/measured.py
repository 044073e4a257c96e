"""From what `sixpt measure` recorded in a data file to the inputs of its covariance."""

from collections.abc import Iterator

import numpy as np

from sixpt.covariance.checks import hartlap_factor
from sixpt.runtime.errors import DataError
from sixpt.survey.conditions import Conditions
from sixpt.survey.rows import Rows, Tracer
from sixpt.survey.survey import ARCMIN


def white_noise(conditions: Conditions) -> dict[Tracer, float]:
    """The noise spectrum [sr] of each galaxy bin."""
    return {
        tracer: (sample.shape_noise or 1.0) ** 2 / sample.noise_density * ARCMIN**2
        for tracer, sample in conditions.samples.items()
    }


def published_blocks(
    conditions: Conditions, rows: Rows, fitted: np.ndarray
) -> Iterator[tuple[tuple, np.ndarray]]:
    """Where the C_kk bands stand in the covariance of `rows`, and their published block."""
    where, bands = rows.probe == "c_kk", conditions.bands
    if bands is not None and where.any():
        index = bands.rows.locate(rows[where], "The covariance of the C_kk bands")
        count, name = int(fitted[where].sum()), "The data file's C_kk covariance"
        factor = hartlap_factor(bands.simulations, count, name) if bands.simulations else 1.0
        yield np.ix_(where, where), bands.matrix[np.ix_(index, index)] / factor


def jackknife_factor(conditions: Conditions, fitted: Rows) -> float:
    """The Hartlap factor of the file's own matrix, if that is a jackknife's."""
    patches, count = conditions.jackknife_patches, int(np.sum(fitted.probe != "c_kk"))
    if patches is None:
        return 1.0
    if patches <= count + 2:
        raise DataError(
            f"The data file's covariance is a jackknife of {patches} patches, too few for {count} "
            "rows. Set covariance.compute to true, cut rows, or measure with more patches."
        )
    return hartlap_factor(patches, count, "The data file's jackknife")
