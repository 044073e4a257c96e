"""Reading SACC files."""

import io
import re
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import sacc

from sixpt.formats.datafile import (
    MOST_MULTIPOLE,
    Choices,
    DataFile,
    arcmin_per_unit,
    check_size,
    refuse_unused,
)
from sixpt.formats.points import Contents, Point, label
from sixpt.formats.sacc_conditions import with_conditions
from sixpt.runtime.errors import DataError
from sixpt.survey import binning
from sixpt.survey.redshifts import RedshiftDistribution
from sixpt.survey.rows import PROBES, Kind
from sixpt.survey.survey import Band

# Each probe's standard data type, and whether that lists the tracers in the other order.
STANDARD_TYPES = {
    "xi_plus": ("galaxy_shear_xi_plus", False),
    "xi_minus": ("galaxy_shear_xi_minus", False),
    "gamma_t": ("galaxy_shearDensity_xi_t", True),
    "w": ("galaxy_density_xi", False),
    "w_gk": ("cmbGalaxy_convergenceDensity_xi", True),
    "w_sk": ("cmbGalaxy_convergenceShear_xi_t", True),
    "c_ss": ("galaxy_shear_cl_ee", False),
    "c_gs": ("galaxy_shearDensity_cl_e", True),
    "c_gg": ("galaxy_density_cl", False),
    "c_gk": ("cmbGalaxy_convergenceDensity_cl", True),
    "c_sk": ("cmbGalaxy_convergenceShear_cl_e", True),
    "c_kk": ("cmb_convergence_cl", False),
}
# The same for each type. Those that give only spins may hold several probes.
_MEANINGS = {name: [(probe, swap)] for probe, (name, swap) in STANDARD_TYPES.items()} | {
    "xi_plus_re": [("xi_plus", False)],
    "xi_minus_re": [("xi_minus", False)],
    "xi_00": [("w", False), ("w_gk", False)],
    "xi_0e": [("gamma_t", False), ("w_sk", True)],
    "xi_e0": [("gamma_t", True), ("w_sk", False)],
    "cl_ee": [("c_ss", False)],
    "cl_00": [("c_gg", False), ("c_gk", False), ("c_kk", False)],
    "cl_0e": [("c_gs", False), ("c_sk", True)],
    "cl_e0": [("c_gs", True), ("c_sk", False)],
}
QUANTITIES: dict[Kind, str] = {
    "source": "galaxy_shear",
    "lens": "galaxy_density",
    "cmb": "cmb_convergence",
}
_NAME_HINTS: dict[Kind, str] = {"source": "src|source|shear", "lens": "lens(?!ing)|density"}


def read_sacc(stored: Path, path: Path, hdf5: bool, choices: Choices) -> DataFile:
    """`stored` is the uncompressed file, and `path` its name for the user."""
    refuse_unused(choices, ["redshift_tables"], path, "a SACC tracer holds its own n(z)")
    with redirect_stdout(io.StringIO()):  # it prints remarks on older files
        file = (sacc.Sacc.load_hdf5 if hdf5 else sacc.Sacc.load_fits)(str(stored))
    check_size(len(file), path)
    kinds = _possible_kinds(file)
    identify = cache(partial(_identify, kinds=kinds, tracers=file.tracers))
    points = [identify(datum.data_type, tuple(datum.tracers)) for datum in file.data]
    points, notes = _with_scales(points, file, choices, path)
    if file.tracer_uncertainties:
        notes.append("The file's n(z) uncertainties are not read: the config's priors stand.")
    beams = {name: _beam(tracer, path) for name, tracer in file.tracers.items()}
    contents = Contents(
        path,
        f"SACC in {'HDF5' if hdf5 else 'FITS'}",
        points,
        np.array([datum.value for datum in file.data], dtype=float),
        np.asarray(file.covariance.dense, dtype=float) if file.has_covariance() else None,
        {kind: _samples(kind, points, file.tracers, path) for kind in ("source", "lens")},
        {name: beam for name, beam in beams.items() if beam is not None},
        notes,
    )
    return with_conditions(label(contents, choices), file, path)


def _has_redshifts(tracer: Any) -> bool:
    return getattr(tracer, "nz", None) is not None


def _possible_kinds(file: sacc.Sacc) -> dict[str, set[Kind]]:
    """What each tracer may be, by its quantity and its rows with its own kind, or else its name."""
    kinds: dict[str, set[Kind]] = {
        name: {kind for kind, quantity in QUANTITIES.items() if tracer.quantity == quantity}
        for name, tracer in file.tracers.items()
    }
    for data_type, names in {(datum.data_type, tuple(datum.tracers)) for datum in file.data}:
        probes = [PROBES[probe] for probe, _ in _MEANINGS.get(data_type, ())]
        for name in kinds.keys() & names:
            if len(probes) != 1:
                continue
            if probes[0].second == "cmb" and not _has_redshifts(file.tracers[name]):
                kinds[name] |= {"cmb"} if file.tracers[name].quantity == "generic" else set()
            elif probes[0].first == probes[0].second:
                kinds[name].add(probes[0].first)
    for name, tracer in file.tracers.items():
        if not _has_redshifts(tracer):
            kinds[name] &= {"cmb"}
        elif not kinds[name] and tracer.quantity == "generic":
            hinted = {kind for kind, hint in _NAME_HINTS.items() if re.search(hint, name.lower())}
            kinds[name] = hinted or {"source", "lens"}
    return kinds


def _identify(
    data_type: str, names: tuple[str, ...], kinds: Mapping[str, set[Kind]], tracers: Mapping
) -> Point:
    """The tracers are taken in the type's own order if they can be, or else in the other."""
    point = Point(data_type, names)
    if data_type not in _MEANINGS or len(names) != 2:
        return point.blocked("sixpt has no model for this data type")
    for name in names:
        if name not in tracers:
            return point.blocked("the file has no such tracer; check that it is whole", name)
        if not kinds[name]:
            what = f"{tracers[name].quantity}, {'with' if _has_redshifts(tracers[name]) else 'no'}"
            return point.blocked(f"is neither galaxies nor CMB lensing ({what} n(z))", name)
    for reverse in (False, True):
        for probe, swap in _MEANINGS[data_type]:
            first, second = names[::-1] if swap != reverse else names
            if PROBES[probe].first in kinds[first] and PROBES[probe].second in kinds[second]:
                return Point(data_type, (first, second), probe)
    return point.blocked(f"the tracers {names[0]} and {names[1]} are not of this type's kinds")


def _with_scales(
    points: Sequence[Point], file: sacc.Sacc, choices: Choices, path: Path
) -> tuple[list[Point], list[str]]:
    angles = [
        datum.tags["theta"]
        for point, datum in zip(points, file.data, strict=True)
        if point.probe and not point.is_harmonic
    ]
    if not angles:
        refuse_unused(choices, ["angle_unit"], path, "the file has no angles")
    largest = max(angles, default=0)

    @cache
    def arcmin(unit: str | None) -> float:
        return arcmin_per_unit(unit, choices.angle_unit, largest, str(path))

    bands: dict[tuple, tuple[Band, tuple[float, float]]] = {}
    placed = []
    for point, datum in zip(points, file.data, strict=True):
        if point.probe and point.is_harmonic:
            point = _place_band(point, datum.tags, bands, path)
        elif point.probe:
            stated = {**file.metadata, **datum.tags}
            unit = stated.get("theta_unit", stated.get("theta_units"))
            point = _place_angle(point, datum.tags, arcmin(unit))
        placed.append(point)
    return placed, _window_notes([point for point in placed if point.band and point.limits])


def _place_angle(point: Point, tags: Mapping[str, Any], arcmin: float) -> Point:
    window, limits = tags.get("window"), None
    if isinstance(window, sacc.TopHatWindow):
        limits = window.min * arcmin, window.max * arcmin
    elif window is not None:
        return point.blocked("a window in angle must be a top hat")
    elif "theta_min" in tags and "theta_max" in tags:
        limits = tags["theta_min"] * arcmin, tags["theta_max"] * arcmin
    return point._replace(scale=tags["theta"] * arcmin, limits=limits)


def _place_band(point: Point, tags: Mapping[str, Any], known: dict, path: Path) -> Point:
    window, point = tags.get("window"), point._replace(scale=float(tags["ell"]))
    stated = (tags["ell_min"], tags["ell_max"]) if {"ell_min", "ell_max"} <= tags.keys() else None
    if window is None and stated is None:
        return point
    key = (id(window), tags.get("window_ind"), stated)
    if key not in known:
        where = f"{path}: the window of {point.group} {point.tracers} at l = {point.scale:g}"
        known[key] = _band(window, tags.get("window_ind"), stated, where)
    band, limits = known[key]
    return point._replace(band=band, limits=stated or limits)


def _band(window: Any, index: Any, stated: Any, where: str) -> tuple[Band, tuple[float, float]]:
    if window is None or isinstance(window, sacc.TopHatWindow):
        lower, upper = stated if window is None else (window.min, window.max)
        if not 0 <= lower <= upper <= MOST_MULTIPOLE:
            raise DataError(f"{where} runs from {lower:g} to {upper:g}. Fix its limits.")
        if lower == upper:
            return binning.tabulated(np.array([float(lower)]), np.ones(1)), (lower, upper)
        logarithmic = isinstance(window, sacc.LogTopHatWindow)
        return binning.top_hat(lower, upper, "log" if logarithmic else "flat"), (lower, upper)
    if not hasattr(window, "weight"):
        raise DataError(f"{where} is not in the file. Check that the file is whole.")
    weights = window.weight
    if weights.ndim == 2:
        if index is None or not 0 <= index < weights.shape[1]:
            raise DataError(f"{where} needs a window_ind from 0 to {weights.shape[1] - 1}.")
        weights = weights[:, index]
    ell, weights = np.asarray(window.values, dtype=float), np.asarray(weights, dtype=float)
    _check_multipoles(ell, where)
    if not (np.isfinite(weights).all() and weights.any()):
        raise DataError(f"{where} is zero, or is not finite. Fix its weights.")
    band = binning.tabulated(ell, weights)
    return band, binning.band_limits(band)


def _check_multipoles(ell: np.ndarray, where: str) -> None:
    if not (np.all(np.diff(ell) > 0) and 0 <= ell[0] <= ell[-1] <= MOST_MULTIPOLE):
        raise DataError(f"{where} needs multipoles that ascend, from 0 to {MOST_MULTIPOLE}.")


def _window_notes(points: Sequence[Any]) -> list[str]:
    notes, sums = [], [b.weights.sum() for b in {id(p.band): p.band for p in points}.values()]
    if any(abs(total - 1) > 0.1 for total in sums):
        span = " to ".join(dict.fromkeys(f"{total:.3g}" for total in (min(sums), max(sums))))
        notes.append(f"Band windows sum to {span}, not 1. They are used as they stand.")
    if astray := sum(not p.limits[0] <= p.scale <= p.limits[1] for p in points):
        notes.append(
            f"{astray} bands have an ell tag outside their window. The model and the cuts follow "
            "the windows."
        )
    return notes


def _beam(tracer: Any, path: Path) -> np.ndarray | None:
    """From ell = 0. A beam of ones, which many files hold as a placeholder, is none."""
    if tracer.quantity not in ("cmb_convergence", "generic") or not hasattr(tracer, "beam"):
        return None
    ell, beam = np.asarray(tracer.ell, dtype=float), np.asarray(tracer.beam, dtype=float)
    if np.all(beam == 1):
        return None
    _check_multipoles(ell, f"{path}: the beam of {tracer.name}")
    if not np.isfinite(beam).all():
        raise DataError(f"{path}: the beam of {tracer.name} is not finite. Fix it.")
    return np.interp(np.arange(int(ell[-1]) + 1), ell, beam)


def _samples(kind: Kind, points: Sequence[Point], tracers: Mapping, path: Path) -> dict:
    """The tracers that rows use as `kind`, and those that say they are of it."""
    names = {n for n, t in tracers.items() if t.quantity == QUANTITIES[kind] and _has_redshifts(t)}
    for point in points:
        if point.probe:
            names |= {n for n, k in zip(point.tracers, point.kinds, strict=True) if k == kind}
    return {name: partial(_redshifts, tracers[name], f"{path}, bin {name}") for name in names}


def _redshifts(tracer: Any, name: str) -> RedshiftDistribution:
    z, density = np.asarray(tracer.z, dtype=float), np.asarray(tracer.nz, dtype=float)
    extra = {key.lower(): column for key, column in getattr(tracer, "extra_columns", {}).items()}
    if {"z_low", "z_high"} <= extra.keys():
        edges = np.r_[extra["z_low"], extra["z_high"][-1]].astype(float)
        if np.allclose(z, (edges[1:] + edges[:-1]) / 2):
            return RedshiftDistribution.from_histogram(edges, density, name)
    return RedshiftDistribution.from_column(z, density, "centre", name)
