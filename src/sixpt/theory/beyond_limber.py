"""The exact projection of linear power, less its Limber approximation.

With separable power D(z1) D(z2) P(k, 0), the exact spectrum is (2/pi) int k^2 P X_a X_b dk, where
X(k) integrates a tracer's kernels against spherical Bessel functions (Fang et al. 2020,
arXiv:1911.11947). On grids that are equal in ln chi and ln k that integral is a convolution with a
constant, done by FFT. The multipoles share the same logarithmic steps, so that the subtracted
Limber term uses the very same power and kernels, and their errors cancel.
"""

from collections.abc import Collection, Sequence

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.fft import next_fast_len
from scipy.special import erfc, loggamma

from sixpt.cosmology.linear import LinearPower
from sixpt.numerics.interpolation import cubic_lookup, spline_basis
from sixpt.survey.rows import Pair, Tracer
from sixpt.theory.tracers import Kernels

_STEP = 0.036  # in ln chi and ln k
_DEPTH = 4.6  # ln(farthest / nearest distance)
_LOW_K, _HIGH_K = 1.2, 0.5  # how far ln k reaches beyond the range that Limber's k = nu / chi has


class BeyondLimber(eqx.Module):
    """The correction to the Limber spectra of `pairs`, with or without RSD."""

    step: float = eqx.field(static=True)
    length: int = eqx.field(static=True)  # of the FFT
    n_low: int = eqx.field(static=True)
    n_k: int = eqx.field(static=True)
    offsets: tuple[int, ...] = eqx.field(static=True)  # ln(nu / 1.5) in steps
    farthest_cell: int = eqx.field(static=True)
    rows: np.ndarray  # of the kernels that take part
    has_part: np.ndarray
    first: np.ndarray  # (pairs,): positions in `rows`
    second: np.ndarray
    fade: np.ndarray  # (distances,): takes the kernels smoothly to zero at the near end
    bessel: np.ndarray  # (density | velocity | lensing, multipoles, frequencies)
    to_nodes: np.ndarray  # (multipoles, the model's multipole nodes)

    def __init__(
        self,
        tracers: Sequence[Tracer],
        pairs: Sequence[Pair],
        distorted: Collection[Pair],
        farthest_cell: int,
        nu_nodes: np.ndarray,
        refinement: float,
    ) -> None:
        self.step = step = _STEP / refinement
        used = sorted({(tracer, pair in distorted) for pair in pairs for tracer in pair})
        self.has_part = np.array([[1.0, moving, 1.0] for _, moving in used]).T[..., None]
        self.rows = np.array([tracers.index(tracer) for tracer, _ in used], dtype=np.int32)
        self.first, self.second = np.array(
            [[used.index((pair[side], pair in distorted)) for pair in pairs] for side in (0, 1)],
            dtype=np.int32,
        )
        self.farthest_cell = farthest_cell

        n_chi, self.n_low = int(_DEPTH / step), int(_LOW_K / step)
        self.n_k = self.n_low + n_chi + int(_HIGH_K / step)
        self.length = 2 * next_fast_len((n_chi + self.n_k) // 2 + 1, real=True)
        self.fade = erfc((np.arange(n_chi) * step - _DEPTH + 0.4) / 0.15) / 2

        # The correction falls as (frequency / nu)^2, and is below 1e-3 at ten times the highest.
        self.offsets = _multipole_offsets(min(12 * np.pi / step, nu_nodes[-1]), step)
        nu = 1.5 * np.exp(step * np.array(self.offsets))
        lags = np.arange(1 - n_chi, self.n_k) - self.n_low
        responses = np.zeros((3, len(nu), self.length))
        responses[..., lags] = _bessel_responses(nu, lags, step)
        self.bessel = np.fft.rfft(responses)

        inside = np.minimum(nu_nodes, nu[-1])
        weights = spline_basis(np.log(nu), 3)(np.log(inside)) * (nu / inside[:, None]) ** 2
        self.to_nodes = 2 * np.pi**2 / nu[:, None] ** 3 * (weights.T * (inside / nu_nodes) ** 4)

    def __call__(self, kernels: Kernels, power: LinearPower) -> Array:
        """(pairs, the model's multipole nodes). `power` is the linear spectrum at z = 0."""
        n_chi, log_chi = len(self.fade), jnp.log(kernels.chi)
        log_farthest = log_chi[self.farthest_cell]
        parts = (
            jnp.stack([kernels.density, kernels.velocity, kernels.lensing])[:, self.rows]
            * self.has_part
        )
        parts = (parts * kernels.chi * kernels.growth).reshape(-1, len(log_chi))
        position = _fractional_index(log_chi, log_farthest - self.step * np.arange(n_chi))
        parts = (cubic_lookup(parts, position) * self.fade).reshape(3, len(self.rows), 1, n_chi)

        modes = jnp.fft.rfft(parts, self.length)
        mixed = sum(modes[part] * self.bessel[part] for part in range(3))
        exact = jnp.roll(jnp.fft.irfft(mixed, self.length), self.n_low, axis=-1)[..., : self.n_k]
        nu = 1.5 * np.exp(self.step * np.array(self.offsets))[:, None]
        limber = parts[0] + (1 - 0.25 / nu**2) * parts[2]
        limber = jnp.pad(limber, ((0, 0), (0, 0), (self.n_low, self.n_k - self.n_low - n_chi)))

        steps = np.arange(self.offsets[-1] + self.n_k) - self.n_low
        spectrum = power.dimensionless(np.log(1.5) - log_farthest + self.step * steps)[0]
        spectrum = jnp.stack([spectrum[start : start + self.n_k] for start in self.offsets])
        excess = exact[self.first] * exact[self.second] - limber[self.first] * limber[self.second]
        return self.step * jnp.sum(excess * spectrum, axis=-1) @ self.to_nodes


def _multipole_offsets(nu_max: float, step: float) -> tuple[int, ...]:
    """Multipoles as whole steps of ln(nu / 1.5), closest where the correction has wiggles."""
    offsets = [0]
    while (nu := 1.5 * np.exp(step * offsets[-1])) < nu_max or len(offsets) < 4:
        offsets.append(offsets[-1] + (6 if 20 < nu < 250 else 12))
    return tuple(offsets)


def _bessel_responses(nu: np.ndarray, lags: np.ndarray, step: float) -> np.ndarray:
    """j_l(x), -j_l''(x) and l (l+1) j_l(x) / x^2 at x = nu exp(lags step), band-limited in ln x.

    They are scaled so that j_l becomes a unit spike at lag 0 in the Limber limit. The result is
    (3, multipoles, lags), from their Mellin transforms.
    """
    length = 16 * next_fast_len(len(lags))
    frequency = 2 * np.pi * np.fft.rfftfreq(length, step)
    ell = nu[:, None] - 0.5

    def mellin(s: np.ndarray) -> np.ndarray:
        log = loggamma((ell + s) / 2) - loggamma((3 + ell - s) / 2) + (s - 2) * np.log(2)
        return np.sqrt(np.pi) * np.exp(log)

    # A tilt keeps low multipoles clear of the pole of j_l / x^2; it is undone afterwards.
    tilt = np.clip(2.4 - ell, 0, None)
    s = tilt - 1j * frequency
    transforms = [mellin(s), -(s - 1) * (s - 2) * mellin(s - 2), ell * (ell + 1) * mellin(s - 2)]
    band_limit = erfc(14 * (frequency * step / np.pi - 0.85)) / 2
    scaled = np.array(transforms) * nu[:, None] ** (1.5 - s) * np.sqrt(2 / np.pi) * band_limit
    return np.fft.irfft(scaled, length)[..., lags] * np.exp(-tilt * step * lags)


def _fractional_index(ascending: Array, values: Array) -> Array:
    found = jnp.searchsorted(ascending, values, method="compare_all")
    below = jnp.clip(found - 1, 0, len(ascending) - 2)
    return below + (values - ascending[below]) / (ascending[below + 1] - ascending[below])
