"""From the config to the covariance of the kept rows."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from sixpt.assembly.matrices import is_archive, read_matrix
from sixpt.assembly.measured import jackknife_factor, published_blocks, white_noise
from sixpt.assembly.noise import build_noise, build_sky
from sixpt.assembly.observation import Observation
from sixpt.assembly.parameters import point_from, survey_parameters
from sixpt.config.schema import Config
from sixpt.covariance.analytic import Analytic
from sixpt.covariance.checks import check_positive_definite, hartlap_factor, symmetric
from sixpt.covariance.gaussian import Noise
from sixpt.covariance.labelled import Covariance
from sixpt.covariance.point_mass import point_mass_lenses
from sixpt.formats.cosmolike import read_templates
from sixpt.formats.registry import locate
from sixpt.likelihood.gaussian import precision_matrix
from sixpt.runtime.errors import ConfigError, DataError
from sixpt.survey.footprint import Sky
from sixpt.survey.rows import Rows
from sixpt.theory.alignments import NLA_PARAMETERS, TATT_PARAMETERS

_ONLY_FOR_COMPUTING = (
    "terms",
    "footprint",
    "shape_noise_per_component",
    "source_density_per_arcmin2",
    "lens_density_per_arcmin2",
    "cmb",
)
_NOT_MODELLED = TATT_PARAMETERS.keys() - NLA_PARAMETERS.keys()


class Uncertainty:
    """The covariance of the kept rows and its point-mass templates, computed on first use."""

    def __init__(
        self, config: Config, observation: Observation, fiducial: Mapping[str, float]
    ) -> None:
        self._config, self._observation, self._fiducial = config, observation, fiducial
        self._section, self._survey = config.covariance, observation.survey
        self._rows = self._survey.rows
        self._fitted = np.ones(len(self._rows), dtype=bool)  # the rows that the likelihood inverts
        self._computed = self._section.file is None and (
            self._section.compute or observation.covariance is None
        )
        file = None if self._section.file else observation.file
        self._conditions = file.conditions if file else None
        self._refuse_ignored_settings()

    @cached_property
    def covariance(self) -> np.ndarray:
        if not self._rows:
            return np.zeros((0, 0))
        if self._computed:
            matrix = self._analytic.covariance(list(self._section.terms), *self._noise_and_sky)
        else:
            matrix = self._supplied()
        for where, block in self._simulated_blocks():
            matrix[where] = block
        for extra in self._extras():
            matrix += extra
        check_positive_definite(matrix, self._rows, self._name)
        return matrix

    @cached_property
    def point_mass(self) -> np.ndarray:
        """The (kept rows, templates) matrix U: the likelihood's covariance is C + U U^T."""
        choice, kept = self._point_mass_choice, self._observation.kept
        if choice == "none":
            return np.zeros((len(self._rows), 0))
        if choice == "survey":
            return self._analytic.point_mass()
        if is_archive(path := locate(choice)):
            templates = Covariance.load(path).select(self._rows, path).point_mass
        else:
            templates = read_templates(path, len(kept))[kept]
        return templates[:, templates.any(axis=0)]

    @cached_property
    def precision(self) -> np.ndarray:
        """(C + U U^T)^-1."""
        return precision_matrix(self.covariance, self.point_mass)

    def delta_chi2(self, difference: ArrayLike) -> float:
        difference = np.asarray(difference)
        return float(difference @ self.precision @ difference)

    def by_term(self, all_rows: bool = False) -> Covariance:
        """`covariance` with its labels and terms; with `all_rows`, for the cut rows too."""
        if not all_rows:
            return self._by_term()
        kept = self._observation.kept
        everything = replace(self._observation, kept=np.ones_like(kept))
        uncut = Uncertainty(self._config, everything, self._fiducial)
        uncut._fitted = kept  # rows finer than a CMB map's beam are rightly singular
        return uncut._by_term()

    def _by_term(self) -> Covariance:
        if self._computed:
            noise, sky = self._noise_and_sky
            terms = {str(t): self._analytic.term(t, noise, sky) for t in self._section.terms}
        else:
            terms = {"supplied": self._supplied()}
        for where, block in self._simulated_blocks():
            for matrix in terms.values():
                matrix[where] = 0
            terms.setdefault("simulated", np.zeros((len(self._rows),) * 2))[where] = block
        for extra in self._extras():
            terms["extra"] = terms.get("extra", 0) + extra
        total = sum(terms.values(), start=np.zeros(()))
        fitted = self._fitted
        check_positive_definite(total[np.ix_(fitted, fitted)], self._rows[fitted], self._name)
        return Covariance(self._rows, total, terms, self.point_mass)

    def describe(self) -> list[str]:
        """Sentences for the output: where the matrix comes from, and the point mass."""
        if not self._rows:
            return []
        section = self._section
        origin = f"computed ({', '.join(section.terms)})" if self._computed else self._origin
        parts = [origin]
        if section.simulations:
            parts.append(f"Hartlap factor for {section.simulations} simulations")
        parts += [
            f"{block.probe} from {block.simulations} simulations, with the Hartlap factor"
            for block in section.simulated_blocks
            if block.probe in self._rows.probes
        ]
        if (known := self._conditions) and known.jackknife_patches and not self._computed:
            parts.append(f"a jackknife of {known.jackknife_patches} patches, with Hartlap's factor")
        if known and known.bands and "c_kk" in self._rows.probes:
            parts.append("c_kk as published")
        parts += [f"plus {Path(file).name}" for file in section.extra]
        lines = [f"Covariance: {'; '.join(parts)}."]
        if (choice := self._point_mass_choice) == "survey":
            lines.append("Point mass: marginalised, with templates computed from the survey.")
        elif choice != "none" and self.point_mass.size:
            lines.append(f"Point mass: marginalised, with the templates of {Path(choice).name}.")
        elif point_mass_lenses(self._rows):
            lines.append(
                "Point mass: not marginalised, unless the matrix already holds it. Set "
                "covariance.point_mass to survey to add it."
            )
        return lines

    def _refuse_ignored_settings(self) -> None:
        section = self._section
        if self._computed and section.simulations:
            raise ConfigError(
                "covariance.simulations: describes a supplied matrix, but this one is computed. "
                "For one probe's block, use simulated_blocks."
            )
        unused = section.changed(*_ONLY_FOR_COMPUTING, *["at"] * (section.point_mass != "survey"))
        if unused and not self._computed:
            other = "set covariance.compute to true"
            if section.file:
                other = f"replace the section: --set 'covariance={{file: {section.file}}}'"
            raise ConfigError(
                f"covariance: the matrix is {self._origin}, so {', '.join(unused)} would be "
                f"ignored. Remove them (null removes an inherited key), or {other}."
            )
        for name in _NOT_MODELLED.intersection(section.at):
            raise ConfigError(f"covariance.at.{name}: the covariance always takes NLA. Remove it.")
        for index, block in enumerate(section.simulated_blocks):
            if block.probe not in self._observation.whole.rows.probes:
                raise ConfigError(
                    f"covariance.simulated_blocks.{index}: the data have no {block.probe}."
                )

    @property
    def _origin(self) -> str:
        return f"that of {self._section.file}" if self._section.file else "the data file's"

    @property
    def _name(self) -> str:
        section = self._section
        whole = "The computed covariance" if self._computed else "The data file's covariance"
        added = [*(block.file for block in section.simulated_blocks), *section.extra]
        return (section.file or whole) + f" with {', '.join(added)}" * bool(added)

    @property
    def _point_mass_choice(self) -> str:
        """survey, none or a file. Unless asked, nothing is added to a matrix from elsewhere."""
        choice, file = self._section.point_mass, self._section.file
        if choice is None and self._computed:
            choice = "survey"
        elif choice is None:
            choice = file if file and is_archive(Path(file)) else "none"
        return "none" if choice == "survey" and not point_mass_lenses(self._rows) else choice

    @cached_property
    def _analytic(self) -> Analytic:
        config, whole = self._config, self._observation.whole
        point = point_from(config, self._section.at, self._fiducial, whole, "covariance.at")
        params = {}
        for name in survey_parameters(config, self._rows.tracers):
            if name in _NOT_MODELLED:
                continue
            if name not in point:
                raise ConfigError(f"covariance.at.{name}: is missing; these rows need it.")
            params[name] = point[name]
        return Analytic(self._survey, params, config.precision)

    @cached_property
    def _noise_and_sky(self) -> tuple[Noise, Sky]:
        if (known := self._conditions) and not self._section.changed(*_ONLY_FOR_COMPUTING[1:]):
            shares = {row: pairs.share for row, pairs in known.pairs.items()}
            return Noise(white_noise(known), known.cmb_noise, shares, known.cmb_pixels), known.sky
        return build_noise(self._section, self._survey), build_sky(self._section, self._rows)

    def _supplied(self) -> np.ndarray:
        section, observation = self._section, self._observation
        if section.file:
            matrix = self._read(section.file, observation.whole.rows, observation.kept)
        else:
            assert observation.covariance is not None
            name, count = "The data file's covariance", len(observation.kept)
            if observation.covariance.shape != (count, count):
                raise DataError(f"{name}: is {observation.covariance.shape}, for {count} rows.")
            block = observation.covariance[np.ix_(observation.kept, observation.kept)]
            matrix = symmetric(np.asarray(block, dtype=float), self._rows, name)
        if section.simulations:
            count = int(self._fitted.sum())
            matrix /= hartlap_factor(section.simulations, count, "covariance.simulations")
        elif self._conditions:
            matrix /= jackknife_factor(self._conditions, self._rows[self._fitted])
        return matrix

    def _simulated_blocks(self) -> Iterator[tuple[tuple, np.ndarray]]:
        whole, kept = self._observation.whole.rows, self._observation.kept
        if self._conditions:
            yield from published_blocks(self._conditions, self._rows, self._fitted)
        for index, block in enumerate(self._section.simulated_blocks):
            of_probe, where = whole.probe == block.probe, self._rows.probe == block.probe
            if where.any():
                field = f"covariance.simulated_blocks.{index}"
                factor = hartlap_factor(block.simulations, int(self._fitted[where].sum()), field)
                try:
                    matrix = self._read(block.file, whole[of_probe], kept[of_probe])
                except DataError as error:
                    raise DataError(f"{field} ({block.probe}): {error}") from None
                yield np.ix_(where, where), matrix / factor

    def _extras(self) -> Iterator[np.ndarray]:
        for file in self._section.extra:
            whole, kept = self._observation.whole.rows, self._observation.kept
            yield self._read(file, whole, kept, partial=True)

    def _read(self, file: str, rows: Rows, kept: np.ndarray, partial: bool = False) -> np.ndarray:
        return read_matrix(locate(file), rows, kept, self._config.data, partial)
