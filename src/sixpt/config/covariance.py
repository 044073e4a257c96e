"""The `covariance` section."""

from typing import Self

from pydantic import Field, model_validator

from sixpt.config.base import File, Number, PerBin, Positive, Section
from sixpt.config.survey import ProbeName


class FootprintSection(Section):
    area_deg2: Positive = Field(le=41_253)
    spectrum: File | None = None


class CmbNoise(Section):
    """N_L of the convergence: from a file, or white_level (1 + (L / knee)^2).

    A file that was low-pass filtered by exp(-2 (L / scale)^power) gives `undo_filter` as
    (scale, power).
    """

    file: File | None = None
    undo_filter: tuple[Positive, Positive] | None = None
    white_level: Positive | None = None
    knee: Positive | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self.require_one_of("file", "white_level")
        if (self.undo_filter and not self.file) or (self.knee and self.file):
            raise ValueError("undo_filter goes with file, and knee with white_level")
        return self


class CmbSection(Section):
    f_sky: Positive = Field(le=1)
    noise: CmbNoise


class SimulatedBlock(Section):
    """The covariance of all of one probe's rows, from `simulations` realisations."""

    probe: ProbeName
    file: File
    simulations: int = Field(gt=3)


class CovarianceSection(Section):
    footprint: FootprintSection | None = None
    shape_noise_per_component: PerBin = []
    source_density_per_arcmin2: PerBin = []
    lens_density_per_arcmin2: PerBin = []
    cmb: CmbSection | None = None
    simulated_blocks: list[SimulatedBlock] = []
    point_mass: File | None = None
    at: dict[str, Number] = {}
