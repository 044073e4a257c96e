"""The `data.psf` section."""

from typing import Literal, Self

from pydantic import model_validator

from sixpt.config.base import File, Section

Level = Literal["best_fit", "plus_2_sigma"]


class PsfContamination(Section):
    """`file` is the fit that `sixpt psf` wrote."""

    file: File
    subtract: Level | None = None
    add: Level | None = None

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        self.require_one_of("subtract", "add")
        return self
