"""From the config to the survey, its kept rows and their data."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from sixpt.config.schema import Config
from sixpt.config.survey import CmbBands, CmbMap, Redshifts
from sixpt.cosmology.linear import linear_theory
from sixpt.formats import cosmolike
from sixpt.formats.registry import locate
from sixpt.formats.text import read_by_multipole, read_indexed, read_numbers
from sixpt.runtime.errors import ConfigError, DataError
from sixpt.survey.cuts import ScaleCut
from sixpt.survey.redshifts import RedshiftDistribution
from sixpt.survey.rows import Row
from sixpt.survey.survey import Band, Survey, cmb_filter

MOST_ROWS = 30_000


@dataclass(frozen=True)
class Observation:
    """A data set: all of its rows in file order, and which of them the analysis keeps."""

    whole: Survey
    values: np.ndarray | None  # None if the data are to be simulated
    kept: np.ndarray
    covariance: np.ndarray | None = None  # of every row, if the data file has one

    @property
    def survey(self) -> Survey:
        return self.whole.select(self.kept)


def read_observation(config: Config) -> Observation:
    """Every row of the data set, before any cut."""
    survey = _survey(config)
    count = len(survey.rows)
    if count > MOST_ROWS:
        raise ConfigError(f"survey: has {count} rows; the limit is {MOST_ROWS}. Use fewer bins.")
    values = read_indexed(locate(config.data.vector), count) if config.data.vector else None
    return Observation(survey, values, np.ones(count, dtype=bool))


def apply_cuts(
    observation: Observation, config: Config, fiducial: Mapping[str, float]
) -> Observation:
    survey = observation.whole
    kept = np.isin(survey.rows.probe, config.probe_names)
    if config.cuts.mask:
        kept &= cosmolike.read_mask(locate(config.cuts.mask), len(kept))
    comoving = any(cut.unit == "mpc_h" for cut in config.cuts.scales)
    cosmology = linear_theory()(fiducial) if comoving else None
    for index, cut in enumerate(config.cuts.scales):
        scale_cut = ScaleCut(cut.probe, cut.bins, cut.unit, cut.min, cut.max or np.inf)
        kept &= scale_cut.keeps(survey, cosmology, f"cuts.scales.{index}")
    if isinstance(config.probes, list) or not np.isin(survey.rows.probe, config.probe_names).any():
        for probe in config.probe_names:
            if probe not in survey.rows.probes:
                raise ConfigError(f"probes: the data have no {probe}, only {survey.rows}.")
    if not kept.any():
        raise ConfigError("cuts: they remove every row of the chosen probes. Loosen them.")
    return replace(observation, kept=kept)


def _survey(config: Config) -> Survey:
    section = config.survey
    sources = _distributions(section.sources, "source")
    lenses = _distributions(section.lenses, "lens")
    if (angles := section.angles) is None and (sources or lenses):
        raise ConfigError("survey.angles: is missing; galaxy probes need angular bins.")
    edges = np.geomspace(angles.min_arcmin, angles.max_arcmin, angles.bins + 1) if angles else []
    limits = _band_limits(section.cmb_bands) if section.cmb_bands else []
    with_cmb = section.cmb_map is not None
    rows = cosmolike.layout(len(sources), len(lenses), list(map(float, edges)), with_cmb, limits)
    if not rows:
        raise ConfigError("survey: describes no data. Give sources, lenses or cmb_bands.")
    bands = _bands(section.cmb_bands, list(rows[rows.probe == "c_kk"])) if section.cmb_bands else {}
    return Survey(
        sources, lenses, rows, bands, _filter(section.cmb_map) if section.cmb_map else None
    )


def _distributions(section: Redshifts | None, kind: str) -> tuple[RedshiftDistribution, ...]:
    if section is None:
        return ()
    if section.file and section.z_is:
        path = locate(section.file)
        z, *columns = read_numbers(path, finite=False).T
        if not columns:
            raise DataError(f"{path}: needs z in column 1, then one column of n(z) for each bin.")
        return tuple(
            RedshiftDistribution.from_column(z, column, section.z_is, f"{path}, {kind} bin {i}")
            for i, column in enumerate(columns, 1)
        )
    return tuple(
        RedshiftDistribution.gaussian(mean, sd, f"survey, {kind} bin {i}")
        for i, (mean, sd) in enumerate(section.gaussians or (), 1)
    )


def _filter(section: CmbMap) -> np.ndarray:
    window = None
    if section.pixel_window:
        window = read_by_multipole(path := locate(section.pixel_window))
        if len(window) <= section.l_max:
            raise DataError(f"{path}: stops at l = {len(window) - 1}, below survey.cmb_map.l_max.")
    return cmb_filter(section.beam_fwhm_arcmin, section.l_min, section.l_max, window)


def _band_limits(section: CmbBands) -> list[tuple[float, float]]:
    given = section.limits
    limits = read_numbers(locate(given), (2,)).tolist() if isinstance(given, str) else given
    if not all(1 <= low <= high for low, high in limits):
        raise ConfigError("survey.cmb_bands.limits: each band needs 1 <= first L <= last L.")
    return [(float(low), float(high)) for low, high in limits]


def _bands(section: CmbBands, rows: list[Row]) -> dict[Row, Band]:
    def windows(reference: str) -> np.ndarray:
        table = read_numbers(path := locate(reference))
        if len(table) != len(rows):
            raise DataError(f"{path}: has {len(table)} rows, but there are {len(rows)} bands.")
        return np.pad(table, ((0, 0), (section.first_l, 0)))

    if section.windows is None:
        return {}
    weights = windows(section.windows)
    plain = windows(section.covariance_windows) if section.covariance_windows else weights
    offsets = (
        read_indexed(locate(section.offsets), len(rows)) if section.offsets else np.zeros(len(rows))
    )
    return {row: Band(weights[i], float(offsets[i]), plain[i]) for i, row in enumerate(rows)}
