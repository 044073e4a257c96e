"""From the config to the survey, its kept rows and their data."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sixpt.assembly.survey import described_survey, map_filter
from sixpt.config.schema import Config
from sixpt.config.survey import CmbMap, DataSection, SurveySection
from sixpt.cosmology.constants import HUBBLE_DISTANCE
from sixpt.formats.cosmolike import read_mask
from sixpt.formats.datafile import Choices, DataFile
from sixpt.formats.files import read_data_file
from sixpt.formats.registry import locate
from sixpt.formats.text import read_indexed
from sixpt.runtime.errors import ConfigError, DataError
from sixpt.survey.cuts import Distance, ScaleCut
from sixpt.survey.rows import CMB, PROBES, Rows
from sixpt.survey.survey import Survey

_LINEAR_BIAS_FAILS = 3.0  # [Mpc/h], below the loosest published cuts
_ABRUPT_END = 0.05  # of the peak of n(z)


@dataclass(frozen=True)
class Observation:
    """A data set: all of its rows in file order, and which of them the analysis keeps."""

    whole: Survey
    values: np.ndarray | None  # None if the data are to be simulated
    kept: np.ndarray
    covariance: np.ndarray | None = None  # of every row, if the data file has one
    file: DataFile | None = None

    @property
    def survey(self) -> Survey:
        return self.whole.select(self.kept)

    @property
    def notes(self) -> list[str]:
        """What a user should know of how the data were read and cut."""
        notes = []
        if self.file:
            notes += [f"Dropped {name} ({why})." for name, why in self.file.dropped.items()]
            notes += self.file.notes
        return notes + _cut_off_notes(self.survey) + _small_scale_notes(self.survey)


def read_observation(config: Config) -> Observation:
    """Every row of the data set, before any cut."""
    data = config.data
    if not (data.is_measured or data.simulate):  # with `probes: none`
        return Observation(Survey((), (), Rows(())), np.zeros(0), np.zeros(0, dtype=bool))
    if data.file is None:
        survey = described_survey(config.survey)
        count = len(survey.rows)
        values = read_indexed(locate(data.vector), count, finite=False) if data.vector else None
        return Observation(survey, values, np.ones(count, dtype=bool))
    for key in SurveySection.model_fields:
        if getattr(config.survey, key) and key != "cmb_map":
            raise ConfigError(f"survey.{key}: data.file describes the survey. Remove one of them.")
    file = read_file(data, config.survey.cmb_map)
    values = None if data.simulate else file.values
    return Observation(file.survey, values, np.ones(len(file.values), bool), file.covariance, file)


def read_file(data: DataSection, cmb_map: CmbMap | None, decide: bool = False) -> DataFile:
    assert data.file is not None
    choices = Choices(
        data.drop,
        data.redshift_tables,
        data.angle_unit,
        data.angles_are,
        map_filter(cmb_map),
        decide,
    )
    return read_data_file(locate(data.file), choices)


def apply_cuts(
    observation: Observation, config: Config, fiducial: Mapping[str, float]
) -> Observation:
    survey = observation.whole
    kept = np.isin(survey.rows.probe, config.probe_names)
    if not config.probe_names:
        return replace(observation, kept=kept)
    absent = [probe for probe in config.probe_names if probe not in survey.rows.probes]
    if absent and (isinstance(config.probes, list) or not kept.any()):
        missing = absent[0] if isinstance(config.probes, list) else config.probes
        raise ConfigError(
            f"probes: the data have no {missing}, only {', '.join(survey.rows.probes)}."
        )
    if observation.file and observation.file.mask is not None:
        kept &= observation.file.mask
    if config.cuts.mask:
        kept &= _mask(locate(config.cuts.mask), observation)
    distance = fiducial_distance(fiducial)
    for index, cut in enumerate(config.cuts.scales):
        scale_cut = ScaleCut(cut.probe, cut.bins, cut.unit, cut.min, cut.max or np.inf)
        kept &= scale_cut.keeps(survey, distance, f"cuts.scales.{index}")
    if not kept.any():
        raise ConfigError("cuts: they remove every row of the chosen probes. Loosen them.")
    if observation.values is not None and (bad := kept & ~np.isfinite(observation.values)).any():
        raise DataError(
            f"{config.data.file or config.data.vector}: the value of "
            f"{survey.rows[np.argmax(bad)]} is not a finite number. Fix it, or cut that row."
        )
    return replace(observation, kept=kept)


def fiducial_distance(fiducial: Mapping[str, float]) -> Distance:
    """Flat w0-wa distances in NumPy, good to 0.01%: cuts need no more, nor to wait for JAX."""
    matter, w0, wa = fiducial["Omega_m"], fiducial.get("w0", -1.0), fiducial.get("wa", 0.0)

    def distance(z: np.ndarray) -> np.ndarray:
        grid = np.linspace(0, z.max(), 1000)
        dark = (1 + grid) ** (3 * (1 + w0 + wa)) * np.exp(-3 * wa * grid / (1 + grid))
        inverse = (matter * (1 + grid) ** 3 + (1 - matter) * dark) ** -0.5
        steps = (inverse[1:] + inverse[:-1]) / 2 * grid[1]
        return HUBBLE_DISTANCE * np.interp(z, grid, np.r_[0, np.cumsum(steps)])

    return distance


def _mask(path: Path, observation: Observation) -> np.ndarray:
    """A mask may list every row of the file, or only those that were not dropped."""
    used = observation.file.used if observation.file else None
    if used is not None and len(mask := read_mask(path, None)) == len(used):
        return mask[used]
    return read_mask(path, len(observation.kept))


def _cut_off_notes(survey: Survey) -> list[str]:
    """A text table that has lost its last lines is still a table, so its end is all that tells."""
    notes = []
    for tracer in (tracer for tracer in survey.rows.tracers if tracer != CMB):
        n = survey.redshifts(tracer)
        density = n.fractions / np.diff(n.edges)
        if (height := density[-2:].min() / density.max()) > _ABRUPT_END:
            notes.append(
                f"The n(z) of {tracer} stops at z = {n.edges[-1]:.3g}, at {height:.0%} of its "
                "peak. Check that its table is whole."
            )
    return notes


def _small_scale_notes(survey: Survey) -> list[str]:
    rough_distance = fiducial_distance({"Omega_m": 0.3})
    notes = []
    for probe in survey.rows.probes:
        if PROBES[probe].first == "lens":
            cut = ScaleCut(probe, (), "mpc_h", _LINEAR_BIAS_FAILS)
            if count := np.sum(~cut.keeps(survey, rough_distance, probe)):
                notes.append(
                    f"{count} rows of {probe} lie below {_LINEAR_BIAS_FAILS:g} Mpc/h, where linear "
                    "galaxy bias fails. Cut them in cuts.scales."
                )
    return notes
