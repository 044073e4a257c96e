"""Whether a matrix can be a covariance. Every test is on correlations, so units do not matter."""

from itertools import combinations

import numpy as np
from scipy.linalg.lapack import dpotrf

from sixpt.runtime.errors import DataError
from sixpt.survey.rows import CMB, Row, Rows

_MOST_ASYMMETRY = 1e-5  # in correlation: the rounding of a text file
_STRIP = 512  # rows examined at a time, to bound the memory
_UNREPAIRED = "sixpt does not repair a covariance: correct it, or cut those rows."


def symmetric(matrix: np.ndarray, rows: Rows, name: object) -> np.ndarray:
    """The same matrix, edited in place so that its triangles round alike, or else an error."""
    if matrix.shape != (len(rows), len(rows)):
        raise DataError(f"{name}: has shape {matrix.shape}, but there are {len(rows)} rows.")
    scale = np.sqrt(np.abs(np.diag(matrix)))
    for start in range(0, len(rows), _STRIP):
        part = slice(start, start + _STRIP)
        upper, lower = matrix[part, start:], matrix[start:, part].T
        faults, problem = ~(np.isfinite(upper) & np.isfinite(lower)), "is not finite"
        if not faults.any():
            allowed = _MOST_ASYMMETRY * np.outer(scale[part], scale[start:])
            faults, problem = np.abs(upper - lower) > allowed, "is not symmetric"
        if faults.any():
            i, j = np.argwhere(faults)[0] + start
            raise DataError(
                f"{name}: {problem} in the block {_segment(rows[i])} x {_segment(rows[j])}. Entry "
                f"[{rows[i]}; {rows[j]}] is {matrix[i, j]:.6g}, and its transpose is "
                f"{matrix[j, i]:.6g}. {_UNREPAIRED}"
            )
        upper[:] = lower[:] = (upper + lower) / 2
    return matrix


def check_positive_definite(matrix: np.ndarray, rows: Rows, name: object) -> None:
    """Refuse a symmetric matrix that is singular or worse, naming its smallest bad block."""
    variance = np.diag(matrix)
    if not np.all(variance > 0):
        bad = int(np.argmin(variance > 0))
        raise DataError(
            f"{name}: is not positive definite: the variance of {rows[bad]} is {variance[bad]:g}. "
            + _UNREPAIRED
        )
    if (failing := _first_dependent_row(matrix)) is None:
        return
    of_probe = {probe: rows.probe == probe for probe in rows.probes}
    blocks = [
        *((_segment(rows[index[0]]), index) for index in rows.segments.values()),
        *((probe, np.flatnonzero(chosen)) for probe, chosen in of_probe.items()),
        *(
            (f"{one} x {other}", np.flatnonzero(of_probe[one] | of_probe[other]))
            for one, other in combinations(of_probe, 2)
        ),
    ]
    block = f"{rows[failing].probe} x the rows before it"
    for label, index in blocks:
        if (at := _first_dependent_row(matrix[np.ix_(index, index)])) is not None:
            block, failing = label, int(index[at])
            break
    row = rows[failing]
    smoothed = CMB in row.pair and not row.is_harmonic
    hint = "Angular bins narrower than the CMB map's resolution are not independent. " * smoothed
    raise DataError(
        f"{name}: is not positive definite after the cuts, in the block {block}: it first fails "
        f"at {row}. {hint}{_UNREPAIRED}"
    )


def hartlap_factor(simulations: int, size: int, field: str) -> float:
    """Dividing a sample covariance by this makes its inverse unbiased (Hartlap et al. 2007)."""
    if simulations <= size + 2:
        raise DataError(
            f"{field}: {simulations} simulations cannot give the inverse covariance of {size} "
            f"rows. That takes more than {size + 2}: use more simulations, or cut rows."
        )
    return (simulations - size - 2) / (simulations - 1)


def _first_dependent_row(matrix: np.ndarray) -> int | None:
    """The first row whose variance, given the rows before it, is not above rounding."""
    factor, failed = dpotrf(matrix.T, clean=False)
    valid = failed - 1 if failed else len(matrix)
    left = np.diag(factor)[:valid] ** 2 / np.diag(matrix)[:valid]
    lost = np.flatnonzero(left < 1e-13)
    return int(lost[0]) if len(lost) else (valid if failed else None)


def _segment(row: Row) -> str:
    first, second = row.pair
    return f"{row.probe} ({first}, {second})"
