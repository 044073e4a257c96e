"""The `data.psf` section."""

from typing import Literal, Self

from pydantic import Field, model_validator

from sixpt.config.base import MOST_BINS, File, Section

Level = Literal["best_fit", "plus_2_sigma"]


class PsfContamination(Section):
    """`file` is the fit that `sixpt psf` wrote. With `rho` and `tau`, all their angles are fit."""

    file: File | None = None
    rho: File | None = None
    tau: list[File] = Field([], max_length=MOST_BINS)
    subtract: Level | None = None
    add: Level | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self.require_one_of("subtract", "add")
        self.require_one_of("file", "rho")
        if bool(self.rho) != bool(self.tau):
            raise ValueError("rho goes with tau, a list of one file for each source bin")
        return self
