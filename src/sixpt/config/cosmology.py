"""The `nonlinear` key."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator

from sixpt.config.base import File, Section
from sixpt.runtime.errors import suggest

NonlinearName = Literal["halofit", "hmcode2020", "euclid_emulator2"]


class OwnPower(Section):
    """A file from `tabulate_power`."""

    table: File
    hold_at_edge: bool = False  # past the table's limits on sigma8, Omega_m_h2 or Omega_b_h2


def _name_or_table(value: Any) -> Any:
    """Choose the union's member here, so that a mistake gets one message."""
    if isinstance(value, dict | OwnPower):
        return OwnPower.model_validate(value)
    if value not in (names := get_args(NonlinearName)):
        raise ValueError(
            f"unknown model '{value}' (your own is {{table: FILE}}). {suggest(str(value), names)}"
        )
    return value


Nonlinear = Annotated[NonlinearName | OwnPower, BeforeValidator(_name_or_table)]
