"""From the config to the baryon PCs of the kept rows, and the priors on their amplitudes."""

from dataclasses import dataclass, field

import numpy as np

from sixpt.assembly.observation import Observation
from sixpt.baryons.relation import BaryonFractionPrior
from sixpt.config.schema import Config
from sixpt.formats.registry import locate
from sixpt.formats.text import read_numbers
from sixpt.likelihood.distributions import Distribution, Flat, Tabulated
from sixpt.runtime.errors import ConfigError, DataError

WIDE_PRIOR = (-20.0, 20.0)


@dataclass(frozen=True)
class Baryons:
    pcs: np.ndarray  # (components, kept rows)
    priors: dict[str, Distribution] = field(default_factory=dict)  # of the sampled amplitudes

    @property
    def names(self) -> list[str]:
        return [f"Q{i + 1}" for i in range(len(self.pcs))]


def build_baryons(config: Config, observation: Observation) -> Baryons:
    section = config.baryons
    if section is None:
        return Baryons(np.zeros((0, observation.kept.sum())))
    pcs = _read_pcs(section.pcs, observation)
    if section.components > len(pcs):
        raise ConfigError(f"baryons.components: {section.pcs} has only {len(pcs)} PCs.")
    if section.prior and ("Q1" in config.parameters or not section.components):
        raise ConfigError(
            "baryons.prior: has no effect when parameters.Q1 is given or baryons.components is 0. "
            "Remove one of them."
        )
    names = [f"Q{i + 1}" for i in range(section.components)]
    priors: dict[str, Distribution] = {
        name: Flat((name,), *WIDE_PRIOR) for name in names if name not in config.parameters
    }
    if "Q1" in priors and section.prior != "wide":
        if section.relation is None:
            raise ConfigError("baryons.relation: is missing. Give it, or set baryons.prior: wide.")
        density = BaryonFractionPrior(**section.relation.model_dump())
        priors["Q1"] = Tabulated("Q1", density, *density.bounds)
    return Baryons(pcs, priors)


def _read_pcs(reference: str, observation: Observation) -> np.ndarray:
    """Text PCs have one line for each row of the data set, with zeros where they were cut."""
    table, rows = read_numbers(path := locate(reference)), observation.whole.rows
    if len(table) != len(rows):
        raise DataError(f"{path}: has {len(table)} rows, but the survey has {len(rows)}.")
    covered = table.any(axis=1)
    uncovered = observation.kept & ~covered & np.isin(rows.probe, rows.probe[covered])
    if uncovered.any():
        raise DataError(
            f"{path}: was built for tighter cuts, and has nothing for {uncovered.sum()} kept rows, "
            f"such as {rows[np.argmax(uncovered)]}. Cut those rows, or build PCs for them."
        )
    return table[observation.kept].T.copy()
