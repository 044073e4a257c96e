"""CosmoLike's text layout, in which rows are known only by their position."""

from collections.abc import Sequence
from itertools import combinations_with_replacement, pairwise, product
from pathlib import Path

import numpy as np

from sixpt.formats.text import read_indexed, read_numbers
from sixpt.runtime.errors import DataError
from sixpt.survey.rows import Row, Rows


def layout(
    n_sources: int,
    n_lenses: int,
    angle_edges: Sequence[float],
    with_cmb: bool,
    bands: Sequence[tuple[float, float]],
) -> Rows:
    """The rows of a CosmoLike vector, in order: by probe, then by bin pair, then by angle."""
    sources, lenses = range(1, n_sources + 1), range(1, n_lenses + 1)
    source_pairs = list(combinations_with_replacement(sources, 2))
    pairs = {
        "xi_plus": source_pairs,
        "xi_minus": source_pairs,
        "gamma_t": list(product(lenses, sources)),
        "w": [(i, i) for i in lenses],
        "w_gk": [(i, 0) for i in lenses if with_cmb],
        "w_sk": [(i, 0) for i in sources if with_cmb],
    }
    real_space = [
        Row(probe, *bins, *angles)
        for probe in pairs
        for bins in pairs[probe]
        for angles in pairwise(angle_edges)
    ]
    return Rows([*real_space, *(Row("c_kk", 0, 0, *band) for band in bands)])


def read_mask(path: Path, length: int) -> np.ndarray:
    mask = read_indexed(path, length)
    if not np.all((mask == 0) | (mask == 1)):
        raise DataError(f"{path}: a mask may hold only 0 (cut) and 1 (keep).")
    return mask == 1


def read_templates(path: Path, length: int) -> np.ndarray:
    """A (length, templates) matrix from rows of (row, column, value), counted from 0."""
    row, column, value = read_numbers(path, (3,)).T
    shape = (length, int(min(column.max(), len(column))) + 1)
    matrix = np.full(shape, np.nan)
    if len(value) == matrix.size and np.isin(row, range(length)).all() and column.min() >= 0:
        matrix[row.astype(int), column.astype(int).clip(max=shape[1] - 1)] = value
    if np.isnan(matrix).any():
        raise DataError(
            f"{path}: needs one line of (row, column, value) for each of the survey's {length} "
            "rows in each column, counted from 0. Check that the file is whole."
        )
    return matrix
