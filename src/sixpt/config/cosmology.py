"""The `nonlinear` key."""

from typing import Literal

Nonlinear = Literal["halofit"]
