"""From the config to the noise and the footprints that the computed covariance needs."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from sixpt.config.covariance import CmbNoise, CovarianceSection, FootprintSection
from sixpt.covariance.gaussian import Noise
from sixpt.formats import healpix
from sixpt.formats.registry import locate
from sixpt.formats.text import read_by_multipole, read_numbers
from sixpt.runtime.cache import cached, sha256
from sixpt.runtime.errors import ConfigError, DataError
from sixpt.survey.footprint import FULL_SKY_DEG2, Footprint, Sky
from sixpt.survey.rows import CMB, Rows, Tracer
from sixpt.survey.survey import ARCMIN, Survey

_MOST_AREA_MISMATCH = 2.0  # between the stated area and the one that the spectrum implies
_LAST_MULTIPOLE = 100_000
_LEAST_CONVERGENCE_NOISE = 1e-12  # far below any planned map's, and above the potential's


def build_noise(section: CovarianceSection, survey: Survey) -> Noise:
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
    if "cmb" not in kinds:
        return Noise(white)
    if section.cmb is None:
        raise ConfigError("covariance.cmb: is missing; CMB lensing needs a footprint and noise.")
    return Noise(white, build_cmb_noise(section.cmb.noise))


def build_sky(section: CovarianceSection, rows: Rows) -> Sky:
    galaxies = None
    if rows.tracers != (CMB,):
        if section.footprint is None:
            raise ConfigError("covariance.footprint: is missing; give area_deg2, spectrum or mask.")
        galaxies = build_footprint(section.footprint, "covariance.footprint")
    if CMB not in rows.tracers or section.cmb is None:
        return Sky(galaxies)
    cmb = build_footprint(section.cmb, "covariance.cmb")
    both = galaxies and _overlap(section, min(galaxies, cmb, key=lambda area: area.f_sky))
    if both is None and any(pair.count(CMB) == 1 for _, pair in rows.segments):
        raise ConfigError(
            "covariance.cmb: does not overlap the galaxies, but the data correlate the two. Check "
            "overlap_deg2, or that both masks are in the same coordinates."
        )
    return Sky(galaxies, cmb, both)


def build_footprint(section: FootprintSection, field: str) -> Footprint:
    if mask := section.mask:
        return _from_masks([mask], lambda: healpix.read_coverage(locate(mask)))
    f_sky = min(section.area_deg2 / FULL_SKY_DEG2, 1.0) if section.area_deg2 else section.f_sky
    if section.spectrum is None:
        assert f_sky is not None
        return Footprint.cap(f_sky)
    path = locate(section.spectrum)
    footprint = Footprint.from_spectrum(read_by_multipole(path), f_sky, str(path))
    if abs(np.log(footprint.power[0] / footprint.f_sky)) > np.log(_MOST_AREA_MISMATCH):
        raise ConfigError(
            f"{field}: the area is {footprint.f_sky * FULL_SKY_DEG2:.0f} deg2, but {path} is the "
            f"spectrum of about {footprint.power[0] * FULL_SKY_DEG2:.0f} deg2. Correct one, or "
            "remove the spectrum."
        )
    return footprint


def _overlap(section: CovarianceSection, smaller: Footprint) -> Footprint | None:
    """Without two masks or a stated overlap, the larger footprint contains the smaller."""
    assert section.footprint is not None and section.cmb is not None
    if section.footprint.mask and section.cmb.mask:
        masks = [section.footprint.mask, section.cmb.mask]
        both = _from_masks(masks, lambda: healpix.read_overlap(*map(locate, masks)))
        return both if both.f_sky > 0 else None
    if (area := section.cmb.overlap_deg2) is None:
        return smaller
    if area > 1.001 * smaller.f_sky * FULL_SKY_DEG2:
        raise ConfigError(
            f"covariance.cmb.overlap_deg2: exceeds the smaller footprint, of "
            f"{smaller.f_sky * FULL_SKY_DEG2:.0f} deg2."
        )
    return Footprint.cap(min(area / FULL_SKY_DEG2, smaller.f_sky)) if area else None


def _from_masks(files: list[str], read: Callable[[], np.ndarray]) -> Footprint:
    def compute() -> dict[str, np.ndarray]:
        if not (coverage := read()).any():
            return {"f_sky": np.array(0.0), "power": np.zeros(1)}
        footprint = Footprint.from_mask(coverage, healpix.mask_spectrum(coverage))
        return {"f_sky": np.array(footprint.f_sky), "power": footprint.power}

    arrays = cached("footprint", [sha256(locate(file)) for file in files], compute)
    return Footprint(float(arrays["f_sky"]), arrays["power"])


def build_cmb_noise(section: CmbNoise) -> np.ndarray:
    if section.file is None:
        assert section.white_level is not None
        ell = np.arange(_LAST_MULTIPOLE + 1)
        return section.white_level * (1 + (ell / (section.knee or np.inf)) ** 2)
    noise = _read_cmb_noise(locate(section.file))
    if section.undo_filter is None:
        return noise
    scale, power = section.undo_filter
    with np.errstate(over="ignore", invalid="ignore"):  # refused later, if a row reaches that far
        return noise * np.exp(2 * (np.arange(len(noise)) / scale) ** power)


def _read_cmb_noise(path: Path) -> np.ndarray:
    """N_L from 0: linear between the file's multipoles, and NaN below the first."""
    ell, *columns = read_numbers(path).T
    if not (columns and np.all(np.diff(ell) > 0) and ell[0] >= 0 and ell[-1] >= 2):
        raise DataError(f"{path}: needs ascending multipoles in column 1, and N_L in column 2.")
    noise = np.interp(np.arange(int(min(ell[-1], _LAST_MULTIPOLE)) + 1), ell, columns[0], np.nan)
    if 0 < noise[100:1000].max(initial=0) < _LEAST_CONVERGENCE_NOISE:
        raise DataError(
            f"{path}: column 2 is too small to be the noise of the convergence. If it is the "
            "lensing potential's, multiply it by [L (L + 1) / 2]^2."
        )
    return noise
