"""Columns of FITS, HDF5 and Parquet tables, a few rows at a time."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sixpt.runtime.errors import DataError, SixptError, suggest

CHUNK_ROWS = 500_000
Columns = dict[str, np.ndarray]


def read_chunks(path: Path, table: str | int | None, names: Mapping[str, str]) -> Iterator[Columns]:
    """`names` maps each config key to its column. The chunks are by key, in double precision."""
    readers = {b"SIMP": _fits, b"\x1f\x8b": _fits, b"\x89HDF": _hdf5, b"PAR1": _parquet}
    try:
        with path.open("rb") as stream:
            start = stream.read(4)
        reader = next((r for mark, r in readers.items() if start.startswith(mark)), None)
        if reader is None:
            raise DataError("is not FITS, HDF5 or Parquet. Save the table as one of them.")
        for chunk in reader(path, table, names):
            yield {key: _numbers(column, names[key]) for key, column in chunk.items()}
    except SixptError as error:
        raise DataError(f"{path}: {error}") from None
    except (OSError, EOFError, ValueError, TypeError) as error:
        raise DataError(
            f"{path}: is truncated, damaged or unreadable ({' '.join(str(error).split()):.120}). "
            "Copy it again."
        ) from None


def _fits(path: Path, table: str | int | None, names: Mapping[str, str]) -> Iterator[dict]:
    from astropy.io import fits  # each format's library is slow to import

    with warnings.catch_warnings(action="ignore"):  # of a short file, which fails below
        hdus = fits.open(path, lazy_load_hdus=False)
    with hdus:
        tables = {
            i: h for i, h in enumerate(hdus) if isinstance(h, fits.BinTableHDU | fits.TableHDU)
        }
        wanted = str(table).upper()
        chosen = [h for i, h in tables.items() if table is None or wanted in (str(i), h.name)]
        if len(chosen) != 1:
            listing = ", ".join(hdu.name or str(i) for i, hdu in tables.items()) or "none"
            raise DataError(f"set table to one of the file's tables. It has: {listing}.")
        found, data = _match(names, chosen[0].columns.names), chosen[0].data
        for start in range(0, len(data), CHUNK_ROWS):
            rows = data[start : start + CHUNK_ROWS]
            yield {key: rows[name] for key, name in found.items()}


def _hdf5(path: Path, table: str | int | None, names: Mapping[str, str]) -> Iterator[dict]:
    import h5py

    with h5py.File(path) as file:
        if table is not None and str(table) not in file:
            raise DataError(f"has no table '{table}'. {suggest(str(table), file)}")
        node = file[str(table or "/")]
        while table is None and isinstance(node, h5py.Group) and len(node) == 1:
            (node,) = node.values()
        if isinstance(node, h5py.Dataset):
            found = _match(names, node.dtype.names or ())
            columns = {key: node.fields(name) for key, name in found.items()}
        else:
            paths: list[str] = []
            node.visit(paths.append)
            datasets = [name for name in paths if isinstance(node[name], h5py.Dataset)]
            columns = {key: node[name] for key, name in _match(names, datasets).items()}
        if len(lengths := {len(column) for column in columns.values()}) > 1:
            raise DataError("its columns differ in length. Name columns of one table.")
        for start in range(0, lengths.pop(), CHUNK_ROWS):
            yield {key: column[start : start + CHUNK_ROWS] for key, column in columns.items()}


def _parquet(path: Path, table: str | int | None, names: Mapping[str, str]) -> Iterator[dict]:
    from pyarrow.parquet import ParquetFile

    if table is not None:
        raise DataError("a Parquet file is one table. Remove the key table.")
    with ParquetFile(path) as file:
        found = _match(names, file.schema_arrow.names)
        for batch in file.iter_batches(CHUNK_ROWS, columns=list(set(found.values()))):
            yield {key: batch[name].to_numpy(zero_copy_only=False) for key, name in found.items()}


def _match(names: Mapping[str, str], available: Iterable[str]) -> dict[str, str]:
    """Letter case matters only where it tells two columns apart."""
    available, found = list(available), {}
    for key, name in names.items():
        alike = [other for other in available if other.lower() == name.lower()]
        if name not in available and len(alike) != 1:
            raise DataError(f"has no column '{name}' (columns.{key}). {suggest(name, available)}")
        found[key] = name if name in available else alike[0]
    return found


def _numbers(column: Any, name: str) -> np.ndarray:
    if column.dtype.kind not in "fiub" or column.size != len(column):
        raise DataError(f"column '{name}' must hold one real number in each row.")
    return np.array(column, dtype=float).ravel()
