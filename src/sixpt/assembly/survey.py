"""From the config's `survey` section to the survey that it describes."""

from itertools import pairwise

import numpy as np

from sixpt.config.survey import Angles, CmbBands, CmbMap, MultipoleBands, Redshifts, SurveySection
from sixpt.formats import cosmolike
from sixpt.formats.datafile import MOST_ROWS
from sixpt.formats.registry import locate
from sixpt.formats.text import read_indexed, read_numbers
from sixpt.runtime.errors import ConfigError
from sixpt.survey.redshifts import RedshiftDistribution, smail_bins
from sixpt.survey.rows import Row
from sixpt.survey.survey import Band, Survey


def described_survey(section: SurveySection) -> Survey:
    """Its rows are in CosmoLike's order, which `data.vector` and masks follow."""
    sources = _distributions(section.sources, "source")
    lenses = _distributions(section.lenses, "lens")
    _check_complete(section, bool(sources or lenses))
    limits = _limits(section)
    rows = cosmolike.layout(len(sources), len(lenses), limits, section.cross_clustering)
    if len(rows) > MOST_ROWS:
        raise ConfigError(
            f"survey: has {len(rows)} rows; the limit is {MOST_ROWS}. Use fewer bins."
        )
    if not rows:
        raise ConfigError("survey: describes no data. Give sources, lenses or cmb_bands.")
    for probe in section.angles_by_probe.keys() - set(rows.probes):
        raise ConfigError(f"survey.angles_by_probe: the survey has no {probe}. Remove it.")
    bands = _bands(section.cmb_bands, list(rows[rows.probe == "c_kk"])) if section.cmb_bands else {}
    return Survey(sources, lenses, rows, bands, map_filter(section.cmb_map))


def map_filter(section: CmbMap | None) -> np.ndarray | None:
    if section is None:
        return None
    window = locate(section.pixel_window) if section.pixel_window else None
    return cosmolike.read_cmb_filter(section.beam_fwhm_arcmin, section.l_min, section.l_max, window)


def _check_complete(section: SurveySection, has_galaxies: bool) -> None:
    if has_galaxies and (section.angles is None) == (section.multipoles is None):
        raise ConfigError(
            "survey: galaxy probes need one of angles, multipoles (null removes an inherited one)."
        )
    for key, needs in [
        ("cmb_map", "angles"),
        ("angles_by_probe", "angles"),
        ("cross_clustering", "lenses"),
    ]:
        if getattr(section, key) and getattr(section, needs) is None:
            raise ConfigError(f"survey.{key}: has no effect without survey.{needs}. Remove it.")


def _limits(section: SurveySection) -> dict[str, list]:
    limits: dict[str, list] = {}
    if section.angles:
        limits = cosmolike.angular_bins(_angle_edges(section.angles), section.cmb_map is not None)
        for probe in limits.keys() & section.angles_by_probe.keys():
            limits[probe] = list(pairwise(_angle_edges(section.angles_by_probe[probe])))  # type: ignore[index]
    if section.multipoles:
        probes = ["c_ss", "c_gs", "c_gg", *(["c_gk", "c_sk"] if section.cmb_bands else [])]
        limits |= dict.fromkeys(probes, _multipole_bands(section.multipoles))
    if section.cmb_bands:
        limits["c_kk"] = _band_limits(section.cmb_bands)
    return limits


def _angle_edges(angles: Angles) -> list[float]:
    return np.geomspace(angles.min_arcmin, angles.max_arcmin, angles.bins + 1).tolist()


def _multipole_bands(section: MultipoleBands) -> list[tuple[int, int]]:
    edges = np.rint(np.geomspace(section.min, section.max + 1, section.bins + 1)).astype(int)
    edges = np.maximum.accumulate(edges - np.arange(len(edges))) + np.arange(len(edges))
    return [(first, after - 1) for first, after in pairwise(edges.tolist())]


def _distributions(section: Redshifts | None, kind: str) -> tuple[RedshiftDistribution, ...]:
    if section is None:
        return ()
    if section.file and section.z_is:
        return cosmolike.read_redshifts(locate(section.file), section.z_is, kind)
    if smail := section.smail:
        bins = smail.edges or smail.bins or 1
        return smail_bins(smail.z0, smail.alpha, smail.sigma_z, bins, f"survey, {kind} bin")
    return tuple(
        RedshiftDistribution.gaussian(mean, sd, f"survey, {kind} bin {i}")
        for i, (mean, sd) in enumerate(section.gaussians or (), 1)
    )


def _band_limits(section: CmbBands) -> list:
    given = section.limits
    limits = read_numbers(locate(given), (2,)).tolist() if isinstance(given, str) else given
    if not all(1 <= low <= high for low, high in limits):
        raise ConfigError("survey.cmb_bands.limits: each band needs 1 <= first L <= last L.")
    return list(limits)


def _bands(section: CmbBands, rows: list[Row]) -> dict[Row, Band]:
    def windows(reference: str) -> list[np.ndarray]:
        return cosmolike.read_windows(locate(reference), len(rows), section.first_l)

    if section.windows is None:
        return {}
    weights = windows(section.windows)
    plain = windows(section.covariance_windows) if section.covariance_windows else weights
    offsets = (
        read_indexed(locate(section.offsets), len(rows)) if section.offsets else np.zeros(len(rows))
    )
    return {row: Band(weights[i], float(offsets[i]), plain[i]) for i, row in enumerate(rows)}
