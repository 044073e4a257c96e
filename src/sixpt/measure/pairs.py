"""Sums over pairs, by TreeCorr, patch by patch."""

import os
from collections import OrderedDict
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import treecorr

from sixpt.measure.points import DEC, FIRST_VALUE, RA, WEIGHT, Points
from sixpt.runtime.cache import fingerprint
from sixpt.runtime.errors import DataError
from sixpt.runtime.files import Archive
from sixpt.runtime.parallel import core_count
from sixpt.survey.survey import ARCMIN

# The sums: xi_plus and xi_minus, or the tangential and cross parts, or a scalar; then the weight
# and number of the pairs in each bin, and the weight of all pairs at any angle.
MAIN, OTHER, PAIR_WEIGHT, PAIR_COUNT, POSSIBLE = range(5)

_PAIR_SUMS = Archive("set of pair sums", 1)
_SUMMED = {
    "GG": ("xip", "xim"),
    "NG": ("raw_xi", "raw_xi_im"),
    "KG": ("xi", "xi_im"),
    "NK": ("raw_xi",),
    "NN": (),
}
_BYTES_PER_POINT = 400  # with its tree
_LARGEST_CHORD = 300.0  # [arcmin]; up to here, bins equal in ln(chord) are so in ln(arc) to 3e-4


class Field(NamedTuple):
    """Positions (N), a scalar (K) or a shear (G): (the values from `column` - `mean`) / `scale`."""

    points: Points
    kind: Literal["N", "K", "G"] = "N"
    column: int = 0
    mean: tuple[float, ...] = (0.0, 0.0)
    scale: float = 1.0


class Binning(NamedTuple):
    """Edges [arcmin], equal in ln(theta), and TreeCorr's tolerances."""

    edges: np.ndarray
    bin_slop: float
    angle_slop: float

    def treecorr_settings(self) -> dict[str, Any]:
        limits = self.edges[[0, -1]] * ARCMIN
        by_chord = self.bin_slop > 0 and self.edges[-1] <= _LARGEST_CHORD  # which is faster
        low, high = 2 * np.sin(limits / 2) if by_chord else limits
        return {
            "min_sep": low,
            "max_sep": high,
            "nbins": len(self.edges) - 1,
            "sep_units": "rad",
            "metric": "Euclidean" if by_chord else "Arc",
            "bin_slop": self.bin_slop,
            "angle_slop": self.angle_slop,
        }


@dataclass(frozen=True)
class PairSums:
    """(patch, sum, angle), of the pairs whose first, second or both points lie in the patch."""

    first: np.ndarray
    second: np.ndarray
    both: np.ndarray

    @property
    def total(self) -> np.ndarray:
        return self.second.sum(axis=0)

    def resampled(self) -> np.ndarray:
        """The total, and then the total without each patch.

        Pairs that straddle a patch's edge are removed in part, so that their shot noise is counted
        once, as in the "match" weighting of TreeCorr.
        """
        count = len(self.both)
        part = count / (2 + np.sqrt(2) * (count - 1))
        removed = self.both + part * (self.first + self.second - 2 * self.both)
        return np.concatenate([[self.total], self.total - removed])


class PairCounter:
    """Keeps finished sums in `folder`, and as many trees as fit in `memory` bytes."""

    def __init__(self, binning: Binning, centres: np.ndarray, folder: Path, memory: float) -> None:
        self.binning, self._centres, self._folder = binning, centres, folder
        self._apart = np.arccos(np.clip(centres @ centres.T, -1, 1))
        self._threads = int(os.environ.get("OMP_NUM_THREADS", "").split(",")[0] or core_count())
        self._room = memory / _BYTES_PER_POINT
        self._loaded: OrderedDict[tuple[Field, int], Any] = OrderedDict()
        self._done: set[Path] = set()
        self.reused = 0

    def __call__(self, first: Field, second: Field, bin_slop: float | None = None) -> PairSums:
        binning = self.binning if bin_slop is None else self.binning._replace(bin_slop=bin_slop)
        contents = [(field.points.digest, *field[1:]) for field in (first, second)]
        name = fingerprint(contents, first == second, binning, self._centres)
        path = self._folder / f"{name}.npz"
        with suppress(DataError):  # absent or damaged: count it
            sums = PairSums(**_PAIR_SUMS.load(path))
            self.reused += path not in self._done
            self._done.add(path)
            return sums
        sums = self._count(first, second, binning)
        self._refuse_empty_bins(sums, f"{first.points.name} and {second.points.name}")
        _PAIR_SUMS.save(path, asdict(sums))
        self._done.add(path)
        return sums

    def _count(self, first: Field, second: Field, binning: Binning) -> PairSums:
        kinds, same = first.kind + second.kind, first == second
        # Threads share out a tree's top cells, of which every pair is visited: so keep them few.
        top = int(np.ceil(np.log2(self._threads))) + 2 * (self._threads > 1)
        settings = binning.treecorr_settings() | {"min_top": top, "max_top": top}
        counter = getattr(treecorr, f"{kinds}Correlation")(**settings, num_threads=self._threads)
        sums = PairSums(*np.zeros((3, len(self._centres), 5, len(self.binning.edges) - 1)))
        own = np.zeros(sums.both.shape[1:])
        for i, j in self._within_reach(first.points, second.points, same):
            counter.clear()
            if same and i == j:
                counter.process_auto(self._patch(first, i))
            else:
                counter.process_cross(self._patch(first, i), self._patch(second, j))
            for index, name in enumerate(_SUMMED[kinds]):
                own[index] = getattr(counter, name)
            own[PAIR_WEIGHT], own[PAIR_COUNT] = counter.weight, counter.npairs
            sums.first[i] += own
            sums.second[j] += own
            if i == j:
                sums.both[i] += own
        possible = _possible_pairs(first.points, second.points, same)
        sums.first[:, POSSIBLE] = possible.sum(axis=1)[:, None]
        sums.second[:, POSSIBLE] = possible.sum(axis=0)[:, None]
        sums.both[:, POSSIBLE] = possible.diagonal()[:, None]
        return sums

    def _within_reach(self, first: Points, second: Points, same: bool) -> list[list[int]]:
        gap = self._apart - np.add.outer(first.patch_radius, second.patch_radius)
        near = gap <= self.binning.edges[-1] * ARCMIN + 1e-6
        near &= np.outer(first.patch_weight > 0, second.patch_weight > 0)
        return np.argwhere(np.triu(near) if same else near).tolist()

    def _patch(self, field: Field, number: int) -> Any:
        key = field, number
        if key not in self._loaded:
            self._loaded[key] = catalogue = _catalogue(field, number, self._threads)
            self._room -= catalogue.ntot
            while self._room < 0 and len(self._loaded) > 2:
                _, oldest = self._loaded.popitem(last=False)
                self._room += oldest.ntot
                oldest.clear_cache()
                vars(oldest).clear()  # it refers to itself, and would wait for the collector
        self._loaded.move_to_end(key)
        return self._loaded[key]

    def _refuse_empty_bins(self, sums: PairSums, names: str) -> None:
        edges, empty = self.binning.edges, sums.total[PAIR_COUNT] == 0
        if empty.all():
            raise DataError(
                f"{names} have no pair {edges[0]:.4g} to {edges[-1]:.4g} arcmin apart. Check that "
                "their footprints overlap, and the columns and unit of ra and dec."
            )
        if empty.any():
            low, high = edges[np.argmax(empty) :][:2]
            raise DataError(
                f"{names} have no pair {low:.4g} to {high:.4g} arcmin apart, so that bin is empty. "
                "Narrow the range of angles, or use fewer bins."
            )


def _possible_pairs(first: Points, second: Points, same: bool) -> np.ndarray:
    possible = np.outer(first.patch_weight, second.patch_weight)
    if same:
        return np.triu(possible, 1) + np.diag(possible.diagonal() - first.patch_squared_weight) / 2
    return possible


def _catalogue(field: Field, patch: int, threads: int) -> Any:
    rows = field.points.patch(patch).T
    names = {"N": (), "K": ("k",), "G": ("g1", "g2")}[field.kind]
    values = {
        name: (rows[FIRST_VALUE + field.column + index] - field.mean[index]) / field.scale
        for index, name in enumerate(names)
    }
    settings = {"ra_units": "rad", "dec_units": "rad", "num_threads": threads}
    return treecorr.Catalog(ra=rows[RA], dec=rows[DEC], w=rows[WEIGHT], config=settings, **values)
