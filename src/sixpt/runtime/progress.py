"""Progress on standard error: a bar in a terminal, and plain lines in a log."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

# Takes a message, and the share of the work that is done, if known.
Report = Callable[[str, float | None], None]


@contextmanager
def progress_reports(show: bool) -> Iterator[Report]:
    console = Console(stderr=True)
    if not show:
        yield lambda message, done: None
    elif not (console.is_terminal or console.is_jupyter):
        yield lambda message, done: print(message, file=sys.stderr, flush=True)
    else:
        text = TextColumn("{task.description}", markup=False)
        columns = SpinnerColumn(), TimeElapsedColumn(), BarColumn(20), text
        with Progress(*columns, console=console, transient=True, refresh_per_second=4) as bar:
            task = bar.add_task("", total=1)
            yield lambda message, done: bar.update(task, description=message, completed=done or 0)


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"
