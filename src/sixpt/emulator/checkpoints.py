"""What an interrupted training leaves, in a folder beside its output."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from sixpt.runtime.errors import DataError, RunError
from sixpt.runtime.files import Archive

_FORMAT = Archive("emulator checkpoint", 1)
_PATTERN = "sixpt-*.npz"


@dataclass(frozen=True)
class Checkpoints:
    """Each is stored under a hash of what it was made from, so a stale one is never used."""

    folder: Path

    def save(self, key: str, arrays: Mapping[str, Any]) -> None:
        _FORMAT.save(self._path(key), arrays)

    def load(self, key: str) -> dict[str, np.ndarray] | None:
        """None if it is absent or damaged."""
        with suppress(DataError):
            return _FORMAT.load(self._path(key))
        return None

    def _path(self, key: str) -> Path:
        return self.folder / _PATTERN.replace("*", key)


@contextmanager
def checkpoints_for(out: Path) -> Iterator[Checkpoints]:
    """For one writer at a time. They are removed if the block ends without an error."""
    folder = out.with_name(f"{out.name}.unfinished")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise RunError(f"{out}: another process is training it. Wait for that.") from None
    with lock:
        yield Checkpoints(folder)
        for path in [*folder.glob(_PATTERN), *folder.glob(f".{_PATTERN}.*.partial")]:
            path.unlink()
    (folder / ".lock").unlink(missing_ok=True)
    with suppress(OSError):  # it holds something of the user's
        folder.rmdir()
