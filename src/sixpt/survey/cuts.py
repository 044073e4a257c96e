"""Scale cuts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sixpt.runtime.errors import ConfigError
from sixpt.survey.rows import PROBES, Pair
from sixpt.survey.survey import ARCMIN, ARCMIN_PER, Survey

Distance = Callable[[np.ndarray], np.ndarray]  # comoving [Mpc/h], of redshifts
_ROUNDING = 1e-9  # so that a limit means the same in every unit


@dataclass(frozen=True)
class ScaleCut:
    """Keeps the rows of `probe` whose central scale lies in [low, high]; with no `unit`, none.

    `bins` picks one bin pair, or the pairs of one bin, or all if empty. A comoving scale is
    theta chi or pi chi / ell, and a wavenumber is (ell + 1/2) / chi. chi is the distance to the
    mean redshift of the row's nearest lens bin, or else source bin.
    """

    probe: str
    bins: Sequence[int]
    unit: str | None
    low: float = 0.0
    high: float = np.inf

    def keeps(self, survey: Survey, distance: Distance, field: str) -> np.ndarray:
        """A mask over the survey's rows. `field` names the cut in errors."""
        self._check_unit(field)
        segments = {
            p: rows for (name, p), rows in survey.rows.segments.items() if name == self.probe
        }
        chosen = {pair: rows for pair, rows in segments.items() if self._applies_to(pair)}
        if not segments:
            has = ", ".join(survey.rows.probes)
            raise ConfigError(
                f"{field}: the data have no {self.probe}, only {has}. Remove the cut."
            )
        if not chosen:
            raise ConfigError(
                f"{field}: {self.probe} has no bins {list(self.bins)}; its bins, counted from 1, "
                f"are {[_bins(pair) for pair in segments]}."
            )
        keep, members = np.ones(len(survey.rows), dtype=bool), np.concatenate([*chosen.values()])
        if self.unit is None:
            keep[members] = False
            return keep
        scales = survey.rows.scale[members]
        if self.unit in ARCMIN_PER:
            scales = scales / ARCMIN_PER[self.unit]
        elif self.unit != "ell":
            nearest = np.array([_nearest_redshift(survey, pair) for pair in chosen])
            chi = np.repeat(distance(nearest), [len(rows) for rows in chosen.values()])
            scales = self._comoving(scales, chi)
        low, high = self.low * (1 - _ROUNDING), self.high * (1 + _ROUNDING)
        keep[members] = (scales >= low) & (scales <= high)
        return keep

    def _check_unit(self, field: str) -> None:
        probe = PROBES[self.probe]
        units = [*ARCMIN_PER, "mpc_h"] if probe.spins else ["ell", "mpc_h", "k_h_mpc"]
        if probe.first == "cmb":  # which has no one distance
            units = ["ell"]
        if self.unit not in (None, *units):
            raise ConfigError(
                f"{field}: {self.probe} is not measured in {self.unit}. Use {' or '.join(units)}."
            )

    def _comoving(self, scales: np.ndarray, chi: np.ndarray) -> np.ndarray:
        if self.unit == "k_h_mpc":
            return (scales + 0.5) / chi
        return chi * (scales * ARCMIN if PROBES[self.probe].spins else np.pi / scales)

    def _applies_to(self, pair: Pair) -> bool:
        bins = _bins(pair)
        orders = [bins, bins[::-1]] if pair[0].kind == pair[1].kind else [bins]
        return any(order[: len(self.bins)] == list(self.bins) for order in orders)


def _bins(pair: Pair) -> list[int]:
    return [tracer.bin for tracer in pair if tracer.bin]


def _nearest_redshift(survey: Survey, pair: Pair) -> float:
    return min(survey.redshifts(t).mean for t in pair if t.kind == pair[0].kind)
