"""Writing SACC files."""

from pathlib import Path
from typing import Any

import numpy as np
import sacc

from sixpt.formats.datafile import DataFile
from sixpt.formats.sacc_conditions import add_conditions
from sixpt.formats.sacc_reading import QUANTITIES, STANDARD_TYPES
from sixpt.survey.rows import CMB, Row
from sixpt.survey.survey import Survey

_FILTERED_CMB = "cmb_filtered"  # the map of real-space rows, whose beam is F(ell)


def write_sacc(data: DataFile, path: Path, hdf5: bool) -> None:
    """SACC has no place for a band's offset, so it is added to the value, which keeps chi^2."""
    survey, file = data.survey, sacc.Sacc()
    file.metadata["theta_unit"] = "arcmin"
    _add_tracers(file, survey)
    for row, value, tags in zip(survey.rows, data.values, _tags(survey), strict=True):
        data_type, swap = STANDARD_TYPES[row.probe]
        names = [_FILTERED_CMB if t == CMB and not row.is_harmonic else str(t) for t in row.pair]
        order = names[::-1] if swap else names
        file.add_data_point(data_type, order, float(value) + survey.offset(row), **tags)
    if data.conditions is not None:
        add_conditions(file, survey.rows, data.conditions)
    if data.covariance is not None:
        file.add_covariance(np.asarray(data.covariance))
    (file.save_hdf5 if hdf5 else file.save_fits)(str(path))


def _add_tracers(file: sacc.Sacc, survey: Survey) -> None:
    for kind, distributions in (("source", survey.sources), ("lens", survey.lenses)):
        for number, n in enumerate(distributions, 1):
            low, high = n.edges[:-1], n.edges[1:]
            file.add_tracer(
                "NZ",
                f"{kind}_{number}",
                (low + high) / 2,
                n.fractions / (high - low),
                extra_columns={"z_low": low, "z_high": high},
                quantity=QUANTITIES[kind],  # type: ignore[index]
            )
    beams = {}
    if any(CMB in row.pair and row.is_harmonic for row in survey.rows):
        beams[str(CMB)] = np.ones(max(len(survey.window(r)) for r in survey.rows if r.is_harmonic))
    if survey.cmb_filter is not None:
        beams[_FILTERED_CMB] = np.r_[survey.cmb_filter, 0]
    for name, beam in beams.items():
        file.add_tracer("Map", name, 0, np.arange(len(beam)), beam, quantity=QUANTITIES["cmb"])


def _tags(survey: Survey) -> list[dict[str, Any]]:
    """Segments with the same bands share one window object."""
    tags: list[dict[str, Any]] = [{} for _ in survey.rows]
    windows: dict[tuple, Any] = {}
    for members in survey.rows.segments.values():
        rows: list[Row] = [survey.rows[i] for i in members]
        key = tuple(survey.window_key(row)[1:] for row in rows)
        if rows[0].is_harmonic and key not in windows:
            bands = [survey.window(row) for row in rows]
            length = max(map(len, bands))
            weights = np.array([np.pad(band, (0, length - len(band))) for band in bands]).T
            windows[key] = sacc.BandpowerWindow(np.arange(length), weights)
        for index, (member, row) in enumerate(zip(members, rows, strict=True)):
            name = "ell" if row.is_harmonic else "theta"
            tags[member] = {name: row.scale, f"{name}_min": row.lower, f"{name}_max": row.upper}
            if row.is_harmonic:
                tags[member] |= {"window": windows[key], "window_ind": index}
            else:
                edges = row.lower, row.upper
                tags[member]["window"] = windows.setdefault(edges, sacc.TopHatWindow(*edges))
    return tags
