"""Super-sample and connected covariance, from the halo model in the Limber approximation."""

from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import permutations
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from sixpt.covariance.fields import LOG_K, Fields
from sixpt.covariance.halos import Halos
from sixpt.covariance.perturbation import LogPower, tabulate
from sixpt.covariance.windows import Windows, fill_by_segment
from sixpt.numerics.interpolation import spline_basis
from sixpt.survey.footprint import Sky
from sixpt.survey.rows import CMB

_STEP = 0.08  # in ln(ell + 1/2), ln(chi) and so ln(k)
_NEAREST = 3.0  # [Mpc/h]
_HIGHEST_Z = 10.0  # beyond it, matter is Gaussian
_HIGHEST_K = 1e3  # [h/Mpc]
_GROWTH_Z, _GROWTH_K = 0.5, 0.2  # where tree-level terms are computed, and their growth is read


class _Shell(NamedTuple):
    """One distance. The first `len(log_k)` multipole nodes fall on `wavenumbers` of the k grid."""

    chi: float
    wavenumbers: slice
    log_k: np.ndarray
    log_power: CubicSpline
    halos: Halos


class NonGaussian:
    """Both terms, on grids in multipole and distance whose ratios k = nu / chi share one grid."""

    def __init__(self, fields: Fields, windows: Windows, precision: float) -> None:
        self._fields, self._segments = fields, windows.segments
        step = _STEP / np.sqrt(precision)
        log_nu = np.arange(np.log(1.5), np.log(windows.ell_max + 10) + step, step)
        farthest = np.log(min(fields.chi[-1], fields.distance(_HIGHEST_Z)))
        log_chi = np.arange(farthest, np.log(_NEAREST), -step)
        log_k = log_nu[0] - farthest + step * np.arange(len(log_nu) + len(log_chi))
        self._log_k = log_k[log_k < np.log(_HIGHEST_K)]
        self._shells = [self._shell(np.exp(x), i, len(log_nu)) for i, x in enumerate(log_chi)]
        self._folded = windows.folded(log_nu)
        cells = np.log(fields.chi)
        inside = (cells >= log_chi[-1]) & (cells <= farthest + 1e-9)
        self._to_cells = spline_basis(-log_chi, 3)(-cells) * inside[:, None]

    def super_sample(self, sky: Sky) -> np.ndarray:
        """Cov = integral of dchi sigma_b^2 R R', with R a row's response to the mean density.

        Matter responds as in Takada & Hu 2013. Galaxy densities are measured against the survey's
        own mean, which takes b P from the response for each (Krause & Eifler 2017).
        """
        fields = self._fields
        tables = np.zeros((2, len(self._shells), self._folded.shape[1]))
        for index, (_, _, log_k, log_power, halos) in enumerate(self._shells):
            linear = np.exp(log_power(log_k))
            response = (47 / 21 - log_power(log_k, 1) / 3) * linear + halos.i12
            tables[:, index, : len(log_k)] = response, linear + halos.i02
        response, power = self._folded @ (self._to_cells @ tables).mT

        count = sum(len(segment.rows) for segment in self._segments)
        factor, region = np.empty((count, len(fields.chi))), np.empty(count, dtype=int)
        examples = {segment.pair.count(CMB): segment.pair for segment in self._segments}
        scatter = {
            key: self._mean_density_scatter(sky.footprint(pair).mean_weights())
            for key, pair in examples.items()
        }
        for (a, b), _, rows, numbers in self._segments:
            kernel, density, bias = fields.kernel, fields.density, fields.bias
            of_mean = bias[a] * density[a] * kernel[b] + bias[b] * density[b] * kernel[a]
            total = kernel[a] * kernel[b] * response[list(numbers)] - of_mean * power[list(numbers)]
            region[rows] = key = (a, b).count(CMB)
            factor[rows] = total / fields.chi**2 * scatter[key]

        covariance = factor @ factor.T
        for (one, pair), (other, other_pair) in permutations(examples.items(), 2):
            block = np.ix_(region == one, region == other)
            covariance[block] *= sky.correlation(pair, other_pair)
        return covariance

    def connected(self, sky: Sky) -> np.ndarray:
        """Cov = integral of dchi W_a W_b W_c W_d T(k, -k, k', -k') / (chi^6 area).

        Galaxies trace the matter trispectrum T with linear bias.
        """
        fields, segments, trispectra = self._fields, self._segments, self._trispectra()
        products = np.array([fields.kernel[a] * fields.kernel[b] for (a, b), *_ in segments])
        measure = self._to_cells * (fields.d_chi / fields.chi**6 / (4 * np.pi))[:, None]
        weights = cache(lambda numbers: self._folded[list(numbers)])
        half_summed = lru_cache(maxsize=1)(lambda numbers: weights(numbers) @ trispectra)

        def blocks_from(index: int) -> Iterator[np.ndarray]:
            one = segments[index]
            radial = (products[index] * products[index:]) @ measure
            lefts = np.tensordot(radial, half_summed(one.windows), 1)
            for other, left in zip(segments[index:], lefts, strict=True):
                area = sky.inverse_f_sky(one.pair, other.pair)
                yield left @ weights(other.windows).T * area

        return fill_by_segment(segments, blocks_from)

    def _shell(self, chi: float, first: int, count: int) -> _Shell:
        z, wavenumbers = float(self._fields.redshift(np.array(chi))), slice(first, first + count)
        log_k, log_power = self._log_k[wavenumbers], self._fields.log_linear_power(z)
        halos = Halos(z, np.exp(log_k), log_power, self._fields.mean_density)
        return _Shell(chi, wavenumbers, log_k, log_power, halos)

    def _mean_density_scatter(self, weights: np.ndarray) -> np.ndarray:
        """sqrt(sigma_b^2 dchi) in each cell: the mask's view of the linear spectrum."""
        log_nu = np.log(np.arange(len(weights)) + 0.5)
        variance = [
            weights @ np.exp(_held(shell.log_power)(log_nu - np.log(shell.chi))) / shell.chi**2
            for shell in self._shells
        ]
        return np.exp(self._to_cells @ np.log(variance) / 2) * np.sqrt(self._fields.d_chi)

    def _trispectra(self) -> np.ndarray:
        """(shells, multipole nodes, multipole nodes)."""
        reference = self._fields.log_linear_power(_GROWTH_Z)
        tree, count = tabulate(self._log_k, _held(reference)), self._folded.shape[1]
        trispectra = np.zeros((len(self._shells), count, count))
        for table, (_, part, log_k, log_power, halos) in zip(trispectra, self._shells, strict=True):
            growth = np.exp(log_power(np.log(_GROWTH_K)) - reference(np.log(_GROWTH_K)))
            averages = (tree[n, part, part] * growth ** (n + 1) for n in range(3))
            linear = np.exp(log_power(log_k))
            table[: len(log_k), : len(log_k)] = halos.trispectrum(linear, *averages)
        return trispectra


def _held(log_power: CubicSpline) -> LogPower:
    """Beyond its table the power is negligible; this keeps the spline from running away."""
    return lambda log_k: log_power(np.clip(log_k, LOG_K[0], LOG_K[-1]))
