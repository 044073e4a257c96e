"""The Gaussian covariance of any rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations_with_replacement

import jax
import numpy as np

from sixpt.cosmology.linear import linear_theory
from sixpt.runtime.errors import DataError
from sixpt.survey.footprint import Footprint
from sixpt.survey.rows import CMB, PROBES, Pair, Row, Tracer
from sixpt.survey.survey import ARCMIN, Survey
from sixpt.theory.multipoles import e_mode_factor
from sixpt.theory.spectra import Spectra, survey_multipoles

_EVERY_MULTIPOLE_TO = 400  # beyond it, angular windows are sampled at steps of ell / 400


@dataclass(frozen=True)
class Noise:
    """Noise spectra [sr], and the sky that was observed.

    `white` is 1 / n for a lens bin and sigma_component^2 / n for a source bin. `cmb` is N_L of the
    convergence, from 0. The CMB map is taken to contain the galaxy footprint, or the reverse.
    """

    white: Mapping[Tracer, float]
    footprint: Footprint
    cmb: np.ndarray | None = None
    cmb_f_sky: float = 1.0

    def f_sky(self, pair: Pair) -> float:
        return min(self.cmb_f_sky if tracer == CMB else self.footprint.f_sky for tracer in pair)


def gaussian_covariance(
    survey: Survey, params: Mapping[str, float], noise: Noise, precision: float = 1.0
) -> np.ndarray:
    """Cov = sum over ell of W W' (C_ac C_bd + C_ad C_bc) / ((2 ell + 1) f_sky), C with noise.

    Spectra are Limber. Between real-space rows, the product of two white noises is replaced by
    pair counts, which carry the footprint's edge loss.
    """
    rows = survey.rows
    ell, weights, windows = sampled_windows(survey, precision)
    total = limber_spectra(survey, params, ell, precision)
    for tracer in rows.tracers:
        extra = _cmb_noise(noise, survey, ell, windows) if tracer == CMB else noise.white[tracer]
        total[tracer, tracer] = total[tracer, tracer] + extra

    def product(one: Pair, other: Pair, real_space: bool) -> np.ndarray:
        counted = real_space and one[0] == one[1] != CMB and other[0] == other[1] != CMB
        white = noise.white[one[0]] * noise.white[other[0]] if counted else 0.0
        return total[one] * total[other] - white

    covariance = np.zeros((len(rows), len(rows)))
    segments = [(rows[index[0]], index, windows[index]) for index in rows.segments.values()]
    for (row, i, left), (other, j, right) in combinations_with_replacement(segments, 2):
        (a, b), (c, d) = row.pair, other.pair
        real_space = not (row.is_harmonic or other.is_harmonic)
        modes = (2 * ell + 1) * max(noise.f_sky(row.pair), noise.f_sky(other.pair)) / weights
        variance = product((a, c), (b, d), real_space) + product((a, d), (b, c), real_space)
        block = (left * (variance / modes)) @ right.T
        covariance[np.ix_(i, j)], covariance[np.ix_(j, i)] = block, block.T
    return (covariance + covariance.T) / 2 + np.diag([_pair_noise(row, noise) for row in rows])


def sampled_windows(survey: Survey, precision: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Multipoles, the number of multipoles that each stands for, and (rows, multipoles) windows."""
    keys = [survey.window_key(row) for row in survey.rows]
    windows, dense = {}, _EVERY_MULTIPOLE_TO * precision
    for key, row in dict(zip(keys, survey.rows, strict=True)).items():
        special = survey.bands[row].covariance_weights if row in survey.bands else None
        windows[key] = np.trim_zeros(
            survey.window(row, precision) if special is None else special, "b"
        )
        if row.is_harmonic:
            dense = max(dense, len(windows[key]))
    ell_max = max(map(len, windows.values()))
    steps = np.arange(0, np.log(ell_max / dense), 1 / (_EVERY_MULTIPOLE_TO * precision))
    ell = np.unique(np.r_[1 : dense + 1, np.rint(dense * np.exp(steps))]).astype(int)
    sampled = {key: np.append(w, 0)[np.minimum(ell, len(w))] for key, w in windows.items()}
    return ell, np.gradient(ell), np.array([sampled[key] for key in keys])


def limber_spectra(
    survey: Survey, params: Mapping[str, float], ell: np.ndarray, precision: float
) -> dict[Pair, np.ndarray]:
    """E-mode spectra of every pair of the survey's tracers, in both orders."""
    pairs = list(combinations_with_replacement(survey.rows.tracers, 2))
    multipoles = survey_multipoles(survey, int(ell.max()), precision)
    projection = Spectra(survey, pairs, multipoles, precision)
    at_nodes = jax.jit(lambda s, linear, p: s(linear(p)))(projection, linear_theory(), dict(params))
    spectra = {}
    for pair, spectrum in zip(
        pairs, np.asarray(at_nodes) @ multipoles.interpolation(ell).T, strict=True
    ):
        spectra[pair] = spectra[pair[::-1]] = spectrum * e_mode_factor(pair, ell)
    return spectra


def _cmb_noise(noise: Noise, survey: Survey, ell: np.ndarray, windows: np.ndarray) -> np.ndarray:
    assert noise.cmb is not None
    needed = ell[np.any(windows[[CMB in row.pair for row in survey.rows]], axis=0)].max()
    if needed >= len(noise.cmb):
        raise DataError(
            f"covariance.cmb.noise: stops at L = {len(noise.cmb) - 1}, but the rows with CMB "
            f"lensing reach L = {needed}. Extend it, or lower the map's l_max."
        )
    return noise.cmb[np.minimum(ell, needed)]


def _pair_noise(row: Row, noise: Noise) -> float:
    """The variance from shot and shape noise alone: one over the number of pairs."""
    a, b = row.pair
    if row.is_harmonic or b == CMB:
        return 0.0
    ring = 2 * np.pi * (np.cos(row.lower * ARCMIN) - np.cos(row.upper * ARCMIN))
    area = 4 * np.pi * noise.footprint.f_sky * noise.footprint.pair_fraction(row.lower, row.upper)
    components = 2 if PROBES[row.probe].first == "source" else 1  # xi takes E and B modes
    return components * (1 + (a == b)) * noise.white[a] * noise.white[b] / (area * ring)
