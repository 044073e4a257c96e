"""From the config to the covariance of the kept rows."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from sixpt.assembly.observation import Observation
from sixpt.assembly.parameters import point_from
from sixpt.config.covariance import CmbNoise, CovarianceSection
from sixpt.config.schema import Config
from sixpt.covariance.gaussian import Noise, gaussian_covariance
from sixpt.formats.cosmolike import read_templates
from sixpt.formats.registry import locate
from sixpt.formats.text import read_by_multipole, read_numbers
from sixpt.likelihood.gaussian import precision_matrix
from sixpt.runtime.cache import cached
from sixpt.runtime.errors import ConfigError, DataError
from sixpt.survey.footprint import FULL_SKY_DEG2, Footprint
from sixpt.survey.rows import CMB, Tracer
from sixpt.survey.survey import ARCMIN, Survey


class Uncertainty:
    """The covariance of the kept rows and its point-mass templates, computed on first use."""

    def __init__(
        self, config: Config, observation: Observation, fiducial: Mapping[str, float]
    ) -> None:
        self._inputs = config, observation, fiducial

    @cached_property
    def covariance(self) -> np.ndarray:
        return build_covariance(*self._inputs)

    @cached_property
    def point_mass(self) -> np.ndarray:
        return build_point_mass(*self._inputs)

    @cached_property
    def precision(self) -> np.ndarray:
        """(C + U U^T)^-1."""
        return precision_matrix(self.covariance, self.point_mass)

    def delta_chi2(self, difference: ArrayLike) -> float:
        difference = np.asarray(difference)
        return float(difference @ self.precision @ difference)


def build_covariance(
    config: Config, observation: Observation, fiducial: Mapping[str, float]
) -> np.ndarray:
    section, survey = config.covariance, observation.survey
    params = point_from(config, section.at, fiducial, observation.whole, "covariance.at")
    noise = _noise(section, survey)
    covariance = cached(
        "covariance",
        (survey.contents(), params, noise, config.precision),
        lambda: {"gaussian": gaussian_covariance(survey, params, noise, config.precision)},
    )["gaussian"]
    for block in section.simulated_blocks:
        of_probe = observation.whole.rows.probe == block.probe
        size, kept = int(of_probe.sum()), observation.kept[of_probe]
        matrix = read_numbers(path := locate(block.file))
        if matrix.shape != (size, size):
            raise DataError(f"{path}: is {matrix.shape}, but {block.probe} has {size} rows.")
        hartlap = (block.simulations - kept.sum() - 2) / (block.simulations - 1)
        where = np.flatnonzero(survey.rows.probe == block.probe)
        covariance[np.ix_(where, where)] = matrix[np.ix_(kept, kept)] / hartlap
    return covariance


def build_point_mass(
    config: Config, observation: Observation, fiducial: Mapping[str, float]
) -> np.ndarray:
    """The (kept rows, templates) matrix U: the likelihood's covariance is C + U U^T."""
    if config.covariance.point_mass is None:
        return np.zeros((observation.kept.sum(), 0))
    templates = read_templates(locate(config.covariance.point_mass), len(observation.kept))
    return templates[observation.kept]


def _noise(section: CovarianceSection, survey: Survey) -> Noise:
    def per_bin(key: str, count: int) -> np.ndarray:
        values = getattr(section, key)
        if len(values) != count:
            raise ConfigError(f"covariance.{key}: needs {count} values, one for each bin.")
        return np.array(values)

    kinds = {tracer.kind for tracer in survey.rows.tracers}
    white: dict[Tracer, float] = {}
    if "source" in kinds:
        variance = per_bin("shape_noise_per_component", len(survey.sources)) ** 2
        level = variance / per_bin("source_density_per_arcmin2", len(survey.sources))
        white |= {Tracer("source", i): x * ARCMIN**2 for i, x in enumerate(level, 1)}
    if "lens" in kinds:
        level = 1 / per_bin("lens_density_per_arcmin2", len(survey.lenses))
        white |= {Tracer("lens", i): x * ARCMIN**2 for i, x in enumerate(level, 1)}
    if section.footprint is None:
        raise ConfigError("covariance.footprint: is missing; give at least area_deg2.")
    f_sky = min(section.footprint.area_deg2 / FULL_SKY_DEG2, 1.0)
    spectrum = section.footprint.spectrum
    footprint = (
        Footprint(f_sky, read_by_multipole(locate(spectrum))) if spectrum else Footprint.cap(f_sky)
    )
    if CMB not in survey.rows.tracers:
        return Noise(white, footprint)
    if section.cmb is None:
        raise ConfigError("covariance.cmb: is missing; CMB lensing needs f_sky and noise.")
    return Noise(white, footprint, _cmb_noise(section.cmb.noise), section.cmb.f_sky)


def _cmb_noise(section: CmbNoise) -> np.ndarray:
    if section.file is None:
        return section.white_level * (1 + (np.arange(100_001) / (section.knee or np.inf)) ** 2)
    noise = read_by_multipole(locate(section.file))
    if section.undo_filter is None:
        return noise
    scale, power = section.undo_filter
    return noise * np.exp(2 * (np.arange(len(noise)) / scale) ** power)
