"""The `covariance` section."""

from typing import Any, Literal, Self, get_args

from pydantic import Field, ValidatorFunctionWrapHandler, field_validator, model_validator

from sixpt.config.base import File, Number, PerBin, Positive, Section
from sixpt.config.survey import ProbeName

Term = Literal["gaussian", "super_sample", "connected"]
TERMS: list[Term] = list(get_args(Term))
POINT_MASS_CHOICES = ("survey", "none")
_MOST_DEG2 = 41_253


class FootprintSection(Section):
    """A HEALPix mask; or a mask's spectrum, an area, or both."""

    mask: File | None = None
    spectrum: File | None = None
    area_deg2: Number | None = Field(default=None, ge=1, le=_MOST_DEG2)
    f_sky: Number | None = Field(default=None, ge=1 / _MOST_DEG2, le=1)

    @model_validator(mode="after")
    def _one_description(self) -> Self:
        if self.spectrum is None:
            self.require_one_of("mask", "spectrum", "area_deg2", "f_sky")
        elif self.mask or (self.area_deg2 and self.f_sky):
            raise ValueError(
                "spectrum goes with area_deg2 or f_sky, and a mask stands alone (null removes an "
                "inherited key)"
            )
        return self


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


class CmbSection(FootprintSection):
    """The CMB lensing map: its own footprint, the area that galaxies share, and its noise."""

    overlap_deg2: Number | None = Field(default=None, ge=0, le=_MOST_DEG2)
    noise: CmbNoise


class SimulatedBlock(Section):
    """The covariance of all of one probe's rows, from `simulations` realisations."""

    probe: ProbeName
    file: File
    simulations: int = Field(gt=3)


class CovarianceSection(Section):
    """The matrix is `file`, or else the data file's unless `compute` is set, or else computed."""

    file: File | None = None
    simulations: int | None = Field(default=None, gt=3)
    compute: bool = False

    terms: list[Term] = TERMS
    footprint: FootprintSection | None = None
    shape_noise_per_component: PerBin = []
    source_density_per_arcmin2: PerBin = []
    lens_density_per_arcmin2: PerBin = []
    cmb: CmbSection | None = None
    at: dict[str, Number] = {}

    simulated_blocks: list[SimulatedBlock] = []
    extra: list[File] = []
    point_mass: File | None = None  # or one of POINT_MASS_CHOICES

    @field_validator("point_mass", mode="wrap")
    @classmethod
    def _choice_or_file(cls, value: Any, as_file: ValidatorFunctionWrapHandler) -> Any:
        if isinstance(value, str) and value.lower() in POINT_MASS_CHOICES:
            return value.lower()
        try:
            return as_file(value)
        except ValueError:
            raise ValueError(f"{value!r:.200} is not survey, none or an existing file") from None

    @field_validator("extra", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return value if isinstance(value, list | tuple) else [value]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.file and self.compute:
            raise ValueError("give file or compute, not both")
        if "gaussian" not in self.terms or len(set(self.terms)) < len(self.terms):
            raise ValueError("terms must include gaussian, and name each term once")
        if len({block.probe for block in self.simulated_blocks}) < len(self.simulated_blocks):
            raise ValueError("simulated_blocks lists a probe twice")
        masked = self.footprint and self.footprint.mask
        if masked and self.cmb and self.cmb.mask and self.cmb.overlap_deg2 is not None:
            raise ValueError("the two masks give the overlap; remove cmb.overlap_deg2")
        return self

    def changed(self, *keys: str) -> list[str]:
        """Those of `keys` that differ from their defaults."""
        return [key for key in keys if getattr(self, key) != type(self).model_fields[key].default]
