"""The parts of an analysis's data that should agree with each other."""

from typing import Any

from sixpt.analysis import Analysis
from sixpt.assembly.baryon_settings import has_pc_file
from sixpt.config.schema import PROBE_SETS, Config
from sixpt.inference.criteria import MOST_R_MINUS_1

_ESS = 400  # puts a shift within about 0.05 sigma


def partition_configs(analysis: Analysis) -> dict[str, Config]:
    """Those of Xu et al. 2025, Fig. 9, as far as these data have them, and the external data."""
    config, probes = analysis.config, list(analysis.rows.probes)
    groups = _probe_groups(probes)
    changes: dict[str, dict[str, Any]] = {}
    if probes and config.external:
        groups["survey"] = probes
        changes["external"] = {"probes": "none"}
    own = {n: p for n, p in config.parameters.items() if n not in analysis.external.parameters}
    for label, group in groups.items():
        changes[label] = {"probes": group, "external": [], "parameters": own}
    for label, change in changes.items():
        if config.data.psf and not {"xi_plus", "xi_minus"} & set(groups.get(label, ())):
            change["data"] = config.data.model_copy(update={"psf": None})
    goal = {"r_minus_1": MOST_R_MINUS_1, "ess": min(config.sampler.ess, _ESS), "reweight": None}
    shared: dict[str, Any] = {"sampler": config.sampler.model_copy(update=goal), "emulator": None}
    if config.baryons and has_pc_file(config.baryons):
        shared["baryons"] = config.baryons.model_copy(update={"tighter_cuts": True})
    return {
        label: config.model_copy(update=shared | change | {"title": f"{config.title}: {label}"})
        for label, change in changes.items()
    }


def _probe_groups(probes: list[str]) -> dict[str, list[str]]:
    """Different subsets, none of them empty or the whole. Two at least have no probe in common."""
    named = {n: [p for p in probes if p in PROBE_SETS[n]] for n in ("shear", "3x2pt", "c3x2pt")}
    if not named["c3x2pt"]:
        named["2x2pt"] = [probe for probe in probes if probe not in named["shear"]]
    if not any(0 < len(group) < len(probes) for group in named.values()):
        named = {probe: [probe] for probe in probes}
    groups: dict[str, list[str]] = {}
    for label, group in named.items():
        if 0 < len(group) < len(probes) and group not in groups.values():
            groups[label] = group
    return groups
