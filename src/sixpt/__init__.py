"""sixpt: fast, differentiable 6x2pt cosmology."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import jax

from sixpt.runtime.errors import SixptError

if TYPE_CHECKING:
    from sixpt.analysis import Analysis, load
    from sixpt.inference.run import Run, load_run

jax.config.update("jax_enable_x64", True)

__all__ = ["Analysis", "Run", "SixptError", "load", "load_run"]

# Imported on first use, so that the command line answers quickly.
_HOMES = {
    "Analysis": "sixpt.analysis",
    "load": "sixpt.analysis",
    "Run": "sixpt.inference.run",
    "load_run": "sixpt.inference.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sixpt' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
