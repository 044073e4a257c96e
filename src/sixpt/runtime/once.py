"""Compiling programs that run only once or twice, for which optimising costs more than it saves."""

from collections.abc import Callable

import jax

_OPTIONS = {"xla_backend_optimization_level": 0, "xla_cpu_parallel_codegen_split_count": 1}
if jax.__version_info__ < (0, 11):  # its older emitters compile three times as fast
    _OPTIONS["xla_cpu_use_fusion_emitters"] = False


def jit_once(function: Callable) -> Callable:
    """Like `jax.jit`, but it cannot be called from inside another compiled function."""
    return jax.jit(function, compiler_options=_OPTIONS)
