"""Scale cuts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sixpt.cosmology.background import Redshifts
from sixpt.cosmology.linear import Cosmology
from sixpt.runtime.errors import ConfigError
from sixpt.survey.rows import PROBES, Row
from sixpt.survey.survey import ARCMIN, Survey


@dataclass(frozen=True)
class ScaleCut:
    """Keeps the rows of `probe` whose central scale lies in [low, high].

    `bins` picks one bin pair, or all if empty. A comoving scale is theta chi, or pi chi / ell for
    band powers, at the mean redshift of the row's nearest lens bin, or else source bin.
    """

    probe: str
    bins: Sequence[int]
    unit: Literal["arcmin", "ell", "mpc_h"]
    low: float
    high: float

    def keeps(self, survey: Survey, cosmology: Cosmology | None, field: str) -> np.ndarray:
        """A mask over the survey's rows. `field` names the cut in errors."""
        probe = PROBES[self.probe]
        if self.unit == ("arcmin" if probe.spins is None else "ell"):
            raise ConfigError(f"{field}: {self.probe} is not measured in {self.unit}.")
        if self.unit == "mpc_h" and probe.first == "cmb":
            raise ConfigError(f"{field}: {self.probe} has no one distance. Cut it in ell.")
        chosen = [i for i, row in enumerate(survey.rows) if self._applies_to(row)]
        if not chosen:
            pairs = {_bins(row): None for row in survey.rows if row.probe == self.probe}
            has = f"its bins are {[list(pair) for pair in pairs]}" if pairs else "it has no rows"
            raise ConfigError(f"{field}: {self.probe} has no bins {list(self.bins)}; {has}.")
        scales = survey.rows.scale[chosen]
        if self.unit == "mpc_h":
            assert cosmology is not None
            z = [_nearest_redshift(survey, survey.rows[i]) for i in chosen]
            chi = np.asarray(cosmology.distance(Redshifts(np.array(z))))
            scales = chi * (np.pi / scales if probe.spins is None else scales * ARCMIN)
        keep = np.ones(len(survey.rows), dtype=bool)
        keep[chosen] = (scales >= self.low) & (scales <= self.high)
        return keep

    def _applies_to(self, row: Row) -> bool:
        if row.probe != self.probe:
            return False
        either_order = row.pair[0].kind == row.pair[1].kind
        orders = [_bins(row), *[_bins(row)[::-1]] * either_order]
        return not self.bins or tuple(self.bins) in orders


def _bins(row: Row) -> tuple[int, ...]:
    return tuple(number for number in (row.bin1, row.bin2) if number)


def _nearest_redshift(survey: Survey, row: Row) -> float:
    return min(survey.redshifts(t).mean for t in row.pair if t.kind == row.pair[0].kind)
