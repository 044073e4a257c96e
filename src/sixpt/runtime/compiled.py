"""Compiled functions of one large, fixed pytree."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import jax

# These halve the time to compile many small kernels. XLA refuses options that it does not know, so
# they are given only to the version on which that was measured.
_QUICK_COMPILATION = (
    {"xla_cpu_use_fusion_emitters": False, "xla_cpu_parallel_codegen_split_count": 1}
    if jax.__version_info__[:2] == (0, 10)
    else None
)


def bind(function: Callable, pytree: Any, *, traceable: bool = False) -> Callable:
    """`function(pytree, ...)`, compiled with the pytree's arrays as arguments.

    As constants they would slow compilation, and defeat its cache. The pytree is flattened once.
    Only a `traceable` result can be called under jax.jit.
    """
    leaves, structure = jax.tree.flatten(pytree)
    return partial(_compiled(function, structure, traceable), leaves)


@lru_cache(maxsize=32)
def _compiled(function: Callable, structure: Any, traceable: bool) -> Callable:
    """Pytrees that differ only in their arrays share a program."""

    def run(leaves: list, *arguments: Any) -> Any:
        return function(jax.tree.unflatten(structure, leaves), *arguments)

    run.__name__ = function.__name__
    return jax.jit(run, compiler_options=None if traceable else _QUICK_COMPILATION)
