"""Noise, pair counts and footprints in a SACC file.

Each number is kept on the tracer or data point that it describes, so it survives a selection made
with the sacc package.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import sacc

from sixpt.formats.datafile import DataFile
from sixpt.runtime.errors import DataError
from sixpt.survey.conditions import Conditions, MapPixels, PairCount, PublishedBlock, Sample
from sixpt.survey.footprint import Footprint, Sky
from sixpt.survey.rows import Row, Rows

_VERSION_KEY, _VERSION = "sixpt_conditions", 1
_SAMPLE_KEYS = ("n_eff", "sigma_e", "n_random")
_PAIR_TAGS = ("npair", "weight", "pair_share")
_PIXEL_KEYS = ("cmb_nside", "cmb_pixel_variance")
_FOOTPRINTS = ("galaxies", "cmb", "both")
_NOISE = "cmb_noise"


def add_conditions(file: sacc.Sacc, rows: Rows, conditions: Conditions) -> None:
    """`file` holds the tracers, and one data point for each of `rows`."""
    bands = conditions.bands
    numbers = {
        _VERSION_KEY: _VERSION,
        "jackknife_patches": conditions.jackknife_patches,
        "band_simulations": bands and bands.simulations,
        **dict(zip(_PIXEL_KEYS, conditions.cmb_pixels or (), strict=False)),
    }
    for name in _FOOTPRINTS:
        if footprint := getattr(conditions.sky, name):
            numbers[f"f_sky_{name}"] = footprint.f_sky
            _add_spectrum(file, f"footprint_{name}", footprint.power)
    file.metadata |= {key: value for key, value in numbers.items() if value is not None}
    if conditions.cmb_noise is not None:
        _add_spectrum(file, _NOISE, conditions.cmb_noise)
    for tracer, sample in conditions.samples.items():
        known = {k: v for k, v in zip(_SAMPLE_KEYS, sample, strict=True) if v is not None}
        file.tracers[str(tracer)].metadata = known
    for row, datum in zip(rows, file.data, strict=True):
        datum.tags |= dict(zip(_PAIR_TAGS, conditions.pairs.get(row, ()), strict=False))
        if bands and row in bands.rows:
            (band,) = bands.rows.locate([row], "The covariance of the bands")
            datum.tags |= {f"covariance_{i}": float(x) for i, x in enumerate(bands.matrix[band])}
            datum.tags["band"] = int(band)


def with_conditions(data: DataFile, file: sacc.Sacc, path: Path) -> DataFile:
    """`data`, with the conditions that `file` records, if it has any."""
    if (version := file.metadata.get(_VERSION_KEY)) is None:
        return data
    if version != _VERSION:
        raise DataError(
            f"{path}: its noise and footprints are in format {version}, but this sixpt reads "
            f"format {_VERSION}. Upgrade sixpt."
        )
    assert data.used is not None
    kept = (datum.tags for datum, used in zip(file.data, data.used, strict=True) if used)
    tags = dict(zip(data.survey.rows, kept, strict=True))
    numbers = file.metadata
    pixels = [numbers[key] for key in _PIXEL_KEYS if key in numbers]
    conditions = Conditions(
        Sky(*(_footprint(file, name) for name in _FOOTPRINTS)),
        {tracer: _sample(file.tracers[name]) for tracer, name in data.names.items()},
        {
            row: PairCount(*(float(own[tag]) for tag in _PAIR_TAGS))
            for row, own in tags.items()
            if _PAIR_TAGS[-1] in own
        },
        _spectrum(file, _NOISE),
        MapPixels(int(pixels[0]), float(pixels[1])) if pixels else None,
        _bands([(row, own) for row, own in tags.items() if "band" in own], numbers),
        int(numbers.get("jackknife_patches", 0)) or None,
    )
    return replace(data, conditions=conditions)


def _add_spectrum(file: sacc.Sacc, name: str, values: np.ndarray) -> None:
    file.add_tracer("Map", name, 0, np.arange(len(values)), values)


def _spectrum(file: sacc.Sacc, name: str) -> np.ndarray | None:
    return np.asarray(file.tracers[name].beam, dtype=float) if name in file.tracers else None


def _footprint(file: sacc.Sacc, name: str) -> Footprint | None:
    power = _spectrum(file, f"footprint_{name}")
    return None if power is None else Footprint(float(file.metadata[f"f_sky_{name}"]), power)


def _sample(tracer: Any) -> Sample:
    known = {key.lower(): float(value) for key, value in tracer.metadata.items()}
    return Sample(known[_SAMPLE_KEYS[0]], *map(known.get, _SAMPLE_KEYS[1:]))


def _bands(tagged: Sequence[tuple[Row, dict]], numbers: dict) -> PublishedBlock | None:
    if not tagged:
        return None
    matrix = [[own[f"covariance_{other['band']}"] for _, other in tagged] for _, own in tagged]
    simulations = int(numbers.get("band_simulations", 0)) or None
    return PublishedBlock(Rows(row for row, _ in tagged), np.array(matrix, float), simulations)
