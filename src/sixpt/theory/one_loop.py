"""The one-loop spectra of tidal alignment and torquing (Blazek et al. 2019, arXiv:1708.09247).

The shape field has two quadratic operators: delta s ("density") and s s ("torque"), with s the
tidal tensor. A loop over two spectra, int d^3q K P(q) P(|k - q|), has a kernel K that is a
polynomial in the two directions. It is therefore a sum of products of correlation functions
xi_J(r), and all the transforms between k and r are FFTs in their logarithms. The coefficients of
that sum come from the kernels below, by quadrature on the sphere.
"""

from functools import cache

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.integrate import lebedev_rule
from scipy.special import erfc, eval_legendre

from sixpt.theory.bessel import band_limit, mellin

TERMS = (
    "matter_density",  # A_0|0E + C_0|0E
    "matter_torque",  # A_0|E2 + B_0|E2
    "density_density_e",  # A_0E|0E
    "density_torque_e",  # D_0E|E2
    "torque_torque_e",  # A_E2|E2
    "density_density_b",  # A_0B|0B
    "density_torque_b",  # D_0B|B2
    "torque_torque_b",  # A_B2|B2
)

STEP = 0.045
LOG_K = np.log(1e-5) + STEP * np.arange(512)  # [h/Mpc]; distances are their reciprocals
_TRUSTED = slice(102, 411)  # from 0.001 to 1000 h/Mpc
LOG_K_OUT = LOG_K[_TRUSTED]

# xi(r) = int Delta^2(q) (q r)^n j_J(q r) d ln q, as (J, n), and the products that the loops need.
_CORRELATIONS = ((0, 0), (2, 0), (4, 0), (1, 1), (3, 1), (1, -1), (3, -1))
_PRODUCTS = ((0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2), (3, 5), (3, 6), (4, 5), (4, 6))
_ORDERS = (0, 2, 4)  # of the Legendre polynomials in the angle between k and r


class OneLoop(eqx.Module):
    """Maps the linear Delta^2 at `LOG_K` to the Delta^2 of each of `TERMS` at `LOG_K_OUT`."""

    inward: np.ndarray  # (correlations + 2, frequencies): to r xi(r), and to the two propagators
    coefficients: np.ndarray  # (orders x terms, products)
    outward: np.ndarray  # (orders, 1, frequencies)

    def __init__(self) -> None:
        frequency = 2 * np.pi * np.fft.rfftfreq(len(LOG_K), STEP)
        band, s = band_limit(frequency, STEP), 1 + 1j * frequency
        bessel = [mellin(order, s + power) for order, power in _CORRELATIONS]
        self.inward = np.array([*bessel, *_propagators(frequency)]) * band
        self.coefficients = _loop_coefficients().reshape(-1, len(_PRODUCTS))
        self.outward = np.array([[2 / np.pi * mellin(n, s.conj()) * band] for n in _ORDERS])

    def __call__(self, linear: Array) -> Array:
        """(terms, wavenumbers). Tilts by powers of k make every transformed function periodic."""
        k = np.exp(LOG_K)
        window = erfc((LOG_K - 10) / 0.5) * erfc((-9.5 - LOG_K) / 0.5) / 4
        inner = jnp.fft.irfft(jnp.fft.rfft(linear * (window / k)) * self.inward)
        inner, propagators = jnp.split(inner, [len(_CORRELATIONS)])
        first, second = np.eye(len(inner))[np.transpose(_PRODUCTS)]
        products = (first @ inner) * (second @ inner) * window
        modes = jnp.fft.rfft(products)  # real matrix products are much quicker than complex ones
        modes = jax.lax.complex(self.coefficients @ modes.real, self.coefficients @ modes.imag)
        modes = modes.reshape(len(_ORDERS), len(TERMS), -1)
        loops = jnp.fft.irfft(sum(jnp.unstack(modes * self.outward)))
        propagated = jnp.pad(propagators * linear * k, ((0, len(TERMS) - 2), (0, 0)))
        return (loops * k**2 + propagated)[:, _TRUSTED]


def _operators(u: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The symmetrised kernels of delta s and s s for waves along u and v, each as (E, B).

    Directions are (3, ...). The total wavevector lies along axis 0, and the line of sight along 2.
    """

    def shape(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.array([a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]])

    both = shape(u, u) + shape(v, v)
    return both / 2, np.sum(u * v, axis=0) * shape(u, v) - both / 3


@cache
def _loop_coefficients() -> np.ndarray:
    """(orders, terms, products): the weight of xi_a xi_b in each Hankel transform."""
    q, q_weights = lebedev_rule(9)
    r, r_weights = lebedev_rule(13)
    density, torque = _operators(q[:, :, None], q[:, None, :])
    mu = q.T @ q
    # F2 = 5/7 + 2/7 mu^2 + mu/2 (q1/q2 + q2/q1); its two odd terms integrate to the same.
    squares = [x for d, t in zip(density, torque, strict=True) for x in (d * d, d * t, t * t)]
    even = [(5 + 2 * mu**2) / 7 * kernel[0] for kernel in (density, torque)] + squares
    odd = [mu * kernel[0] for kernel in (density, torque)] + [0 * mu] * len(squares)

    def harmonic(order: int) -> np.ndarray:
        return (2 * order + 1) / (4 * np.pi) * eval_legendre(order, r.T @ q) * q_weights

    coefficients = np.zeros((len(_ORDERS), len(TERMS), len(_PRODUCTS)))
    for column, (a, b) in enumerate(_PRODUCTS):
        (first, power), (second, _) = _CORRELATIONS[a], _CORRELATIONS[b]
        kernels = np.array(odd if power else even) * (4 if a != b and not power else 2)
        along_r = np.sum(harmonic(first) @ kernels * harmonic(second), axis=-1)
        for row, order in enumerate(_ORDERS):
            legendre = (2 * order + 1) / (4 * np.pi) * eval_legendre(order, r[0]) * r_weights
            coefficients[row, :, column] = (
                (-1) ** ((first + second + order) // 2) * along_r @ legendre
            )
    return coefficients


def _propagators(frequency: np.ndarray) -> np.ndarray:
    """Mellin transforms of the kernels of C_0|0E and B_0|E2, which are P(k) int K(q/k) Delta^2.

    Their limits at large q only rescale the linear alignment, and are removed.
    """
    log_ratio, step = np.linspace(-14, 10, 2001, retstep=True)
    ratio = np.exp(log_ratio)[:, None]
    angle, weights = np.polynomial.legendre.leggauss(48)
    angle = np.pi / 2 * (angle + 1)
    mu, weights = np.cos(angle), weights * np.sin(angle) * np.pi / 4
    # The kernels are quadratic across k, so a single azimuth gives their mean.
    across = np.sin(angle) / np.sqrt(2)
    u = np.array([mu, across, across])[:, None]
    v = np.array([1.0, 0, 0])[:, None, None] - ratio * u
    f2 = (5 + 2 * mu**2) / 7 - mu / 2 * (ratio + 1 / ratio)
    kernels = 4 * (np.array(_operators(u, v / np.linalg.norm(v, axis=0)))[:, 0] * f2) @ weights
    kernels -= kernels[:, -1:]
    return step * (kernels * ratio.T) @ np.exp(1j * log_ratio[:, None] * frequency)
