"""Using every core."""

import multiprocessing
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def process_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`map` over one fresh process per core, for slow codes that hold the interpreter."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(core_count(), mp_context=context) as pool:
        return list(pool.map(function, items))
