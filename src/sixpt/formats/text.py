"""Tables of numbers in text files, as codes, people and spreadsheets save them."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import filterfalse, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sixpt.runtime.errors import DataError

_MOST_BYTES = 2_000_000_000
_STARTS_WITH_NUMBER = re.compile(r"[\s,;]*([-+]?\.?\d|[-+]?(nan|inf)\b)", re.IGNORECASE)
_COMMENT = re.compile(r"\s*#(?![A-Z/0]+[!?]?[,;\t])")  # but not a spreadsheet's #N/A or #REF!


class TextTable(NamedTuple):
    header: list[str]  # the fields of the last line above the numbers, if any
    values: np.ndarray  # (rows, columns)


def read_numbers(path: Path, columns: Collection[int] = (), finite: bool = True) -> np.ndarray:
    """A (rows, columns) array. `columns` lists the numbers of columns allowed, if it matters."""
    return read_table(path, columns, finite, named=False).values


def read_table(
    path: Path, columns: Collection[int] = (), finite: bool = True, named: bool = True
) -> TextTable:
    """Fields are separated by spaces, tabs, commas or semicolons.

    Blank lines, # comments, quotes and lines of text above the numbers are skipped. Unless the
    columns are `named`, a last such line that has numbers for names is taken for a faulty row.
    """
    if path.is_file() and path.stat().st_size > _MOST_BYTES:
        raise DataError(f"{path}: text files are limited to {_MOST_BYTES // 10**9} GB.")
    above = []
    for number, raw in _lines(path):
        if _STARTS_WITH_NUMBER.match(first := _clean(raw)):
            start = number
            break
        if title := raw.replace('"', "").strip("# \t,;\n"):
            above.append((number, title, bool(_COMMENT.match(raw))))
    else:
        raise DataError(f"{path}: holds no rows of numbers.")
    separator = next((mark for mark in ";," if mark in first), None)

    def body() -> Iterator[tuple[int, str]]:
        """Streamed, because a covariance can have millions of lines."""
        return ((n, line) for n, raw in _lines(path) if n >= start and (line := _clean(raw)))

    try:
        values = np.loadtxt((line for _, line in body()), delimiter=separator, ndmin=2)
    except ValueError:
        raise DataError(f"{path}: {_first_fault(body(), separator)}") from None
    if columns and values.shape[1] not in columns:
        expected = " or ".join(map(str, columns))
        raise DataError(f"{path}: has {values.shape[1]} columns, but needs {expected}.")
    if finite and not np.all(np.isfinite(values)):
        number, _ = next(islice(body(), int(np.argmin(np.isfinite(values).all(axis=1))), None))
        raise DataError(f"{path}: line {number} holds a value that is not finite. Fix it.")
    number, title, is_comment = above[-1] if above else (0, "", True)
    header = [name.strip() for name in title.split(separator)] if title else []
    if not (named or is_comment) and len(header) == values.shape[1] and _are_values(header[1:]):
        raise DataError(
            f"{path}: line {number} is a row of numbers, but for {header[0][:40]!r}. Fix that "
            "value, or put # before the line if it is a heading."
        )
    return TextTable(header, values)


def _are_values(fields: list[str]) -> bool:
    """True for numbers, unless they only count the columns."""
    counting = any(fields == [str(first + i) for i in range(len(fields))] for first in (0, 1))
    return not counting and all(map(_is_number, fields))


def _is_number(field: str) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return field.isascii()


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    try:
        with path.open(encoding="utf-8-sig") as stream:
            yield from enumerate(stream, 1)
    except OSError as error:
        raise DataError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
    except UnicodeDecodeError:
        raise DataError(f"{path}: not UTF-8 text. Save it as plain UTF-8.") from None


def _clean(line: str) -> str:
    return line.partition("#")[0].replace('"', "").rstrip(" \t,;\n")


def read_indexed(path: Path, length: int | None = None, finite: bool = True) -> np.ndarray:
    """A vector from rows of (index from 0, value) in any order, or from one column of values."""
    table = read_numbers(path, (1, 2), finite)
    if length is not None and len(table) != length:
        raise DataError(
            f"{path}: has {len(table)} rows, but the survey has {length}. Check that the file is "
            "whole, and that the config's bins and angles are the file's."
        )
    if table.shape[1] == 1:
        if len(table) > 2 and np.array_equal(table[:, 0], np.arange(len(table))):
            raise DataError(f"{path}: holds only the indices. Add the values as column 2.")
        return table[:, 0]
    order = np.argsort(table[:, 0])
    if not np.array_equal(table[order, 0], np.arange(len(table))):
        raise DataError(f"{path}: column 1 must hold each index from 0 to {len(table) - 1} once.")
    return table[order, 1]


def read_by_multipole(path: Path) -> np.ndarray:
    """Column 2 as a function of the multipole in column 1, which must count up from 0."""
    table = read_numbers(path)
    if table.shape[1] < 2 or not np.array_equal(table[:, 0], np.arange(len(table))):
        raise DataError(f"{path}: needs the multipoles 0, 1, 2, ... in column 1, then the values.")
    return table[:, 1]


def _first_fault(lines: Iterable[tuple[int, str]], separator: str | None) -> str:
    width = 0
    for number, line in lines:
        fields = line.split(separator)
        width = width or len(fields)
        for field in filterfalse(_is_number, fields):
            return (
                f"line {number}: {field.strip()[:40]!r} is not a number. Use one separator, "
                "a point for decimals, and # before any text."
            )
        if len(fields) != width:
            return (
                f"line {number} has {len(fields)} values, but the first row has {width}. "
                "Check that the file is whole."
            )
    return "not a table of plain numbers."
