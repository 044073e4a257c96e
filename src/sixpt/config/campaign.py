"""A campaign file: named runs, a grid of simulated analyses, and the report on them."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, StrictBool, field_validator, model_validator

from sixpt.config.base import File, Number, Section, resolve_file
from sixpt.config.loading import PRESETS, checked, presets, read_entries
from sixpt.runtime.errors import suggest

CAMPAIGN_PRESETS = PRESETS / "campaigns"

# It names a folder, so it is safe on every file system.
Name = Annotated[
    str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.+-]{0,59}$", coerce_numbers_to_str=True)
]
Overrides = dict[str, Any]


def _preset_or_file(value: Any) -> Any:
    if value in presets():
        return value
    try:
        return resolve_file(value)
    except ValueError as error:
        raise ValueError(f"{error}, nor such a preset. {suggest(str(value), presets())}") from None


ConfigSource = Annotated[str, BeforeValidator(_preset_or_file)]
# A value; with its sd; or with its upper and lower errors.
Published = Annotated[
    list[Number],
    Field(min_length=1, max_length=3),
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
]


class Variant(Section):
    """The campaign's config, or another, with dotted overrides."""

    config: ConfigSource | None = None
    set: Overrides = {}


class EmulatorEntry(Variant):
    """A trained `file`, or else the config to train one on."""

    file: File | None = None
    samples: int | None = None  # of the training set

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.file and (self.config or self.set or self.samples):
            raise ValueError("a file is already trained, so the other keys have no effect")
        return self


class RunEntry(Variant):
    label: str | None = None
    emulator: Name | None = None
    published: dict[str, Published] = {}


class Truths(Section):
    """Each maps a label to a contamination. The grid also has each axis without any."""

    baryons: dict[str, Any] = {}  # as baryons.data_scenario
    psf: dict[str, Any] = {}  # as data.psf
    nonlinear: dict[str, Any] = {}  # as data.simulate.nonlinear

    @field_validator("baryons", "nonlinear", mode="before")
    @classmethod
    def _own_labels(cls, values: Any) -> Any:
        values = [values] if isinstance(values, str) else values
        if not isinstance(values, list):
            return values
        if len(set(map(str, values))) < len(values):
            raise ValueError("lists one entry twice")
        return {str(value): value for value in values}


class Choice(Section):
    set: Overrides = {}
    emulator: Name | None = None
    recentre_prior: StrictBool = False  # on each scenario's own baryon fraction


class Simulations(Variant):
    emulator: Name | None = None
    truths: Truths
    choices: dict[Name, Choice] = Field({"default": Choice()}, min_length=1)


class Item(Section):
    """A figure or number of some `kind`, which says which of the other keys it takes."""

    kind: str
    label: str
    published: Published | None = None
    runs: list[Name] | None = None
    parameters: list[str] | None = None
    parameter: str | None = None
    probe: str | None = None
    bin: int | None = None
    scenario: str | None = None
    scenarios: list[str] | None = None
    relations: str | None = None
    k: Number | None = None
    emulator: Name | None = None

    @property
    def arguments(self) -> dict[str, Any]:
        return self.model_dump(exclude={"kind", "label", "published"}, exclude_none=True)


class Part(Section):
    """A section of the report, which can be run alone."""

    title: str
    text: list[str] = []
    runs: list[Name] = []
    numbers: list[Item] = []
    figures: list[Item] = []
    simulations: StrictBool = False

    @property
    def items(self) -> list[Item]:
        return [*self.numbers, *self.figures]

    @property
    def needed_runs(self) -> set[str]:
        return {*self.runs, *(name for item in self.items for name in item.runs or ())}


class Campaign(Section):
    title: str = "sixpt campaign"
    text: list[str] = []
    config: ConfigSource
    emulators: dict[Name, EmulatorEntry] = {}
    runs: dict[Name, RunEntry] = {}
    simulations: Simulations | None = None
    parts: dict[Name, Part] = {}

    @model_validator(mode="after")
    def _has_work(self) -> Self:
        if not (self.runs or self.simulations or self.parts):
            raise ValueError("give runs, simulations, or both")
        return self


def load_campaign(source: str | Path, overrides: Overrides | None = None) -> Campaign:
    return checked(Campaign, read_entries(source, overrides, CAMPAIGN_PRESETS), source)
