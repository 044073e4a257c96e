"""The Gaussian covariance of any rows."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from sixpt.covariance.coupling import Coupling
from sixpt.covariance.pixels import pixel_covariance
from sixpt.covariance.windows import Segment, Windows, fill_by_segment
from sixpt.runtime.errors import DataError
from sixpt.survey.conditions import MapPixels
from sixpt.survey.footprint import Sky
from sixpt.survey.rows import CMB, Pair, Row, Rows, Tracer
from sixpt.survey.survey import ARCMIN

_FEWEST_PAIRS = 1e-3  # of those that a survey without edges would have


@dataclass(frozen=True)
class Noise:
    """Noise spectra [sr].

    `white` is 1 / n for a lens bin and sigma_component^2 / n for a source bin. `cmb` is N_L of the
    convergence, from 0, with NaN where it is not known. Data measured from catalogues add the
    share of all unclustered pairs that lies in each row, and the convergence map's `pixels`.
    """

    white: Mapping[Tracer, float]
    cmb: np.ndarray | None = None
    pair_shares: Mapping[Row, float] = field(default_factory=dict)
    pixels: MapPixels | None = None


def gaussian_covariance(
    rows: Rows,
    windows: Windows,
    spectra: Callable[[np.ndarray], dict[Pair, np.ndarray]],
    noise: Noise,
    sky: Sky,
) -> np.ndarray:
    """Cov = sum over ell of W W' (C_ac C_bd + C_ad C_bc) / ((2 ell + 1) f_sky), C with noise.

    Between real-space rows, the product of two white noises is replaced by pair counts, which
    carry the footprint's edge loss. Band powers take it from the mask's coupling instead.
    """
    pair_noise = _pair_noise(rows, noise, sky)
    ell, sampled = windows.sampled()
    per_mode, signal = np.gradient(ell) / (2 * ell + 1), spectra(ell)
    noises = {
        (t, t): _cmb_noise(noise, windows, ell, sampled) if t == CMB else noise.white[t]
        for t in rows.tracers
    }
    segments = windows.segments
    lengths = [int(np.searchsorted(ell, windows.reach(s), "right")) for s in segments]
    masked = _couple(sampled, signal, windows, sky)
    plain, of_bands = (
        {pair: values + noises.get(pair, 0.0) for pair, values in each.items()}
        for each in (signal, signal | masked)
    )
    weights = cache(lambda numbers: sampled[list(numbers)])

    def variance(one: Segment, other: Segment, count: int) -> np.ndarray:
        (a, b), (c, d) = one.pair, other.pair
        total = of_bands if one.is_harmonic and other.is_harmonic else plain
        result = total[a, c][:count] * total[b, d][:count]
        result += total[a, d][:count] * total[b, c][:count]
        if not (one.is_harmonic or other.is_harmonic or CMB in one.pair):
            result -= (((a, b) == (c, d)) + ((a, b) == (d, c))) * noise.white[a] * noise.white[b]
        return result * per_mode[:count] * sky.inverse_f_sky(one.pair, other.pair)

    def blocks_from(index: int) -> Iterator[np.ndarray]:
        one = segments[index]
        for other, length in zip(segments[index:], lengths[index:], strict=True):
            count = min(length, lengths[index])
            left = weights(one.windows)[:, :count] * variance(one, other, count)
            yield left @ weights(other.windows)[:, :count].T

    covariance = fill_by_segment(segments, blocks_from)
    covariance[np.diag_indices(len(rows))] += pair_noise
    if noise.pixels:
        for (probe, pair), members in rows.segments.items():
            if probe in ("w_gk", "w_sk"):
                per_galaxy = noise.white[pair[0]] / (4 * np.pi * sky.footprint(pair).f_sky)
                block = per_galaxy * pixel_covariance(rows[members], noise.pixels)
                covariance[np.ix_(members, members)] += block
    return covariance


def _couple(
    sampled: np.ndarray, signal: dict[Pair, np.ndarray], windows: Windows, sky: Sky
) -> dict[Pair, np.ndarray]:
    """Edits the `sampled` windows of bands under a known mask, and returns the masked spectra."""
    bands = [s for s in windows.segments if s.is_harmonic and sky.footprint(s.pair).is_shape_known]
    if not bands:
        return {}
    count = max(windows.reach(segment) for segment in windows.segments if segment.is_harmonic)
    couplings = [
        Coupling(footprint, count) if footprint and footprint.is_shape_known else None
        for footprint in sky.regions
    ]
    for number, pair in {n: segment.pair for segment in bands for n in segment.windows}.items():
        if coupling := couplings[pair.count(CMB)]:
            sampled[number, :count] = coupling.windows(sampled[number, :count])
    return {
        pair: np.r_[coupling.spectrum(values[:count]), values[count:]]
        for pair, values in signal.items()
        if (coupling := couplings[pair.count(CMB)])
    }


def _cmb_noise(noise: Noise, windows: Windows, ell: np.ndarray, sampled: np.ndarray) -> np.ndarray:
    """N_L at `ell`. It need be known only where the `sampled` windows of CMB rows have weight."""
    assert noise.cmb is not None
    segments = [segment for segment in windows.segments if CMB in segment.pair]
    if (needed := max(map(windows.reach, segments))) >= len(noise.cmb):
        raise DataError(
            f"covariance.cmb.noise: stops at L = {len(noise.cmb) - 1}, but the rows with CMB "
            f"lensing reach L = {needed}. Extend it, lower survey.cmb_map.l_max, or cut bands."
        )
    used = sampled[list({number for segment in segments for number in segment.windows})].any(axis=0)
    values = np.where(used, noise.cmb[np.minimum(ell, needed)], 0)
    if not (usable := np.isfinite(values) & (values >= 0)).all():
        raise DataError(
            f"covariance.cmb.noise: is missing, negative or not finite at L = "
            f"{ell[np.argmin(usable)]}, which the rows use. Check the file, and undo_filter."
        )
    return values


def _pair_noise(rows: Rows, noise: Noise, sky: Sky) -> np.ndarray:
    """Each row's variance from shot and shape noise alone: one over the number of pairs."""

    @cache
    def pair_area(lower: float, upper: float) -> float:
        assert sky.galaxies is not None
        if (fraction := sky.galaxies.pair_fraction(lower, upper)) < _FEWEST_PAIRS:
            raise DataError(
                f"covariance.footprint: holds almost no pairs that are {lower:.4g} to {upper:.4g} "
                "arcmin apart. Check the area, or cut those angles."
            )
        ring = 2 * np.pi * (np.cos(lower * ARCMIN) - np.cos(upper * ARCMIN))
        return 4 * np.pi * sky.galaxies.f_sky * fraction * ring

    variance = np.zeros(len(rows))
    for index, row in enumerate(rows):
        a, b = row.pair
        if not (row.is_harmonic or b == CMB):
            components = 2 if a.kind == "source" else 1  # xi takes E and B modes
            level = components * (1 + (a == b)) * noise.white[a] * noise.white[b]
            counted = noise.pair_shares.get(row, 0) * (4 * np.pi * sky.footprint((a, b)).f_sky) ** 2
            variance[index] = level / (counted or pair_area(row.lower, row.upper))
    return variance
