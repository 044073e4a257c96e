"""What every section of the config is built from."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from sixpt.runtime.errors import suggest

MOST_BINS = 50


class Located(str):
    """Text from a YAML file, which remembers the folder that its relative paths start from."""

    folder: Path


def resolve_file(value: Any) -> Any:
    if isinstance(value, Path):
        value = str(value)
    if not isinstance(value, str) or value.startswith("data:"):
        return value
    path = (getattr(value, "folder", Path()) / Path(value).expanduser()).resolve()
    if not path.exists():
        raise ValueError(f"there is no file {path}")
    return str(path)


def _refuse_truth_values(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return value


# A path, or `data:NAME` for a published file.
File = Annotated[str, BeforeValidator(resolve_file)]
Number = Annotated[float, BeforeValidator(_refuse_truth_values)]
Positive = Annotated[Number, Field(gt=0)]
PerBin = Annotated[list[Positive], Field(max_length=MOST_BINS)]


class Section(BaseModel):
    """Unknown keys and numbers that are not finite are refused."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, entries: Any) -> Any:
        for key in entries if isinstance(entries, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {suggest(str(key), cls.model_fields)}")
        return entries

    def require_one_of(self, *keys: str) -> None:
        if sum(getattr(self, key) is not None for key in keys) != 1:
            raise ValueError(
                f"give exactly one of {', '.join(keys)} (null removes an inherited one)"
            )

    def strings(self) -> Iterator[str]:
        """Every piece of text in the section, among them its files."""
        return _strings(self.model_dump())


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
