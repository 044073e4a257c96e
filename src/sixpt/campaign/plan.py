"""What a campaign, or some parts of it, needs to run. Its names are checked before any work."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from sixpt.campaign.figures import FIGURES
from sixpt.campaign.members import Member, Simulated, run_member, simulated_grid
from sixpt.campaign.numbers import NUMBERS
from sixpt.config.campaign import Campaign, Item, Part
from sixpt.runtime.errors import ConfigError, suggest


@dataclass(frozen=True)
class Plan:
    parts: dict[str, Part]
    emulators: list[str]
    members: list[Member]
    grid: list[Simulated]


def plan_campaign(campaign: Campaign, chosen: Sequence[str], out: Path) -> Plan:
    """With no part `chosen`, everything is run."""
    parts = _all_parts(campaign)
    _check(campaign, parts)
    _check_known("part", chosen, parts)
    parts = {name: part for name, part in parts.items() if name in chosen or not chosen}
    items = [item for part in parts.values() for item in part.items]
    runs = [name for name in campaign.runs if any(name in p.needed_runs for p in parts.values())]
    emulators = [item.emulator for item in items] + [campaign.runs[n].emulator for n in runs]
    members, grid = [run_member(campaign, name, out) for name in runs], []
    if campaign.simulations and any(part.simulations for part in parts.values()):
        section, grid = campaign.simulations, simulated_grid(campaign, out)
        emulators += [choice.emulator or section.emulator for choice in section.choices.values()]
        members += {m.name: m for point in grid for m in (point.reference, point.member)}.values()
    if len({member.name.lower() for member in members}) < len(members):
        raise ConfigError("runs: two names differ only in case, so may share a folder. Rename one.")
    return Plan(parts, [name for name in campaign.emulators if name in emulators], members, grid)


def _all_parts(campaign: Campaign) -> dict[str, Part]:
    """Runs and simulations that no part has, or whose published values none shows, get one."""
    parts = dict(campaign.parts)
    needed = {name for part in parts.values() for name in part.needed_runs}
    listed = {name for part in parts.values() for name in part.runs}
    missing = {}
    runs = campaign.runs.items()
    if rest := [name for name, run in runs if name not in (listed if run.published else needed)]:
        missing["runs"] = Part(title="Runs", runs=rest)
    if campaign.simulations and not any(part.simulations for part in parts.values()):
        missing["simulations"] = Part(title="Simulated analyses", simulations=True)
    return parts | {"other-" * (name in parts) + name: part for name, part in missing.items()}


def _check(campaign: Campaign, parts: Mapping[str, Part]) -> None:
    users: dict[str, object] = {f"runs.{name}": run for name, run in campaign.runs.items()}
    if section := campaign.simulations:
        users["simulations"] = section
        users |= {f"simulations.choices.{n}": choice for n, choice in section.choices.items()}
    for name, part in parts.items():
        users[f"parts.{name}"] = part
        if part.simulations and not section:
            raise ConfigError(f"parts.{name}.simulations: the campaign has none. Remove it.")
        for key, kinds in (("numbers", NUMBERS), ("figures", FIGURES)):
            for index, item in enumerate(getattr(part, key)):
                users[field := f"parts.{name}.{key}.{index}"] = item
                _check_item(field, item, kinds)
    used = {field: one for field, user in users.items() if (one := getattr(user, "emulator", None))}
    for field, user in users.items():
        _check_known(f"{field}.runs", getattr(user, "runs", None) or (), campaign.runs)
    for field, name in used.items():
        _check_known(f"{field}.emulator", [name], campaign.emulators)
    for name in campaign.emulators.keys() - used.values():
        raise ConfigError(f"emulators.{name}: nothing uses it. Add emulator: {name}, or remove it.")


def _check_item(field: str, item: Item, kinds: Mapping[str, Callable]) -> None:
    _check_known(f"{field}.kind", [item.kind], kinds)
    if item.published and kinds is FIGURES:
        raise ConfigError(f"{field}.published: goes with numbers, not figures. Remove it.")
    signature = inspect.signature(kinds[item.kind])
    try:
        signature.bind(None, **item.arguments)
    except TypeError:
        keys = ", ".join(list(signature.parameters)[1:])
        raise ConfigError(f"{field}: the keys of kind {item.kind} are {keys}.") from None


def _check_known(field: str, names: Collection[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            hint = suggest(name, known) if known else "The campaign defines none."
            raise ConfigError(f"{field}: there is no '{name}'. {hint}")
