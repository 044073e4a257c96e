"""Telling a config from a data file, and reading a file that has no config."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sixpt.assembly.observation import read_file
from sixpt.config.loading import presets
from sixpt.config.survey import CmbMap, DataSection
from sixpt.formats.datafile import DataFile
from sixpt.runtime.errors import ConfigError

Overrides = Mapping[str, Any] | None
_SECTIONS = ("data.", "survey.cmb_map")


def is_config(source: str | Path) -> bool:
    return source in presets() or Path(source).suffix.lower() in (".yaml", ".yml")


def open_file(
    file: str | Path, overrides: Overrides, decide: bool
) -> tuple[DataFile, DataSection, CmbMap | None]:
    """Reads a file that has no config yet. `overrides` has the keys that say how to read it."""
    entries: dict[str, Any] = {"data": {"file": str(file)}, "survey": {}}
    for key, value in (overrides or {}).items():
        if not key.startswith(_SECTIONS) or key.startswith(("data.simulate", "data.file")):
            raise ConfigError(
                f"{key}: a data file takes only data.drop, data.redshift_tables, data.angle_unit, "
                "data.angles_are and survey.cmb_map. Set other keys in a config."
            )
        *parents, last = key.split(".", 2)
        section = entries
        for parent in parents:
            section = section.setdefault(parent, {})
        section[last] = value
    try:
        data = DataSection.model_validate(entries["data"])
        cmb_map = CmbMap.model_validate(entries["survey"]["cmb_map"]) if entries["survey"] else None
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or file
        raise ConfigError(f"{where}: {problem['msg'].removeprefix('Value error, ')}") from None
    return read_file(data, cmb_map, decide), data, cmb_map
