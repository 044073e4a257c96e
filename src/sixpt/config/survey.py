"""The `survey`, `data` and `cuts` sections."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StrictBool, field_validator, model_validator

from sixpt.config.base import MOST_BINS, File, Number, Positive, Section
from sixpt.config.contamination import PsfContamination
from sixpt.config.cosmology import NonlinearName

RealProbeName = Literal["xi_plus", "xi_minus", "gamma_t", "w", "w_gk", "w_sk"]
ProbeName = Literal[RealProbeName, "c_ss", "c_gs", "c_gg", "c_gk", "c_sk", "c_kk"]
AngleUnit = Literal["arcmin", "arcsec", "deg", "rad"]
_EitherSpelling = BeforeValidator(lambda value: "centre" if value == "center" else value)
Multipole = Annotated[int, Field(ge=0, le=100_000)]


class Smail(Section):
    """z^2 exp(-(z / z0)^alpha), in `bins` equal shares or between photometric `edges`."""

    z0: Number = Field(ge=0.01)
    alpha: Number = Field(gt=0, le=5)
    sigma_z: Positive
    bins: int | None = Field(None, ge=1, le=MOST_BINS)
    edges: list[Number] | None = Field(None, min_length=2, max_length=MOST_BINS + 1)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self.require_one_of("bins", "edges")
        if self.edges and self.edges != sorted(set(self.edges)):
            raise ValueError("edges must ascend")
        return self


class Redshifts(Section):
    """A file of z and one column of n(z) for each bin, a (mean, sd) for each, or a formula."""

    file: File | None = None
    z_is: Annotated[Literal["lower_edge", "centre"], _EitherSpelling] | None = None
    gaussians: list[tuple[Positive, Positive]] | None = Field(None, max_length=MOST_BINS)
    smail: Smail | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self.require_one_of("file", "gaussians", "smail")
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


class MultipoleBands(Section):
    """Bands of whole multipoles, as nearly equal in ln(ell) as they can be."""

    min: Multipole = Field(ge=2)
    max: Multipole
    bins: int = Field(ge=1, le=200)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.max - self.min + 1 < self.bins:
            raise ValueError("max must exceed min by enough to give each band a multipole")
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
    angles_by_probe: dict[RealProbeName, Angles] = {}
    multipoles: MultipoleBands | None = None
    cross_clustering: StrictBool = False
    cmb_map: CmbMap | None = None
    cmb_bands: CmbBands | None = None


class Simulation(Section):
    """Data made by the model: at the fiducial point, or `at` another, with noise if seeded."""

    at: dict[str, Number] = {}
    noise_seed: int | None = Field(default=None, ge=0)
    nonlinear: NonlinearName | None = None  # of the data


class DataSection(Section):
    """With `simulate`, a `file` gives the rows and covariance, and the model their values."""

    file: File | None = None
    drop: list[str] = []
    redshift_tables: dict[str, str] = {}
    angle_unit: AngleUnit | None = None
    angles_are: Annotated[Literal["mean", "centre", "point"], _EitherSpelling] | None = None
    vector: File | None = None
    simulate: Simulation | None = None
    psf: PsfContamination | None = None

    @field_validator("drop", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.vector:
            self.require_one_of("file", "vector", "simulate")
        for key in ("drop", "redshift_tables", "angle_unit", "angles_are"):
            if getattr(self, key) and not self.file:
                raise ValueError(f"{key} goes with file")
        return self

    @property
    def is_measured(self) -> bool:
        return bool(self.file or self.vector) and self.simulate is None


class Cut(Section):
    """Keeps the scales from `min` to `max`, or with `drop` none at all."""

    probe: ProbeName
    bins: list[int] = Field([], max_length=2)
    unit: Literal[AngleUnit, "ell", "mpc_h", "k_h_mpc"] | None = None
    min: Number = Field(0, ge=0)
    max: Positive | None = None
    drop: StrictBool = False

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.drop and (self.unit or self.min or self.max):
            raise ValueError("drop removes every scale, so it takes no unit, min or max")
        if self.max is not None and self.min > self.max:
            raise ValueError(f"min ({self.min:g}) is greater than max ({self.max:g})")
        if not (self.drop or self.unit):
            raise ValueError("give the unit of min and max, such as arcmin, ell or mpc_h")
        return self


class CutsSection(Section):
    mask: File | None = None
    scales: list[Cut] = []
