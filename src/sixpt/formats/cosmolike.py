"""CosmoLike's text layout, in which rows are known only by their position."""

from collections.abc import Sequence
from itertools import combinations_with_replacement, pairwise, product
from pathlib import Path

import numpy as np

from sixpt.formats.text import read_indexed, read_numbers
from sixpt.runtime.errors import DataError
from sixpt.survey.rows import Row, Rows

_VALUE_COLUMNS = {3: [2], 4: [2, 3], 10: [8, 9]}  # by the number of columns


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


def read_covariance(path: Path, length: int) -> np.ndarray:
    """A (length, length) matrix, from square text or from CosmoLike's list of entries.

    The list has i and j, counted from 0, then the value: column 3 of 3, columns 3 + 4 of 4, or
    9 + 10 of 10. One triangle is enough, and an entry that is not listed is zero.
    """
    table = read_numbers(path)
    indices = table[:, :2]
    whole_numbers = np.all((indices == np.rint(indices)) & (indices >= 0))
    if table.shape == (length, length) and (not whole_numbers or np.array_equal(table, table.T)):
        return table
    if table.shape[1] not in _VALUE_COLUMNS or not whole_numbers:
        raise DataError(
            f"{path}: has {len(table)} rows of {table.shape[1]} values, but the data have {length} "
            f"rows. Give a {length} x {length} matrix, or lines of (i, j, value) counted from 0."
        )
    if indices.max() >= length:
        raise DataError(
            f"{path}: has an entry for row {indices.max():.0f}, but the data's rows count from 0 "
            f"to {length - 1}. Check that it belongs to these data."
        )
    i, j = indices.astype(int).T
    return _from_entries(i, j, table[:, _VALUE_COLUMNS[table.shape[1]]].sum(axis=1), length, path)


def _from_entries(
    i: np.ndarray, j: np.ndarray, value: np.ndarray, length: int, path: Path
) -> np.ndarray:
    low, high = np.minimum(i, j), np.maximum(i, j)
    matrix = np.full((length, length), np.nan)
    matrix[low, high] = value
    matrix[high, low] = matrix[low, high]
    variance = np.abs(np.diag(matrix))
    if np.isnan(variance).any():
        row = np.argmax(np.isnan(variance))
        raise DataError(f"{path}: has no entry ({row}, {row}). Check that the file is whole.")
    differs = np.abs(matrix[i, j] - value) > 1e-4 * np.sqrt(variance[i] * variance[j])
    if differs.any():
        at = np.argmax(differs)
        raise DataError(f"{path}: gives two values for the entry ({i[at]}, {j[at]}). Keep one.")
    return np.nan_to_num(matrix, copy=False)
