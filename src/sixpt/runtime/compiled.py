"""Compiled functions of one large, fixed pytree."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import jax


def bind(function: Callable, pytree: Any) -> Callable:
    """`function(pytree, ...)`, compiled with the pytree's arrays as arguments.

    As constants they would slow compilation, and defeat its cache. The pytree is flattened once.
    """
    leaves, structure = jax.tree.flatten(pytree)
    return partial(_compiled(function, structure), leaves)


@lru_cache(maxsize=32)
def _compiled(function: Callable, structure: Any) -> Callable:
    """Pytrees that differ only in their arrays share a program."""

    def run(leaves: list, *arguments: Any) -> Any:
        return function(jax.tree.unflatten(structure, leaves), *arguments)

    run.__name__ = function.__name__
    return jax.jit(run)
