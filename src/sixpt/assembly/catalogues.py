"""From the config of a measurement to the fields that are paired."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from sixpt.config.measure import Counting, Lenses, Randoms, Shapes, Stars
from sixpt.config.survey import Angles
from sixpt.formats.registry import locate
from sixpt.measure.catalogue import Catalogue, read_catalogue
from sixpt.measure.pairs import Binning, Field, PairCounter
from sixpt.measure.points import Points, joint_sample, patch_centres
from sixpt.measure.psf_statistics import star_fields, star_values
from sixpt.measure.tables import Columns
from sixpt.runtime.errors import DataError, RunError
from sixpt.runtime.progress import Report

_SLOP = 0.05  # the default tolerance in ln(theta)
_RESPONSES = (0.1, 5.0)


@dataclass
class Workspace:
    """The catalogues of one measurement. `tallies` says what became of each one's rows."""

    folder: Path
    scratch: Path
    report: Report
    catalogues: list[Points] = field(default_factory=list)
    tallies: dict[str, dict[str, Any]] = field(default_factory=dict)

    def sources(self, section: Shapes) -> list[Field]:
        def values(columns: Columns) -> list[np.ndarray]:
            responses = [column for key, column in columns.items() if key.startswith("response")]
            mean_response = [np.mean(responses, axis=0)] if responses else []
            return [*_flipped([columns["e1"], columns["e2"]], section.flip), *mean_response]

        bins = self._read("sources", section, section.bins, values)
        return [_shear_field(section, index, points) for index, points in enumerate(bins)]

    def lenses(self, section: Lenses, randoms: Randoms) -> tuple[list[Field], list[Field]]:
        """Each bin's lenses, and its randoms."""
        lenses = self._read("lenses", section, section.bins)
        drawn = self._read("randoms", randoms, section.bins if randoms.columns.bin else ())
        return [*map(Field, lenses)], [*map(Field, drawn)] * (len(lenses) // len(drawn))

    def stars(self, section: Stars, subtract_mean: bool) -> list[Field]:
        (stars,) = self._read(
            "stars", section, (), lambda c: _flipped(star_values(c), section.flip)
        )
        return star_fields(stars, subtract_mean)

    def counter(self, angles: Angles, section: Counting) -> PairCounter:
        """Divides the catalogues into patches."""
        self.report(f"Dividing the catalogues into {section.patches} patches", None)
        self.centres = patch_centres(joint_sample(self.catalogues), section.patches)
        for points in self.catalogues:
            points.divide(self.centres)
        memory = section.memory_gb * 1e9
        return PairCounter(binning(angles, section), self.centres, self.folder / "pairs", memory)

    def _read(
        self,
        name: str,
        section: Any,
        bins: Sequence[float],
        values: Callable[[Columns], list[np.ndarray]] = lambda columns: [],
    ) -> list[Points]:
        self.report(f"Reading the {name}", None)
        columns = {key: own for key, own in section.columns.model_dump().items() if own}
        columns |= {f"response.{i}": own for i, own in enumerate(columns.pop("response", ()))}
        files, in_degrees = list(map(locate, section.file)), section.unit == "deg"
        catalogue = Catalogue(
            name, files, section.table, columns, bins, in_degrees, section.drop_invalid
        )
        result = read_catalogue(catalogue, self.scratch, values)
        kept = sum(map(len, result.bins))
        self.tallies[name] = {"read": result.read, "kept": kept, "dropped": dict(result.dropped)}
        self.catalogues += result.bins
        return result.bins


@contextmanager
def workspace(folder: Path, report: Report) -> Iterator[Workspace]:
    scratch = folder / ".sixpt-scratch"
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / ".lock", timeout=0):
            shutil.rmtree(scratch, ignore_errors=True)  # of a process that was killed
            scratch.mkdir()
            try:
                yield Workspace(folder, scratch, report)
            finally:
                shutil.rmtree(scratch)
    except Timeout:
        raise RunError(f"{folder}: another sixpt is measuring here. Wait for it.") from None


def binning(angles: Angles, section: Counting) -> Binning:
    edges = np.geomspace(angles.min_arcmin, angles.max_arcmin, angles.bins + 1)
    default = min(_SLOP / np.log(edges[1] / edges[0]), 0.5)
    bin_slop = default if section.bin_slop is None else section.bin_slop
    return Binning(edges, float(bin_slop), section.angle_slop)


def _flipped(components: list[np.ndarray], flip: str) -> list[np.ndarray]:
    """`components` holds the first and the second component of each field in turn."""
    return [-own if flip in (f"e{i % 2 + 1}", "both") else own for i, own in enumerate(components)]


def _shear_field(section: Shapes, index: int, points: Points) -> Field:
    stated = section.response[index] if section.response else 1.0
    response = float(points.mean[2]) if section.columns.response else stated
    response += section.selection_response[index] if section.selection_response else 0
    if not _RESPONSES[0] <= response <= _RESPONSES[1]:
        raise DataError(
            f"{points.name}: the mean shear response is {response:.3g}, which is not plausible. It "
            "divides the shapes, so it is R or 1 + m, and not m."
        )
    mean = (points.mean[:2] * section.subtract_mean).tolist()
    return Field(points, "G", 0, tuple(mean), response)
