"""Rho and tau statistics from stars and galaxies (Xu et al. 2025, Eqs. 17 and 19)."""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np

from sixpt.measure.estimators import jackknife_covariance, mean
from sixpt.measure.pairs import MAIN, OTHER, Field, PairCounter
from sixpt.measure.points import Points
from sixpt.measure.psf_fit import Tau
from sixpt.measure.tables import Columns


def star_values(columns: Columns) -> list[np.ndarray]:
    """Both components of p, the model's shape; of q, its error; and of w, its size's error."""
    size_error = 1 - columns["model_size"] / columns["size"]
    measured, model = (np.array([columns[f"{of}e1"], columns[f"{of}e2"]]) for of in ("", "model_"))
    return [*model, *(measured - model), *(measured * size_error)]


def star_fields(stars: Points, subtract_mean: bool) -> list[Field]:
    means = (stars.mean * subtract_mean).tolist()
    return [Field(stars, "G", column, tuple(means[column : column + 2])) for column in (0, 2, 4)]


def rho_statistics(stars: Sequence[Field], count: PairCounter) -> np.ndarray:
    """(field, field, plus or minus, angle)."""
    rho = np.zeros((3, 3, 2, len(count.binning.edges) - 1))
    for i, j in combinations_with_replacement(range(3), 2):
        sums = count(stars[i], stars[j])
        rho[i, j] = rho[j, i] = [mean(sums, part)[0] for part in (MAIN, OTHER)]
    return rho


def tau_statistics(sources: Field, stars: Sequence[Field], count: PairCounter) -> Tau:
    each = [count(sources, field) for field in stars]
    resampled = np.hstack([mean(sums, part) for sums in each for part in (MAIN, OTHER)])
    patches = int(np.sum(sources.points.patch_weight + stars[0].points.patch_weight > 0))
    return Tau(resampled[0].reshape(3, 2, -1), jackknife_covariance(resampled), patches)
