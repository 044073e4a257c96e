"""The configs of `sixpt measure` and `sixpt psf`."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, StrictBool, model_validator

from sixpt.config.base import MOST_BINS, File, Number, PerBin, Positive, Section
from sixpt.config.covariance import CmbNoise, FootprintSection
from sixpt.config.survey import Angles, CmbBands, Multipole, RealProbeName, Redshifts
from sixpt.runtime.errors import ConfigError


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


OneOrMany = BeforeValidator(_as_list)
Flip = Literal["none", "e1", "e2", "both"]


class PositionColumns(Section):
    ra: str = "ra"
    dec: str = "dec"
    weight: str | None = None


class BinnedColumns(PositionColumns):
    bin: str | None = None


class SourceColumns(BinnedColumns):
    """`response` is one column, or the two diagonal terms, which are averaged."""

    e1: str = "e1"
    e2: str = "e2"
    response: Annotated[list[str], OneOrMany] = Field(default=[], max_length=2)


class StarColumns(PositionColumns):
    e1: str = "e1"
    e2: str = "e2"
    size: str = "size"
    model_e1: str = "model_e1"
    model_e2: str = "model_e2"
    model_size: str = "model_size"


class CatalogueSection(Section):
    file: Annotated[list[File], OneOrMany] = Field(min_length=1)
    table: str | int | None = None
    unit: Literal["deg", "rad"] = "deg"
    drop_invalid: StrictBool = False

    @model_validator(mode="after")
    def _distinct_files(self) -> Self:
        if len(set(self.file)) < len(self.file):
            raise ValueError("file lists one file twice")
        return self


class Randoms(CatalogueSection):
    """With a bin column, it holds the values of `lenses.bins`. Without, all bins share them."""

    columns: BinnedColumns = BinnedColumns()


class Galaxies(CatalogueSection):
    columns: BinnedColumns = BinnedColumns()
    bins: list[Number] = Field([], max_length=MOST_BINS)

    @model_validator(mode="after")
    def _binned(self) -> Self:
        if bool(self.bins) != bool(self.columns.bin) or len(set(self.bins)) < len(self.bins):
            raise ValueError(
                "columns.bin goes with bins, which lists that column's value for each bin in "
                "turn, like [0, 1, 2, 3]"
            )
        return self

    @property
    def count(self) -> int:
        return len(self.bins) or 1


class Shapes(Galaxies):
    columns: SourceColumns = SourceColumns()
    flip: Flip
    response: PerBin = []
    selection_response: list[Number] = []
    subtract_mean: StrictBool = True

    @model_validator(mode="after")
    def _one_response(self) -> Self:
        if self.response and self.columns.response:
            raise ValueError("give response or columns.response, not both")
        for key in ("response", "selection_response"):
            if len(getattr(self, key)) not in (0, self.count):
                raise ValueError(f"{key} needs {self.count} values, one for each bin")
        return self


class Sources(Shapes):
    redshifts: Redshifts


class Lenses(Galaxies):
    redshifts: Redshifts


class Stars(CatalogueSection):
    columns: StarColumns = StarColumns()
    flip: Flip


class PublishedBands(CmbBands):
    values: File
    covariance: File
    simulations: int | None = Field(None, gt=3)


class McNorm(Section):
    """Simulations in the same form as the data: maps, or a_lm."""

    inputs: list[File] = Field(min_length=2)
    reconstructions: list[File]
    bands: int = Field(6, ge=1, le=100)
    apply: StrictBool = False

    @model_validator(mode="after")
    def _paired(self) -> Self:
        if len(self.inputs) != len(self.reconstructions):
            raise ValueError("inputs and reconstructions must list the same simulations, in order")
        return self


class Cmb(Section):
    alm: File | None = None
    map: File | None = None
    mask: File
    frame: Literal["galactic", "equatorial"]
    beam_fwhm_arcmin: Number = Field(ge=0)
    l_min: Multipole
    l_max: Multipole
    nside: Literal[16, 32, 64, 128, 256, 512, 1024, 2048, 4096] = 1024
    pixel_window: Literal["none"] | File | None = None
    noise: CmbNoise
    bands: PublishedBands | None = None
    mc_norm: McNorm | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self.require_one_of("alm", "map")
        if not self.l_min < self.l_max < 3 * self.nside:
            raise ValueError("l_min must be less than l_max, and l_max less than 3 nside")
        if self.map and self.pixel_window is None:
            raise ValueError(
                "a map needs pixel_window: the file of the window that its pixels carry, or none "
                "if they are samples at the pixel centres"
            )
        return self


class AngleRange(Section):
    """The bins whose geometric centres lie in this range."""

    min_arcmin: Number = Field(default=0, ge=0)
    max_arcmin: Positive = 10_800

    def chosen(self, edges: np.ndarray, key: str) -> np.ndarray:
        centres = np.sqrt(edges[1:] * edges[:-1])
        if not (chosen := (centres >= self.min_arcmin) & (centres <= self.max_arcmin)).any():
            raise ConfigError(
                f"{key}: holds none of the bins, whose centres run from {centres[0]:.4g} to "
                f"{centres[-1]:.4g} arcmin. Widen it."
            )
        return chosen


class Counting(Section):
    patches: int = Field(100, ge=1, le=2000)
    bin_slop: Number | None = Field(None, ge=0, le=1)
    angle_slop: Number = Field(0.1, ge=0, le=0.1)
    memory_gb: Positive = 4.0


class MeasureConfig(Counting):
    angles: Angles
    footprint: FootprintSection
    sources: Sources | None = None
    lenses: Lenses | None = None
    randoms: Randoms | None = None
    cmb: Cmb | None = None
    probes: Annotated[list[Literal[RealProbeName, "c_kk"]], OneOrMany] = []
    cross_clustering: StrictBool = False
    jackknife: StrictBool = False
    null_tests: AngleRange = AngleRange()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not (self.sources or self.lenses):
            raise ValueError("give sources, lenses or both")
        if (self.lenses is None) != (self.randoms is None):
            raise ValueError("lenses and randoms go together")
        if self.lenses and self.randoms and self.randoms.columns.bin and not self.lenses.bins:
            raise ValueError("randoms.columns.bin needs lenses.bins")
        if self.cross_clustering and not self.lenses:
            raise ValueError("cross_clustering needs lenses")
        if self.jackknife and self.patches < 10:
            raise ValueError("jackknife needs at least 10 patches")
        if self.cmb and self.cmb.mc_norm and not self.footprint.mask:
            raise ValueError("cmb.mc_norm needs footprint.mask")
        return self


class PsfConfig(Counting):
    """Statistics that are read from `rho` and `tau`, or measured from `stars` and `sources`."""

    rho: File | None = None
    tau: Annotated[list[File], OneOrMany] = Field([], max_length=MOST_BINS)
    stars: Stars | None = None
    sources: Shapes | None = None
    angles: Angles | None = None
    patches: int = Field(300, ge=10, le=2000)
    fit: AngleRange = AngleRange()

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        self.require_one_of("rho", "stars")
        if self.stars and (self.tau or not (self.sources and self.angles)):
            raise ValueError("stars go with sources and angles, and without tau")
        if self.rho and (not self.tau or self.model_fields_set - {"rho", "tau", "fit"}):
            raise ValueError("rho goes with tau, one file for each source bin, and only with fit")
        if self.angles and self.angles.bins < 2:
            raise ValueError("angles.bins must be at least 2")
        return self
