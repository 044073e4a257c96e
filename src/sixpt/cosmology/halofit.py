"""Halofit: Takahashi et al. 2012 (arXiv:1208.2701), with the neutrino terms that CAMB uses."""

from math import factorial

import jax.numpy as jnp
import numpy as np
from jax import Array

from sixpt.cosmology.background import Redshifts
from sixpt.cosmology.constants import NEUTRINO_DENSITY_PER_EV
from sixpt.cosmology.linear import Cosmology, LinearPower
from sixpt.cosmology.nonlinear import NonlinearPower
from sixpt.cosmology.wavenumbers import variance_matrix
from sixpt.numerics.interpolation import spline_basis

_LOG_RADII, _STEP = np.linspace(-11.0, 1.0, 31, retstep=True)  # ln(R / sound horizon)
_SMALLEST_RADIUS = 0.01  # [Mpc/h]; with sigma < 1 here, the spectrum is linear
_LN10 = np.log(10)


class Halofit(NonlinearPower):
    """Nonlinear total-matter power."""

    gaussian: np.ndarray  # (wavenumber nodes, radii): gives sigma^2(R)
    taylor: np.ndarray  # (radii, 6 x intervals): the quintic spline's series in each interval

    def __init__(self) -> None:
        self.gaussian = variance_matrix(_LOG_RADII, lambda y: np.exp(-(y**2)))
        basis = spline_basis(np.arange(len(_LOG_RADII)))
        centres = np.arange(len(_LOG_RADII) - 1) + 0.5
        self.taylor = np.vstack([basis(centres, nu=n) / factorial(n) for n in range(6)]).T

    def __call__(self, cosmology: Cosmology, at: Redshifts, log_k: Array) -> Array:
        """Delta^2 = k^3 P / (2 pi^2). log_k: (redshifts, m) or (m,). Returns (redshifts, m)."""
        power = cosmology.linear_power(at)
        linear = power.dimensionless(log_k)
        log_radius, n, curvature = (x[:, None] for x in self._nonlinear_scale(power))
        params = cosmology.params
        neutrinos = params["mnu"] * NEUTRINO_DENSITY_PER_EV / (params["H0"] / 100) ** 2
        f_nu = neutrinos / params["Omega_m"]
        log_matter = -jnp.log1p((1 / params["Omega_m"] - 1) / (1 + at.z[:, None]) ** 3)

        log_a = _series(n, 1.5222, 2.8553, 2.3706, 0.9903, 0.2250) - 0.6038 * curvature
        log_b = _series(n, -0.5642, 0.5864, 0.5716) - 1.5474 * curvature
        log_c = _series(n, 0.3698, 2.0404, 0.8161) + 0.5869 * curvature
        log_nu = 5.2105 + 3.6902 * n
        gamma = 0.1971 - 0.0843 * n + 0.8460 * curvature
        alpha = jnp.abs(_series(n, 6.0835, 1.3373, -0.1959) - 5.5274 * curvature)
        beta = _series(n, 2.0379, -0.7354, 0.3157, 1.2490, 0.3980) - 0.1682 * curvature
        beta = beta + f_nu * (1.081 + 0.395 * n**2)
        f1, f2 = jnp.exp(-0.0307 * log_matter), jnp.exp(-0.0585 * log_matter)
        log_f3 = 0.0743 * log_matter

        log_y = log_k + log_radius
        y, k2 = jnp.exp(log_y), jnp.exp(2 * log_k)
        boosted = linear * (1 + f_nu * 47.48 * k2 / (1 + 1.5 * k2))
        two_halo = jnp.exp(beta * jnp.log(1 + boosted) - y / 4 - y**2 / 8) / (1 + alpha * boosted)
        turnover = (
            1
            + jnp.exp(_LN10 * log_b + f2 * log_y)
            + jnp.exp((3 - gamma) * (_LN10 * log_c + log_f3 + log_y))
        )
        one_halo = jnp.exp(_LN10 * log_a + (3 * f1 + 2) * log_y) * (1 + 0.977 * f_nu)
        one_halo = one_halo / (turnover * (y**2 + jnp.exp(_LN10 * log_nu)))
        collapsed = log_radius > np.log(_SMALLEST_RADIUS)
        return jnp.where(collapsed, linear * two_halo + one_halo, linear)

    def _nonlinear_scale(self, power: LinearPower) -> tuple[Array, Array, Array]:
        """ln R where sigma(R) = 1, and the spectrum's effective index and curvature there."""
        log_variance = jnp.log(power.flattened @ self.gaussian)
        intervals = np.arange(len(_LOG_RADII) - 1)
        interval = jnp.clip(jnp.sum(log_variance > 0, axis=1) - 1, 0, intervals[-1])
        every = (log_variance @ self.taylor).reshape(len(interval), 6, -1)
        series = list(jnp.sum(every * (interval[:, None, None] == intervals), axis=2).T)
        slope = [n * term for n, term in enumerate(series)][1:]
        bend = [n * term for n, term in enumerate(slope)][1:]
        t = jnp.clip(-series[0] / series[1], -0.6, 0.6)
        t = jnp.clip(t - _series(t, *series) / _series(t, *slope), -0.6, 0.6)  # one Newton step
        log_radius = _LOG_RADII[0] + _STEP * (interval + 0.5 + t) + jnp.log(power.horizon)
        return log_radius, -3 - _series(t, *slope) / _STEP, -_series(t, *bend) / _STEP**2


def _series(x: Array, *coefficients: float | Array) -> Array:
    total = jnp.zeros_like(x)
    for coefficient in reversed(coefficients):
        total = total * x + coefficient
    return total
