"""CosmoLike's text layout, in which rows are known only by their position."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations_with_replacement, pairwise, product
from pathlib import Path
from typing import Literal

import numpy as np

from sixpt.formats.text import read_by_multipole, read_indexed, read_numbers
from sixpt.runtime.errors import DataError
from sixpt.survey.redshifts import RedshiftDistribution
from sixpt.survey.rows import PROBES, Probe, Row, Rows
from sixpt.survey.survey import cmb_filter

_VALUE_COLUMNS = {3: [2], 4: [2, 3], 10: [8, 9]}  # by the number of columns


def layout(
    n_sources: int,
    n_lenses: int,
    limits: Mapping[str, Sequence[Sequence[float]]],
    cross_clustering: bool = False,
) -> Rows:
    """The rows of a CosmoLike vector, in order: by probe, then by bin pair, then by scale.

    `limits` has the bins of angle or multipole for each probe that is measured.
    """
    numbers = {"source": range(1, n_sources + 1), "lens": range(1, n_lenses + 1), "cmb": [0]}

    def pairs(probe: Probe) -> Iterable[tuple[int, ...]]:
        if probe.first != probe.second:
            return product(numbers[probe.first], numbers[probe.second])
        if probe.first == "lens" and not cross_clustering:
            return ((i, i) for i in numbers["lens"])
        return combinations_with_replacement(numbers[probe.first], 2)

    return Rows(
        Row(name, first, second, float(lower), float(upper))
        for name, probe in PROBES.items()
        for first, second in pairs(probe)
        for lower, upper in limits.get(name, ())
    )


def angular_bins(edges: Sequence[float], with_cmb: bool) -> dict[str, list]:
    """The `limits` of `layout` for real-space probes that share one grid."""
    return {
        name: list(pairwise(edges))
        for name, probe in PROBES.items()
        if probe.spins is not None and (with_cmb or probe.second != "cmb")
    }


def read_redshifts(
    path: Path, z_is: Literal["lower_edge", "centre"], kind: str
) -> tuple[RedshiftDistribution, ...]:
    """Column 1 is z, and each further column is one bin's n(z)."""
    table = read_numbers(path, finite=False)
    if table.shape[1] < 2:
        raise DataError(f"{path}: needs z in column 1, then one column of n(z) for each bin.")
    if table.shape[1] > 2 and np.array_equal(table[0], np.arange(table.shape[1])):
        table = table[1:]  # a header that numbers the columns, as pandas writes
    z, *columns = table.T
    step = np.abs(np.diff(z)).max(initial=0)
    if len(z) > 3 and np.isfinite(step) and np.all(np.abs(columns[0] - z) <= 1.01 * step):
        raise DataError(
            f"{path}: column 2 holds redshifts too. Keep one column of z, then each bin's n(z)."
        )
    return tuple(
        RedshiftDistribution.from_column(z, column, z_is, f"{path}, {kind} bin {number}")
        for number, column in enumerate(columns, 1)
    )


def read_cmb_filter(
    beam_fwhm_arcmin: float, l_min: int, l_max: int, pixel_window: Path | None
) -> np.ndarray:
    window = None if pixel_window is None else read_by_multipole(pixel_window)
    if window is not None and len(window) <= l_max:
        raise DataError(
            f"{pixel_window}: stops at l = {len(window) - 1}, below the map's last, {l_max}."
        )
    return cmb_filter(beam_fwhm_arcmin, l_min, l_max, window)


def read_windows(path: Path, bands: int, first: int, last: int | None = None) -> list[np.ndarray]:
    """Each line is one band's weights from multipole `first`. They are returned from 0."""
    table = read_numbers(path, () if last is None else (last - first + 1,))
    if len(table) != bands:
        raise DataError(f"{path}: has {len(table)} rows, but there are {bands} bands.")
    if not table.any(axis=1).all():
        raise DataError(f"{path}: band {np.argmin(table.any(axis=1)) + 1} has no weight. Fix it.")
    return [np.pad(np.trim_zeros(weights, "b"), (first, 0)) for weights in table]


def read_mask(path: Path, length: int | None) -> np.ndarray:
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


def read_covariance(path: Path, length: int, needed: np.ndarray | None = None) -> np.ndarray:
    """A (length, length) matrix, from square text or from CosmoLike's list of entries.

    The list has i and j, counted from 0, then the value: column 3 of 3, columns 3 + 4 of 4, or
    9 + 10 of 10. One triangle is enough, and an entry that is not listed is zero. Every row, or
    each that the mask `needed` keeps, must have its diagonal entry.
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
    value = table[:, _VALUE_COLUMNS[table.shape[1]]].sum(axis=1)
    return _from_entries(i, j, value, np.ones(length, bool) if needed is None else needed, path)


def _from_entries(
    i: np.ndarray, j: np.ndarray, value: np.ndarray, needed: np.ndarray, path: Path
) -> np.ndarray:
    low, high = np.minimum(i, j), np.maximum(i, j)
    matrix = np.full((len(needed), len(needed)), np.nan)
    matrix[low, high] = value
    matrix[high, low] = matrix[low, high]
    variance = np.abs(np.diag(matrix))
    if (absent := np.isnan(variance) & needed).any():
        row = np.argmax(absent)
        raise DataError(f"{path}: has no entry ({row}, {row}). Check that the file is whole.")
    differs = np.abs(matrix[i, j] - value) > 1e-4 * np.sqrt(variance[i] * variance[j])
    if differs.any():
        at = np.argmax(differs)
        raise DataError(f"{path}: gives two values for the entry ({i[at]}, {j[at]}). Keep one.")
    return np.nan_to_num(matrix, copy=False)
