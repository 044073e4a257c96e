"""The `baryons` section."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, TypeAdapter, field_validator, model_validator

from sixpt.baryons.references import TABLE_SUFFIXES, is_table
from sixpt.config.base import File, Number, Positive, Section
from sixpt.config.survey import ProbeName

MOST_SCENARIOS = 5000
MOST_COMPONENTS = 50
_EROSITA_GAS = {"amplitude": (2.23e-7, 0.18e-7), "slope": (0.39, 0.02)}


def _name_or_file(value: Any) -> Any:
    if isinstance(value, Path) or (isinstance(value, str) and is_table(value)):
        return TypeAdapter(File).validate_python(value)
    return value


ScenarioName = Annotated[str, BeforeValidator(_name_or_file)]
Normal = tuple[Number, Annotated[Number, Field(ge=0)]]  # mean and sd


class LibrarySection(Section):
    """A built-in library by `name`, or `tables`: files, and folders of them."""

    name: Literal["spk", "hydro"] | None = None
    size: int | None = Field(default=None, ge=10, le=MOST_SCENARIOS)
    seed: int | None = Field(default=None, ge=0)
    tables: list[File] | None = None
    baryon_fractions: File | None = None

    @model_validator(mode="before")
    @classmethod
    def _shorthands(cls, entry: Any) -> Any:
        if isinstance(entry, str) and entry.lower() in ("spk", "hydro"):
            return {"name": entry.lower()}
        if not isinstance(entry, dict):
            entry = {"tables": entry}
        if isinstance(tables := entry.get("tables"), str | Path):
            return entry | {"tables": [tables]}
        return entry if tables is not None else {"name": "spk"} | entry

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self.require_one_of("name", "tables")
        if self.name != "spk" and (self.size, self.seed) != (None, None):
            raise ValueError("size and seed go with name: spk")
        if self.name == "spk" and self.baryon_fractions:
            raise ValueError(
                "SP(k) has its own baryon fractions; baryon_fractions goes with tables"
            )
        if self.tables is not None and not 1 <= len(self.files) <= MOST_SCENARIOS:
            raise ValueError(
                f"tables: needs 1 to {MOST_SCENARIOS} files ({', '.join(TABLE_SUFFIXES)}), "
                f"not {len(self.files)}"
            )
        return self

    @property
    def files(self) -> list[str]:
        """`tables`, with each folder replaced by the tables in it."""
        files = []
        for entry in self.tables or ():
            if Path(entry).is_dir():
                inside = (path for path in Path(entry).iterdir() if not path.name.startswith("."))
                files += sorted(str(p) for p in inside if p.suffix.lower() in TABLE_SUFFIXES)
            else:
                files.append(entry)
        return [file for file in files if file != self.baryon_fractions]


class RelationSection(Section):
    """Published values of Eqs. 7 and 8. Those left out are fitted, or drawn by Monte Carlo."""

    q_b: Positive | None = None
    q_p: Positive | None = None
    log_y_mean: Number | None = Field(default=None, ge=-1.5, le=0.15)
    log_y_sd: Number | None = Field(default=None, ge=0.001, le=1)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.q_b is None) != (self.q_p is None):
            raise ValueError("give both q_b and q_p, or neither")
        if self.q_b and self.q_p and self.q_b >= self.q_p:
            raise ValueError("q_b must be less than q_p")
        if self.q_b and self.log_y_sd is None:
            raise ValueError("q_b and q_p need log_y_sd, which includes the relation's scatter")
        return self


class MassRelationSection(Section):
    """Eq. 3."""

    alpha: Normal
    beta: Normal
    gamma: Normal = (0, 0)


class GasFractionSection(Section):
    """f_gas = amplitude (M500 / M_sun)^slope."""

    amplitude: Normal
    slope: Normal


_DEFAULT_RELATIONS = {  # Akino et al. 2022, HSC-XXL
    "gas": {"alpha": (2.02, 0.09), "beta": (1.28, 0.11)},
    "stars": {"alpha": (0.68, 0.11), "beta": (0.76, 0.10)},
    "bcg": {"alpha": (-1.07, 0.13), "beta": (0.39, 0.11)},
}


class ScalingSection(Section):
    """The terms of Eq. 4. `gas_fraction` stands in for `gas`."""

    gas: MassRelationSection | None = None
    gas_fraction: GasFractionSection | None = None
    stars: MassRelationSection
    bcg: MassRelationSection
    blue_fraction: Normal = (0.15, 0.17)
    icl_fraction: Normal = (0.340, 0.077)
    stellar_mass_error: Number = Field(default=0.15, ge=0)
    omega_m: Normal = (0.279, 0.025)  # WMAP9
    omega_b: Normal = (0.0463, 0.0024)
    redshift: Number = Field(default=0.3, ge=0, le=3)

    @model_validator(mode="before")
    @classmethod
    def _defaults(cls, entries: Any) -> Any:
        if isinstance(entries, str):
            if entries.lower() not in ("hsc-xxl", "erosita"):
                raise ValueError("give hsc-xxl, erosita, or the coefficients")
            entries = {"gas_fraction": _EROSITA_GAS} if entries.lower() == "erosita" else {}
        if not isinstance(entries, dict):
            return entries
        entries = dict(entries)
        for key, default in _DEFAULT_RELATIONS.items():
            given = entries.get(key) or {}
            if isinstance(given, dict) and not (key == "gas" and entries.get("gas_fraction")):
                entries[key] = default | given
        return entries

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self.require_one_of("gas", "gas_fraction")
        evolving = any(any(part.gamma) for part in (self.gas, self.stars, self.bcg) if part)
        if self.redshift != 0.3 and not evolving:
            raise ValueError("redshift has no effect unless a relation has a gamma")
        return self


class BaryonsSection(Section):
    pcs: File | None = None
    tighter_cuts: bool = False
    library: LibrarySection | None = None
    hold_out: list[str] = []
    probes: list[ProbeName] | None = Field(default=None, min_length=1)
    components: int | None = Field(default=None, ge=0, le=MOST_COMPONENTS)
    fiducial: dict[str, Number] = {}
    prior: Literal["baryon_fraction", "wide"] | None = None
    relation: RelationSection = RelationSection()
    scaling_relations: ScalingSection | None = None
    model_scenario: ScenarioName | None = None
    data_scenario: ScenarioName | None = None

    @field_validator("hold_out", "probes", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @field_validator("fiducial")
    @classmethod
    def _amplitudes_only(cls, values: dict[str, float]) -> dict[str, float]:
        for name in values:
            if not re.fullmatch(r"Q[1-9]\d*", name):
                raise ValueError(f"takes Q1, Q2, ..., not '{name}'")
        return values

    @property
    def sampled_components(self) -> int:
        if self.components is not None:
            return self.components
        return 0 if self.model_scenario else 1
