"""Halofit: Takahashi et al. 2012 (arXiv:1208.2701), with the neutrino terms that CAMB uses."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from sixpt.cosmology.background import Redshifts
from sixpt.cosmology.constants import NEUTRINO_DENSITY_PER_EV
from sixpt.cosmology.dark_energy import (
    dark_energy_density,
    equation_of_state,
    is_cosmological_constant,
)
from sixpt.cosmology.linear import Cosmology, LinearPower
from sixpt.cosmology.nonlinear import NonlinearPower
from sixpt.cosmology.wavenumbers import variance_matrix

_LOG_RADII, _STEP = np.linspace(-11.0, 1.6, 64, retstep=True)  # ln(R / sound horizon)
_STENCIL = 6  # ln sigma^2 is a polynomial through this many radii around sigma = 1
_OFFSETS = np.arange(_STENCIL) - (_STENCIL - 1) / 2
_TO_SERIES = np.linalg.inv(np.vander(_OFFSETS, increasing=True))
# (powers of t, radii, 3): gives that polynomial at t, and its first two derivatives.
_DERIVATIVES = np.dstack(
    [np.pad(np.polynomial.polynomial.polyder(_TO_SERIES, n), ((0, n), (0, 0))) for n in range(3)]
)
_SMALLEST_RADIUS = 0.01  # [Mpc/h]; with sigma < 1 here, the spectrum is linear
_LN10 = np.log(10)
# The coefficients of 1, n, n^2, n^3, n^4 and the curvature in the fits of Eqs. A6 to A13.
_FITS = np.array(
    [
        [1.5222, 2.8553, 2.3706, 0.9903, 0.2250, -0.6038],  # log10 a
        [-0.5642, 0.5864, 0.5716, 0, 0, -1.5474],  # log10 b
        [0.3698, 2.0404, 0.8161, 0, 0, 0.5869],  # log10 c
        [5.2105, 3.6902, 0, 0, 0, 0],  # log10 nu
        [0.1971, -0.0843, 0, 0, 0, 0.8460],  # gamma
        [6.0835, 1.3373, -0.1959, 0, 0, -5.5274],  # alpha, but for its sign
        [2.0379, -0.7354, 0.3157, 1.2490, 0.3980, -0.1682],  # beta
        [1.081, 0, 0.395, 0, 0, 0],  # d beta / d f_nu
    ]
)


class Halofit(NonlinearPower):
    """Nonlinear total-matter power."""

    gaussian: np.ndarray  # (wavenumber nodes, radii): gives sigma^2(R)

    def __init__(self) -> None:
        self.gaussian = _gaussian_variance()

    def __call__(self, cosmology: Cosmology, at: Redshifts, log_k: Array) -> Array:
        """Delta^2 = k^3 P / (2 pi^2). log_k: (redshifts, m) or (m,). Returns (redshifts, m)."""
        power = cosmology.linear_power(at)
        linear = power.dimensionless(log_k)
        log_radius, n, curvature = (x[:, None] for x in self._nonlinear_scale(power))
        params = cosmology.params
        neutrinos = params["mnu"] * NEUTRINO_DENSITY_PER_EV / (params["H0"] / 100) ** 2
        f_nu = neutrinos / params["Omega_m"]
        z = at.z[:, None]
        dark = (1 / params["Omega_m"] - 1) * dark_energy_density(params, z) / (1 + z) ** 3
        log_matter = -jnp.log1p(dark)

        fits = _FITS @ jnp.stack([jnp.ones_like(n), n, n**2, n**3, n**4, curvature])[..., 0]
        log_a, log_b, log_c, log_nu, gamma, alpha, beta, with_neutrinos = jnp.unstack(
            fits[..., None]
        )
        alpha, beta = jnp.abs(alpha), beta + f_nu * with_neutrinos
        if not is_cosmological_constant(params):
            w0, wa = equation_of_state(params)
            evolving = dark / (1 + dark) * (1 + w0 + wa * z / (1 + z))
            log_a, log_b = log_a + 0.1749 * evolving, log_b + 0.2279 * evolving
        f1, f2 = jnp.exp(-0.0307 * log_matter), jnp.exp(-0.0585 * log_matter)
        log_f3 = 0.0743 * log_matter

        log_y = log_k + log_radius
        y, k2 = jnp.exp(log_y), jnp.exp(2 * log_k)
        boosted = linear * (1 + f_nu * 47.48 * k2 / (1 + 1.5 * k2))
        two_halo = jnp.exp(beta * jnp.log(1 + boosted) - y / 4 - y**2 / 8) / (1 + alpha * boosted)
        # Stacked, the three power laws of the one-halo term share their compiled kernels.
        slopes = jnp.stack([3 * f1 + 2, f2, 3 - gamma])
        log_c = (3 - gamma) * (log_c + log_f3 / _LN10)
        laws = jnp.exp(_LN10 * jnp.stack([log_a, log_b, log_c]) + slopes * log_y)
        rise, first, second = jnp.unstack(laws)
        damping = (1 + first + second) * (y**2 + jnp.exp(_LN10 * log_nu))
        one_halo = rise * (1 + 0.977 * f_nu) / damping
        collapsed = log_radius > np.log(_SMALLEST_RADIUS)
        return jnp.where(collapsed, linear * two_halo + one_halo, linear)

    def _nonlinear_scale(self, power: LinearPower) -> tuple[Array, Array, Array]:
        """ln R where sigma(R) = 1, and the spectrum's effective index and curvature there."""
        variance = power.flattened @ self.gaussian
        first = jnp.clip(
            jnp.sum(variance > 1, axis=1) - _STENCIL // 2, 0, len(_LOG_RADII) - _STENCIL
        )
        around = jnp.take_along_axis(
            variance, first[:, None] + np.arange(_STENCIL), axis=1, mode="promise_in_bounds"
        )
        logs = jnp.log(around)
        value, slope, _ = jnp.unstack(logs @ _DERIVATIVES[0], axis=1)
        t = jnp.clip(-value / slope, -0.6, 0.6)
        value, slope, _ = _derivatives(logs, t)
        t = jnp.clip(t - value / slope, -0.6, 0.6)  # one Newton step
        _, slope, bend = _derivatives(logs, t)
        log_radius = _LOG_RADII[0] + _STEP * (first - _OFFSETS[0] + t) + jnp.log(power.horizon)
        return log_radius, -3 - slope / _STEP, -bend / _STEP**2


@cache
def _gaussian_variance() -> np.ndarray:
    return variance_matrix(_LOG_RADII, lambda y: np.exp(-(y**2)))


def _derivatives(logs: Array, t: Array) -> tuple[Array, ...]:
    powers = jax.lax.pow(*jnp.broadcast_arrays(t[:, None], np.arange(_STENCIL)))
    products = (powers[:, :, None] * logs[:, None]).reshape(len(t), -1)
    return jnp.unstack(products @ _DERIVATIVES.reshape(-1, 3), axis=1)
