"""The terms of the covariance that sixpt computes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sixpt.covariance.fields import Fields
from sixpt.covariance.gaussian import Noise, gaussian_covariance
from sixpt.covariance.non_gaussian import NonGaussian
from sixpt.covariance.point_mass import lensing_only, point_mass_templates
from sixpt.covariance.windows import Windows
from sixpt.runtime.cache import cached
from sixpt.survey.footprint import Sky
from sixpt.survey.survey import Survey


@dataclass(frozen=True)
class Analytic:
    """A survey's covariance at the point `params`. Results are cached by content."""

    survey: Survey
    params: Mapping[str, float]
    precision: float = 1.0

    def covariance(self, terms: list[str], noise: Noise, sky: Sky) -> np.ndarray:
        """The sum of `terms`, from gaussian, super_sample and connected."""

        def compute() -> dict[str, np.ndarray]:
            total = self.term(terms[0], noise, sky)
            for name in terms[1:]:
                total += self.term(name, noise, sky)
            return {"sum": total}

        return cached("covariance", (self._contents, sorted(terms), noise, sky), compute)["sum"]

    def point_mass(self) -> np.ndarray:
        def compute() -> dict[str, np.ndarray]:
            fields = self._fields_at(lensing_only(self.params))
            return {"templates": point_mass_templates(self.survey.rows, fields)}

        return cached("point-mass", self._contents, compute)["templates"]

    def term(self, name: str, noise: Noise, sky: Sky) -> np.ndarray:
        if name == "gaussian":
            rows = self.survey.rows
            return gaussian_covariance(rows, self._windows, self._fields.spectra, noise, sky)
        terms = {"super_sample": NonGaussian.super_sample, "connected": NonGaussian.connected}
        return terms[name](self._non_gaussian, sky)

    @property
    def _contents(self) -> tuple:
        return self.survey.contents(), self.params, self.precision

    @cached_property
    def _windows(self) -> Windows:
        return Windows(self.survey, self.precision)

    @cached_property
    def _fields(self) -> Fields:
        return self._fields_at(self.params)

    @cached_property
    def _non_gaussian(self) -> NonGaussian:
        return NonGaussian(self._fields, self._windows, self.precision)

    def _fields_at(self, params: Mapping[str, float]) -> Fields:
        return Fields(self.survey, params, self._windows.ell_max, self.precision)
