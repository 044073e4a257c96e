"""Errors that a user can fix. The command line prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class SixptError(ValueError):
    """The message names what is wrong, where, and how to fix it."""


class ConfigError(SixptError):
    """A setting or parameter is unknown, invalid or inconsistent."""


class DataError(SixptError):
    """An input or stored file is missing or malformed."""


class RunError(SixptError):
    """A run cannot start, resume or be trusted."""


class RunWarning(UserWarning):
    """A run's results may not be reliable."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name closest to `name`, or else lists them."""
    by_lower_case = {option.lower(): option for option in known}
    closest = get_close_matches(name.lower(), by_lower_case, n=1)
    if closest:
        return f"Did you mean '{by_lower_case[closest[0]]}'?"
    return f"Choose from: {', '.join(by_lower_case.values())}."


def explained(error: Exception) -> str:
    """For work that goes on after one piece of it has failed."""
    return str(error) if isinstance(error, SixptError) else f"{type(error).__name__}: {error}"
