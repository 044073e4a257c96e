"""Reading the two-point FITS files of DES and CosmoSIS."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from sixpt.formats.datafile import (
    MOST_MULTIPOLE,
    Choices,
    DataFile,
    arcmin_per_unit,
    check_size,
    refuse_unused,
)
from sixpt.formats.points import Contents, Point, label
from sixpt.runtime.errors import DataError, suggest
from sixpt.survey.binning import top_hat
from sixpt.survey.redshifts import RedshiftDistribution
from sixpt.survey.rows import PROBES

# QUANT1 and QUANT2, in the order of the probe's kinds.
_PROBES = {
    ("G+R", "G+R"): "xi_plus",
    ("G-R", "G-R"): "xi_minus",
    ("GPR", "G+R"): "gamma_t",
    ("GPR", "GPR"): "w",
    ("GPR", "CKR"): "w_gk",
    ("G+R", "CKR"): "w_sk",
    ("GEF", "GEF"): "c_ss",
    ("GPF", "GEF"): "c_gs",
    ("GPF", "GPF"): "c_gg",
    ("GPF", "CKF"): "c_gk",
    ("GEF", "CKF"): "c_sk",
    ("CKF", "CKF"): "c_kk",
}
# KiDS stores these statistics under the codes of plain spectra.
_OTHER_STATISTICS = {
    r"[eb]n|.*cosebi.*": "COSEBIs",
    r"psi.*": "psi statistics",
    r"p(ee|ne|nn)[eb]?": "band powers made from correlation functions",
}


def is_twopoint(hdus: Any) -> bool:
    return any(key in hdu.header for hdu in hdus for key in ("2PTDATA", "QUANT1", "COVDATA"))


def read_twopoint(hdus: Any, path: Path, choices: Choices) -> DataFile:
    """Rows come in the order of the covariance's blocks, which masks for these files follow."""
    spectra = [hdu for hdu in hdus if hdu.header.get("2PTDATA") or "QUANT1" in hdu.header]
    check_size(sum(len(hdu.data) for hdu in spectra), path)
    covariance, starts = _covariance(hdus, spectra, path)
    spectra.sort(key=lambda hdu: starts.get(hdu.name.lower(), np.inf))
    tables = {hdu.name.lower(): hdu for hdu in hdus if _has_columns(hdu, "Z_MID", "BIN1")}
    renamed = _renamed_tables(spectra, tables, choices, path)
    tables |= {old.lower(): tables[new.lower()] for old, new in renamed.items()}

    points: list[Point] = []
    samples: dict = {"source": {}, "lens": {}}
    for hdu in spectra:
        new = _points(hdu, tables, samples, choices, path)
        if covariance is not None and hdu.name.lower() not in starts:
            new = [point.blocked("the file's covariance leaves it out") for point in new]
        points += new
    if all(point.obstacle or point.is_harmonic for point in points) and not choices.drop:
        refuse_unused(choices, ["angle_unit"], path, "the file has no angles")
    if covariance is not None and len(covariance) < len(points):
        covariance = np.pad(covariance, (0, len(points) - len(covariance)))  # of blocked rows
    values = np.concatenate([np.zeros(0), *(hdu.data["VALUE"] for hdu in spectra)])
    notes = [f"The n(z) table {old} is read from {new}." for old, new in renamed.items()]
    contents = Contents(path, "two-point FITS", points, values, covariance, samples, notes=notes)
    return replace(label(contents, choices), redshift_tables=renamed)


def _has_columns(hdu: Any, *names: str) -> bool:
    return hasattr(hdu, "columns") and set(names) <= {name.upper() for name in hdu.columns.names}


def _kernels(hdu: Any) -> list[str]:
    return [str(hdu.header.get(f"KERNEL_{i}", "")).strip() for i in (1, 2)]


def _covariance(hdus: Any, spectra: list, path: Path) -> tuple[np.ndarray | None, dict[str, int]]:
    """The matrix, and where each extension's block starts in it."""
    found = [hdu for hdu in hdus if hdu.name.upper() == "COVMAT"]
    found = found or [hdu for hdu in hdus if hdu.header.get("COVDATA")]
    if not found:
        return None, {}
    if len(found) > 1:
        raise DataError(f"{path}: has several covariances. Name the one to use COVMAT.")
    header, lengths = found[0].header, {hdu.name.lower(): len(hdu.data) for hdu in spectra}
    starts = {
        str(header[key]).strip().lower(): header[key.replace("NAME", "STRT")]
        for key in header
        if re.fullmatch(r"NAME_\d+", key)
    }
    end = 0
    for name in sorted(starts, key=starts.__getitem__):
        if name not in lengths:
            raise DataError(
                f"{path}: the covariance has a block '{name}', but there is no such extension. "
                "Check that the file is whole."
            )
        if starts[name] != end:
            raise DataError(
                f"{path}: the covariance's block '{name}' starts at row {starts[name]}, but the "
                f"blocks before it hold {end} rows. Fix its STRT keywords."
            )
        end += lengths[name]
    if np.shape(found[0].data) != (end, end):
        raise DataError(
            f"{path}: the covariance has the shape {np.shape(found[0].data)}, but the extensions "
            f"in its NAME keywords hold {end} rows. Check that it belongs to these data."
        )
    return np.array(found[0].data, dtype=float), starts


def _renamed_tables(
    spectra: list, tables: Mapping[str, Any], choices: Choices, path: Path
) -> dict[str, str]:
    """The config's choices and, if we may decide, the one table that fits an absent name."""
    bins: dict[str, int] = {}
    for hdu in spectra:
        for kernel, column in zip(_kernels(hdu), ("BIN1", "BIN2"), strict=True):
            name = kernel.lower()
            bins[name] = max(bins.get(name, 0), int(hdu.data[column].max(initial=0)))
    renamed = dict(choices.redshift_tables)
    for old, new in renamed.items():
        for name, known, what in ((old, bins, "row that uses"), (new, tables, "n(z) table")):
            if name.lower() not in known:
                raise DataError(
                    f"data.redshift_tables: {path} has no {what} '{name}'. {suggest(name, known)}"
                )
    if choices.decide:
        for old in sorted(bins.keys() - tables.keys() - {name.lower() for name in renamed}):
            fitting = [
                table.name
                for name, table in tables.items()
                if name not in bins and old in name and len(_bin_numbers(table)) == bins[old]
            ]
            if len(fitting) == 1:
                renamed[old] = fitting[0]
    return renamed


def _bin_numbers(table: Any) -> list[int]:
    matches = (re.fullmatch(r"BIN(\d+)", name.upper()) for name in table.columns.names)
    return [int(match[1]) for match in matches if match]


def _points(
    hdu: Any, tables: Mapping[str, Any], samples: dict, choices: Choices, path: Path
) -> list[Point]:
    """One extension's rows. The galaxy bins that they draw on are added to `samples`."""
    codes = tuple(str(hdu.header.get(f"QUANT{i}", "")).strip().upper() for i in (1, 2))
    step = 1 if codes in _PROBES else -1
    if reason := _unmodelled(hdu, codes):
        return [Point(hdu.name, ()).blocked(reason)] * len(hdu.data)
    probe, names = _PROBES[codes[::step][0], codes[::step][1]], []
    sides = list(zip(_kernels(hdu), ("BIN1", "BIN2"), strict=True))[::step]
    for kind, (kernel, column) in zip(PROBES[probe][:2], sides, strict=True):
        if kind == "cmb":
            names.append(["cmb"] * len(hdu.data))
            continue
        if (table := tables.get(kernel.lower())) is None:
            reason = (
                f"its n(z) table '{kernel}' is not in the file, which has "
                f"{', '.join(tables) or 'none'}; say which it means in data.redshift_tables"
            )
            return [Point(hdu.name, ()).blocked(reason)] * len(hdu.data)
        own = {number: f"{table.name}_{number}" for number in _bin_numbers(table)}
        if absent := set(hdu.data[column].tolist()) - own.keys():
            raise DataError(
                f"{path}: {hdu.name} uses bin {min(absent):g}, but {table.name} has no such "
                "column. Bins count from 1."
            )
        samples[kind] |= {
            name: partial(_redshifts, table, number, f"{path}, {table.name} bin {number}")
            for number, name in own.items()
        }
        names.append([own[number] for number in hdu.data[column].tolist()])
    harmonic = PROBES[probe].spins is None
    band = cache(partial(top_hat, weighting="modes"))
    points = []
    for first, second, (scale, limits) in zip(
        *names, _scales(hdu, harmonic, choices, path), strict=True
    ):
        windowed = harmonic and limits and 0 <= limits[0] < limits[1] <= MOST_MULTIPOLE
        window = band(*limits) if windowed else None
        points.append(Point(hdu.name, (first, second), probe, scale, limits, window))
    return points


def _unmodelled(hdu: Any, codes: tuple[str, ...]) -> str | None:
    for pattern, statistic in _OTHER_STATISTICS.items():
        if re.fullmatch(pattern, hdu.name.lower()):
            return f"sixpt has no model for {statistic}"
    if codes not in _PROBES and codes[::-1] not in _PROBES:
        return f"sixpt has no model for the quantities {' x '.join(codes)}"
    if (windows := str(hdu.header.get("WINDOWS", "SAMPLE")).strip().upper()) != "SAMPLE":
        return f"sixpt cannot read windows of the kind {windows}"
    if codes[0].endswith("F") and _has_columns(hdu, "ANG"):
        listed = np.unique(hdu.data["ANG"])
        if np.array_equal(listed, np.arange(len(listed)) + 1):
            return "its ANG column counts modes, and holds no multipoles"
    return None


def _scales(hdu: Any, harmonic: bool, choices: Choices, path: Path) -> list[tuple[float, Any]]:
    """Each row's scale, and its limits if the file has them."""

    def column(name: str) -> list[float]:
        values = np.asarray(hdu.data[name], dtype=float)
        if harmonic:
            return values.tolist()
        units = {c.name.upper(): c.unit for c in hdu.columns}
        unit, where = units[name] or units.get("ANG"), f"{path}, {hdu.name}"
        factor = arcmin_per_unit(unit, choices.angle_unit, values.max(initial=0), where)
        return (values * factor).tolist()

    if _has_columns(hdu, "ANGLEMIN", "ANGLEMAX"):
        limits = zip(column("ANGLEMIN"), column("ANGLEMAX"), strict=True)
        return [((lower + upper) / 2, (lower, upper)) for lower, upper in limits]
    if not _has_columns(hdu, "ANG"):
        raise DataError(f"{path}: {hdu.name} needs a column ANG, or ANGLEMIN and ANGLEMAX.")
    return [(scale, None) for scale in column("ANG")]


def _redshifts(table: Any, number: int, name: str) -> RedshiftDistribution:
    """Z_LOW and Z_HIGH are used if the bins adjoin, and else Z_MID."""
    density = np.array(table.data[f"BIN{number}"], dtype=float)
    if _has_columns(table, "Z_LOW", "Z_HIGH") and len(density) > 1:
        low, high = (np.array(table.data[key], dtype=float) for key in ("Z_LOW", "Z_HIGH"))
        if np.all(np.abs(high[1:-1] - low[2:]) <= 0.02 * (high - low)[1:-1]):
            if density[0] == 0:  # some tables start with a padding bin that overlaps the next
                low[0] = low[1] - (high[1] - low[1])
            return RedshiftDistribution.from_histogram(np.r_[low, high[-1]], density, name)
    centres = np.array(table.data["Z_MID"], dtype=float)
    return RedshiftDistribution.from_column(centres, density, "centre", name)
