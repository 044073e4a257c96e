"""From the `cmb` section of a measurement to its map, filter and published band powers."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import healpy as hp
import numpy as np

from sixpt.assembly.noise import build_cmb_noise, build_footprint
from sixpt.config.covariance import FootprintSection
from sixpt.config.measure import Cmb
from sixpt.formats.healpix import read_coverage
from sixpt.formats.registry import locate
from sixpt.measure.convergence import Convergence, check_frame, read_pixel_window
from sixpt.measure.normalisation import Normalisation, normalisation
from sixpt.runtime.errors import DataError
from sixpt.runtime.progress import Report
from sixpt.survey.footprint import Footprint, Sky
from sixpt.survey.survey import cmb_filter

_LEAST_OVERLAP = 0.01  # of the galaxies


class CmbMap:
    """`filter` is F(L) of Eq. 10. A map holds its pixel window already; a_lm are given it."""

    def __init__(self, section: Cmb) -> None:
        self._section, window = section, None
        if section.pixel_window and section.pixel_window != "none":
            window = read_pixel_window(locate(section.pixel_window), section.l_max)
        limits = section.beam_fwhm_arcmin, section.l_min, section.l_max
        self.filter = cmb_filter(*limits, window)
        galactic, mask = section.frame == "galactic", locate(section.mask)
        coverage = read_coverage(mask)
        check_frame(mask, galactic)
        smoothing = self.filter if section.alm else cmb_filter(*limits, None)
        self.field = Convergence(bool(section.alm), coverage, galactic, smoothing, section.nside)
        self.alm = self.field.read(locate(section.alm or section.map or ""))
        self._noise = build_cmb_noise(section.noise)

    def noise(self, l_max: int) -> np.ndarray:
        """N_L, with -1 where it is not known."""
        return np.nan_to_num(self._noise[: l_max + 1], nan=-1, posinf=-1)

    def sky(self, galaxies: Footprint, sample: np.ndarray) -> Sky:
        """The shared area is the galaxies' own, times the share of their `sample` in the mask."""
        if (share := float(self.field.coverage_at(sample).mean())) < _LEAST_OVERLAP:
            raise DataError(
                f"{self._section.mask}: does not overlap the galaxies ({share:.1%} of them lie in "
                "it). Check cmb.frame, and the columns and unit of ra and dec."
            )
        cmb = build_footprint(FootprintSection(mask=self._section.mask), "cmb.mask")
        return Sky(galaxies, cmb, replace(galaxies, f_sky=min(share * galaxies.f_sky, cmb.f_sky)))

    def normalise(self, footprint: np.ndarray, report: Report) -> Normalisation:
        """The MC norm on the galaxies' mask. The map is multiplied by it if the config asks."""
        section = self._section.mc_norm
        assert section is not None

        def simulations() -> Iterator[tuple[Path, Path]]:
            count = len(section.inputs)
            for done, (true, seen) in enumerate(
                zip(section.inputs, section.reconstructions, strict=True)
            ):
                report(f"MC norm: simulation {done + 1} of {count}", done / count)
                yield locate(true), locate(seen)

        norm = normalisation(self.field, footprint, simulations(), section.bands)
        if section.apply:
            if not np.all(norm.factor > 3 * norm.error):
                raise DataError(
                    "cmb.mc_norm: is not well above zero in every band, so it cannot be applied. "
                    "Check that the two lists are in the same order, or use fewer bands."
                )
            self.alm = hp.almxfl(self.alm, norm.by_multipole())
        return norm
