"""What a data file holds, whatever its format, and what a config may say about reading it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sixpt.runtime.errors import DataError
from sixpt.survey.binning import AngleMeaning
from sixpt.survey.conditions import Conditions
from sixpt.survey.rows import Tracer
from sixpt.survey.survey import ARCMIN_PER, Survey

MOST_ROWS = 30_000
MOST_MULTIPOLE = 100_000
_PLAUSIBLE_LARGEST_ANGLE = (20, 1200)  # arcmin


@dataclass(frozen=True)
class Choices:
    """The config's `data` keys, and F(ell) if it has `survey.cmb_map`.

    With `decide`, a reader drops what it cannot use and reports that, where it would have refused.
    """

    drop: Sequence[str] = ()
    redshift_tables: Mapping[str, str] = field(default_factory=dict)
    angle_unit: str | None = None
    angles_are: AngleMeaning | None = None
    cmb_filter: np.ndarray | None = None
    decide: bool = False


@dataclass(frozen=True)
class DataFile:
    """The rows that can be modelled, in the file's order."""

    survey: Survey
    values: np.ndarray
    covariance: np.ndarray | None
    format: str = ""
    mask: np.ndarray | None = None  # the file's own cuts
    used: np.ndarray | None = None  # which of the file's rows these are, if some were dropped
    names: Mapping[Tracer, str] = field(default_factory=dict)  # the file's own
    dropped: Mapping[str, str] = field(default_factory=dict)  # entries of data.drop, and why
    redshift_tables: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()  # how anything open in the file was read
    conditions: Conditions | None = None  # the noise and footprints, if sixpt measured the data


def arcmin_per_unit(stated: Any, chosen: str | None, largest: float, where: str) -> float:
    """The factor that takes a file's angles to arcmin. `stated` is the file's own unit, if any."""
    if not stated:
        low, high = _PLAUSIBLE_LARGEST_ANGLE
        if chosen is None and not low <= largest <= high:
            raise DataError(
                f"{where}: the angles have no unit, and the largest, {largest:.3g}, is unusual "
                f"for arcmin. Set data.angle_unit to one of {', '.join(ARCMIN_PER)}."
            )
        return ARCMIN_PER[chosen or "arcmin"]
    unit = next((u for u in ARCMIN_PER if str(stated).strip().lower().startswith(u)), None)
    if chosen and unit and chosen != unit:
        raise DataError(f"{where}: its angles are in {unit}, not {chosen}. Remove data.angle_unit.")
    if (unit := unit or chosen) is None:
        raise DataError(f"{where}: unknown unit of angle '{stated}'. Set data.angle_unit.")
    return ARCMIN_PER[unit]


def check_size(rows: int, path: Path) -> None:
    if rows > MOST_ROWS:
        raise DataError(f"{path}: has {rows} rows; the limit is {MOST_ROWS}. Use fewer bins.")


def refuse_unused(choices: Choices, keys: Sequence[str], path: Path, why: str) -> None:
    for key in keys:
        if getattr(choices, key):
            raise DataError(f"{path}: data.{key} has no effect, because {why}. Remove it.")
