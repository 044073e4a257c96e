"""The `survey`, `data` and `cuts` sections."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from sixpt.config.base import MOST_BINS, File, Number, Positive, Section

ProbeName = Literal[
    "xi_plus", "xi_minus", "gamma_t", "w", "w_gk", "w_sk",
    "c_ss", "c_gs", "c_gg", "c_gk", "c_sk", "c_kk",
]  # fmt: skip
Multipole = Annotated[int, Field(ge=0, le=100_000)]


class Redshifts(Section):
    """A file of z and one column of n(z) for each bin, or a (mean, sd) for each bin."""

    file: File | None = None
    z_is: Literal["lower_edge", "centre"] | None = None
    gaussians: list[tuple[Positive, Positive]] | None = Field(None, max_length=MOST_BINS)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self.require_one_of("file", "gaussians")
        if (self.file is None) != (self.z_is is None):
            raise ValueError(
                "z_is (lower_edge or centre) goes with file: it says what column 1 holds"
            )
        return self


class Angles(Section):
    """Bins that are equal in ln(theta)."""

    min_arcmin: Number = Field(ge=0.1)
    max_arcmin: Number = Field(le=10_800)
    bins: int = Field(ge=1, le=200)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min_arcmin >= self.max_arcmin:
            raise ValueError("min_arcmin must be less than max_arcmin")
        return self


class CmbMap(Section):
    """The convergence map that galaxies were correlated with."""

    beam_fwhm_arcmin: Number = Field(ge=0)
    l_min: Multipole
    l_max: Multipole
    pixel_window: File | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.l_min >= self.l_max:
            raise ValueError("l_min must be less than l_max")
        return self


class CmbBands(Section):
    """C_kk band powers. Each row of a window file is one band, from multipole `first_l`."""

    limits: list[tuple[Multipole, Multipole]] | File
    windows: File | None = None
    covariance_windows: File | None = None
    first_l: Multipole = 2
    offsets: File | None = None

    @model_validator(mode="after")
    def _needs_windows(self) -> Self:
        if self.windows is None and (self.covariance_windows or self.offsets or self.first_l != 2):
            raise ValueError("covariance_windows, offsets and first_l go with windows")
        return self


class SurveySection(Section):
    sources: Redshifts | None = None
    lenses: Redshifts | None = None
    angles: Angles | None = None
    cmb_map: CmbMap | None = None
    cmb_bands: CmbBands | None = None


class Simulation(Section):
    """Data made by the model: at the fiducial point, or `at` another, with noise if seeded."""

    at: dict[str, Number] = {}
    noise_seed: int | None = Field(None, ge=0)


class DataSection(Section):
    vector: File | None = None
    simulate: Simulation | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.vector:
            self.require_one_of("vector", "simulate")
        return self


class Cut(Section):
    probe: ProbeName
    bins: list[int] = Field([], max_length=2)
    unit: Literal["arcmin", "ell", "mpc_h"]
    min: Number = Field(0, ge=0)
    max: Positive | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.max is not None and self.min > self.max:
            raise ValueError(f"min ({self.min:g}) is greater than max ({self.max:g})")
        return self


class CutsSection(Section):
    mask: File | None = None
    scales: list[Cut] = []
