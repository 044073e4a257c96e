"""Where data and computed results live, and caching by content."""

import dataclasses
import hashlib
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from sixpt.runtime.errors import DataError
from sixpt.runtime.files import Archive

_CACHE_ENTRY = Archive("cache entry", 1)


def data_folder() -> Path:
    return Path(os.environ.get("SIXPT_DATA") or user_cache_path("sixpt") / "data").expanduser()


def cache_folder() -> Path:
    return Path(os.environ.get("SIXPT_CACHE") or user_cache_path("sixpt") / "cache").expanduser()


def fingerprint(*contents: Any) -> str:
    """A hash of nested dataclasses, mappings, sequences, arrays and plain values."""
    digest = hashlib.sha256()
    for piece in _serialise(contents):
        digest.update(piece)
    return digest.hexdigest()[:32]


def _serialise(content: Any) -> Iterator[bytes]:
    if dataclasses.is_dataclass(content):
        fields = [getattr(content, field.name) for field in dataclasses.fields(content)]
        yield from _serialise((type(content).__name__, fields))
    elif isinstance(content, Mapping):
        yield from _serialise(sorted(content.items(), key=lambda item: repr(item[0])))
    elif isinstance(content, list | tuple):
        yield b"["
        for item in content:
            yield from _serialise(item)
        yield b"]"
    elif hasattr(content, "dtype"):
        yield f"{content.dtype}{content.shape}".encode() + np.asarray(content).tobytes()
    elif isinstance(content, str | bytes | int | float | None):
        yield f"{content!r},".encode()
    else:
        raise TypeError(f"cannot fingerprint a {type(content).__name__}")


@cache
def _code_fingerprint() -> str:
    package = Path(__file__).parents[1]
    sources = sorted(path for path in package.rglob("*") if path.suffix in {".py", ".npz"})
    return fingerprint([path.read_bytes() for path in sources])


def cached(
    name: str, inputs: Any, compute: Callable[[], Mapping[str, np.ndarray]]
) -> dict[str, np.ndarray]:
    """The arrays from `compute()`, stored under a hash of `inputs` and of sixpt's own code."""
    path = cache_folder() / f"{name}-{fingerprint(inputs, _code_fingerprint())}.npz"
    with suppress(DataError):  # absent or damaged: compute it
        return _CACHE_ENTRY.load(path)
    arrays = dict(compute())
    try:
        _CACHE_ENTRY.save(path, arrays)
    except OSError as error:
        raise DataError(
            f"{path.parent}: cannot be written ({error.strerror}). Set SIXPT_CACHE to a "
            "writable folder."
        ) from None
    return arrays


def keep_compiled_programs() -> None:
    """Turn on JAX's persistent compilation cache, unless the user has set one up."""
    import jax

    if jax.config.jax_compilation_cache_dir is None:  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)


def sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
