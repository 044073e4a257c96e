"""Public data files: taken from the data folder, or downloaded from their publishers."""

import csv
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from sixpt.runtime.cache import data_folder, sha256
from sixpt.runtime.errors import DataError, suggest

PREFIX = "data:"
_HOST = "https://raw.githubusercontent.com"


class Source(NamedTuple):
    url: str
    sha256: str


@cache
def published_files() -> dict[str, Source]:
    with (Path(__file__).parent / "registry.tsv").open() as stream:
        return {
            row["file"]: Source(
                f"{_HOST}/{row['github_repository']}/{row['commit']}/{row['path_in_repository']}",
                row["sha256"],
            )
            for row in csv.DictReader(stream, delimiter="\t")
        }


def locate(reference: str) -> Path:
    """The path of a file named in a config, where `data:NAME` is a published file."""
    if not reference.startswith(PREFIX):
        return Path(reference)
    fetch([reference])
    return data_folder() / reference.removeprefix(PREFIX)


def fetch(references: Iterable[str], registry: Mapping[str, Source] | None = None) -> None:
    """Make sure that each `data:NAME` among `references` is in the data folder, and intact."""
    registry = registry or published_files()
    names = {r.removeprefix(PREFIX): None for r in references if r.startswith(PREFIX)}
    missing = []
    for name in names:
        path = data_folder() / name
        if name not in registry:
            raise DataError(f"{PREFIX}{name} is not a published file. {suggest(name, registry)}")
        if not path.exists():
            missing.append(name)
        elif sha256(path) != registry[name].sha256:
            raise DataError(
                f"{path}: differs from the published file. Move it away to download it again, "
                "or give its path in the config if you changed it on purpose."
            )
    for done, name in enumerate(missing):
        try:
            _download(registry[name], data_folder() / name)
        except (OSError, ValueError) as error:
            reason = "its checksum is wrong" if type(error) is ValueError else type(error).__name__
            listing = "".join(f"\n  {n}\n    {registry[n].url}" for n in missing[done:])
            raise DataError(
                f"Could not download {name} ({reason}). Put these files under {data_folder()}, "
                f"or set SIXPT_DATA to a folder that has them:{listing}"
            ) from None


def _download(source: Source, path: Path) -> None:
    import pooch  # slow to import, and seldom needed

    pooch.retrieve(source.url, f"sha256:{source.sha256}", fname=path.name, path=path.parent)
