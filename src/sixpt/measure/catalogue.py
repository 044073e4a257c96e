"""Checking a catalogue's rows, and sorting them into bins."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sixpt.measure.points import Points
from sixpt.measure.tables import Columns, read_chunks
from sixpt.runtime.errors import DataError

_LARGEST_ELLIPTICITY = 10.0  # some estimators exceed 1, but flags such as -9999 exceed this
_ELLIPTICITIES = ("e1", "e2", "model_e1", "model_e2")
_TINY = np.finfo(float).tiny


@dataclass(frozen=True)
class Catalogue:
    """`columns` maps keys such as ra, e1 and bin to names; `bins` lists the values of bin."""

    name: str
    files: Sequence[Path]
    table: str | int | None
    columns: Mapping[str, str]
    bins: Sequence[float] = ()
    in_degrees: bool = True
    drop_invalid: bool = False


@dataclass
class Binned:
    """A catalogue's bins, and what became of its rows."""

    bins: list[Points]
    read: int = 0
    dropped: Counter[str] = field(default_factory=Counter)


def read_catalogue(
    catalogue: Catalogue,
    scratch: Path,
    values: Callable[[Columns], list[np.ndarray]] = lambda columns: [],
) -> Binned:
    """`values` turns columns into what the points carry beside their position and weight."""
    width = len(values(dict.fromkeys(catalogue.columns, np.ones(1))))
    names = [f"{catalogue.name} bin {i}" for i, _ in enumerate(catalogue.bins, 1)]
    result = Binned([Points(name, scratch / name, width) for name in names or [catalogue.name]])
    seen: set[float] = set()
    for columns in _kept_rows(catalogue, result, seen):
        radians = np.pi / 180 if catalogue.in_degrees else 1.0
        weight = columns.get("weight", np.ones(len(columns["ra"])))
        position = columns["ra"] * radians, columns["dec"] * radians
        rows = np.stack([*position, weight, *values(columns)], axis=1)
        for index, points in enumerate(result.bins):
            points.append(rows[columns["bin"] == catalogue.bins[index]] if names else rows)
    for index, points in enumerate(result.bins):
        if not len(points):
            raise DataError(_empty(catalogue, index, result, seen))
    return result


def _kept_rows(catalogue: Catalogue, result: Binned, seen: set[float]) -> Iterator[Columns]:
    for path in catalogue.files:
        start = 0
        for columns in read_chunks(path, catalogue.table, catalogue.columns):
            kept = np.ones(len(columns["ra"]), dtype=bool)
            if catalogue.bins and len(seen) < 10:
                seen.update(np.unique(columns["bin"])[:10].tolist())
            for reason, bad, key in _faults(catalogue, columns):
                if not (bad := bad & kept).any():
                    continue
                if key and not catalogue.drop_invalid:
                    first = int(np.argmax(bad))
                    raise DataError(
                        f"{path}: row {start + first + 1} has {reason}: {columns[key][first]:g}. "
                        f"Check the column and its unit, or set {catalogue.name}.drop_invalid to "
                        "true to drop and count such rows."
                    )
                result.dropped[reason] += int(bad.sum())
                kept &= ~bad
            start += len(kept)
            yield columns if kept.all() else {key: own[kept] for key, own in columns.items()}
        result.read += start


def _faults(catalogue: Catalogue, columns: Columns) -> Iterator[tuple[str, np.ndarray, str | None]]:
    """Why rows may be dropped, which ones, and the column's key if they are invalid."""
    if catalogue.bins:
        yield "another bin", ~np.isin(columns["bin"], catalogue.bins), None
    if "weight" in columns:
        yield "zero weight", columns["weight"] == 0, None
    turn, largest = 360 if catalogue.in_degrees else 2 * np.pi + 1e-6, _LARGEST_ELLIPTICITY
    limits = {"ra": (-turn / 2, turn), "dec": (-turn / 4, turn / 4), "weight": (0, np.inf)}
    limits |= dict.fromkeys(_ELLIPTICITIES, (-largest, largest))
    limits |= dict.fromkeys(("size", "model_size"), (_TINY, np.inf))
    for key, column in columns.items():
        name = catalogue.columns[key]
        yield f"'{name}' not finite", ~np.isfinite(column), key
        if key in limits:
            low, high = limits[key]
            fault = "not positive" if high == np.inf else f"outside {low:.4g} to {high:.4g}"
            yield f"'{name}' {fault}", (column < low) | (column > high), key


def _empty(catalogue: Catalogue, index: int, result: Binned, seen: set[float]) -> str:
    dropped = "".join(f", {count} dropped for {why}" for why, count in result.dropped.items())
    where = (
        f"{catalogue.files[0]}: {result.bins[index].name} is empty ({result.read} rows{dropped})"
    )
    if not catalogue.bins:
        return f"{where}. Check the file."
    return (
        f"{where}. It needs '{catalogue.columns['bin']}' = {catalogue.bins[index]:g}, and that "
        f"column holds {', '.join(f'{value:g}' for value in sorted(seen)[:10])}. Check bins."
    )
