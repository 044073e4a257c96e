"""From a campaign to its members: the analyses to sample."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from sixpt.analysis import load
from sixpt.config.campaign import Campaign, Choice, Overrides, Simulations
from sixpt.config.loading import in_turn, read_entries
from sixpt.runtime.errors import ConfigError

MOST_MEMBERS = 10_000
UNCONTAMINATED = "none"
_TRUTH_KEYS = {
    "baryons": "baryons.data_scenario",
    "psf": "data.psf",
    "nonlinear": "data.simulate.nonlinear",
}
_SIMULATED = {
    "data.vector": None,
    "data.psf": None,
    "data.simulate.nonlinear": None,
    "blind": False,
}
_EXACT = {"emulator": None, "sampler.reweight": None}


@dataclass(frozen=True)
class Member:
    """Members that differ only in `truth` are a batch, and share their compiled programs."""

    name: str  # its folder, within the campaign's
    config: str
    settings: Overrides
    truth: Overrides = field(default_factory=dict)
    at_prior_centre: bool = False  # whether the simulated data have the Q1 of the prior's Y_b


@dataclass(frozen=True)
class Simulated:
    """A point of the grid. Its bias is measured from `reference`."""

    choice: str
    labels: dict[str, str]  # of each contamination that it has, by axis
    member: Member
    reference: Member


def emulator_path(campaign: Campaign, name: str, out: Path) -> Path:
    return Path(campaign.emulators[name].file or out / "emulators" / f"{name}.npz")


def run_member(campaign: Campaign, name: str, out: Path) -> Member:
    entry = campaign.runs[name]
    settings = {
        "title": entry.label or name,
        **entry.set,
        **_emulator(campaign, entry.emulator, out),
    }
    return Member(f"runs/{name}", entry.config or campaign.config, settings)


def simulated_grid(campaign: Campaign, out: Path) -> list[Simulated]:
    if (section := campaign.simulations) is None:
        return []
    sizes = [1 + len(getattr(section.truths, axis)) for axis in _TRUTH_KEYS]
    if (size := int(np.prod(sizes)) * len(section.choices)) > MOST_MEMBERS:
        raise ConfigError(
            f"simulations: the grid has {size} members, and the limit is {MOST_MEMBERS}. Split it."
        )
    grid: list[Simulated] = []
    for name, choice in section.choices.items():
        emulator = _emulator(campaign, choice.emulator or section.emulator, out)
        settings = in_turn(_SIMULATED, section.set, choice.set, emulator)
        clean = Member(f"simulations/{name}", section.config or campaign.config, settings)
        grid += _of_choice(section, name, choice, clean)
    names = [point.member.name.lower() for point in grid]
    if len(set(names)) < len(names):
        raise ConfigError(
            f"simulations: two members would share the folder {max(names, key=names.count)}. "
            "Give their truths or choices labels that differ in letters or digits."
        )
    return grid


def _of_choice(
    section: Simulations, name: str, choice: Choice, clean: Member
) -> Iterator[Simulated]:
    entries = read_entries(clean.config, clean.settings)
    if not isinstance(data := entries.get("data"), dict) or data.get("simulate") is None:
        raise ConfigError(
            f"simulations.choices.{name}: its overrides remove data.simulate. Set keys inside "
            "`data`, such as data.file, and not the whole section."
        )
    references = _recentred(section, name, clean) if choice.recentre_prior else None
    uncontaminated = replace(clean, name=f"{clean.name}/{UNCONTAMINATED}")
    axes = [[None, *getattr(section.truths, axis)] for axis in _TRUTH_KEYS]
    for point in itertools.product(*axes):
        labels = {axis: label for axis, label in zip(_TRUTH_KEYS, point, strict=True) if label}
        if references and point[0] not in references:
            continue
        reference = references[point[0]] if references else uncontaminated
        truth = {_TRUTH_KEYS[axis]: getattr(section.truths, axis)[x] for axis, x in labels.items()}
        if "baryons" in labels and entries.get("baryons") is None:
            truth["baryons.components"] = 0  # the scenario makes a section, which would sample Q1
        folder = "+".join(map(_folder_name, labels.values())) or UNCONTAMINATED
        member = Member(f"{clean.name}/{folder}", clean.config, reference.settings, truth)
        yield Simulated(name, labels, member, reference)


def _recentred(section: Simulations, name: str, clean: Member) -> dict[Any, Member]:
    """For each scenario with a baryon fraction: the analysis of data that agree with its prior."""
    field, references = f"simulations.choices.{name}.recentre_prior", {}
    feedback = load(clean.config, in_turn(clean.settings, _EXACT)).baryons
    if not feedback.informed:
        raise ConfigError(f"{field}: needs Q1 under baryons.prior: baryon_fraction. Set that.")
    for label, scenario in section.truths.baryons.items():
        known = load(
            clean.config, in_turn(clean.settings, _EXACT, {_TRUTH_KEYS["baryons"]: scenario})
        )
        assert known.baryons.data_scenario is not None
        if np.isfinite(fraction := known.baryons.data_scenario.baryon_fraction):
            references[label] = Member(
                f"{clean.name}/{_folder_name(label)}+reference",
                clean.config,
                in_turn(clean.settings, {"baryons.relation.log_y_mean": float(np.log10(fraction))}),
                at_prior_centre=True,
            )
    if not references:
        raise ConfigError(f"{field}: no scenario has a baryon fraction. Add one, like spk:0.5.")
    return references


def _emulator(campaign: Campaign, name: str | None, out: Path) -> Overrides:
    return {"emulator": str(emulator_path(campaign, name, out))} if name else {}


def _folder_name(label: str) -> str:
    return re.sub(r"[^A-Za-z0-9.]+", "-", label).strip("-.")[-60:] or "-"
