"""Intrinsic alignments: the linear term, and what TATT adds to it."""

from collections.abc import Sequence

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from sixpt.cosmology.linear import Cosmology
from sixpt.cosmology.table import Params
from sixpt.survey.rows import Pair, Tracer
from sixpt.theory import one_loop
from sixpt.theory.kernels import Kernels
from sixpt.theory.limber import Limber
from sixpt.theory.lookup import lagrange_lookup
from sixpt.theory.radial import RadialGrid

NLA_PARAMETERS = {"A_IA": 0.0, "eta_IA": 0.0}
TATT_PARAMETERS = NLA_PARAMETERS | {"A2_IA": 0.0, "eta2_IA": 0.0, "b_TA": 1.0}
PIVOT_REDSHIFT = 0.62
_NORMALISATION = 0.01389  # C1 rho_crit


def linear_alignment(params: Params, z: np.ndarray, growth: Array) -> Array:
    """c1 = -A_IA ((1+z) / 1.62)^eta C1 rho_crit Omega_m / D (Bridle & King 2007)."""
    return -params["A_IA"] * _evolution(params, "eta_IA", z) / growth


def torque_alignment(params: Params, z: np.ndarray, growth: Array) -> Array:
    """c2 = 5 A2_IA ((1+z) / 1.62)^eta2 C1 rho_crit Omega_m / D^2 (Blazek et al. 2019)."""
    return 5 * params["A2_IA"] * _evolution(params, "eta2_IA", z) / growth**2


def _evolution(params: Params, index: str, z: np.ndarray) -> Array:
    power_law = jnp.exp(params[index] * jnp.log((1 + z) / (1 + PIVOT_REDSHIFT)))
    return power_law * (_NORMALISATION * params["Omega_m"])


class Tatt(eqx.Module):
    """The one-loop terms of shapes c1 s + b_TA c1 delta s + c2 s s, in the Limber approximation.

    The quadratic shapes correlate with every linear kernel, the linear alignment's included, and
    with each other. Only the latter has B modes.
    """

    sources: tuple[Tracer, ...] = eqx.field(static=True)
    loops: one_loop.OneLoop
    limber: Limber
    shear: np.ndarray  # (pairs of two sources, pairs): picks them

    def __init__(self, tracers: Sequence[Tracer], pairs: Sequence[Pair], nu: np.ndarray) -> None:
        self.sources = tuple(tracer for tracer in tracers if tracer.kind == "source")
        self.loops = one_loop.OneLoop()
        rows = [(tracers.index(a), tracers.index(b)) for a, b in pairs]
        self.limber = Limber([tracer.kind == "lens" for tracer in tracers], rows, nu)
        self.shear = np.eye(len(pairs))[[set(pair) <= set(self.sources) for pair in pairs]]

    def __call__(
        self, spectra: Array, cosmology: Cosmology, kernels: Kernels, grid: RadialGrid, log_k: Array
    ) -> Array:
        """`spectra` with these terms added, and the B modes of pairs of sources appended.

        `log_k` is Limber's wavenumber as (power nodes, multipoles).
        """
        params, (n_nodes, n_nu) = cosmology.params, log_k.shape
        table = self.loops(cosmology.linear_power_today().dimensionless(one_loop.LOG_K)[0])
        position = (log_k.ravel() - one_loop.LOG_K_OUT[0]) / one_loop.STEP
        power = lagrange_lookup(table.T, position, 4).T.reshape(-1, n_nu)
        with_linear, e_modes, b_modes = jnp.split(power, [2 * n_nodes, 5 * n_nodes])

        # The grid interpolates a power that grows as a^2, and these do not grow at all.
        weights = grid.power_weights / (1 + grid.power_nodes.z) ** 2
        measure = kernels.chi * kernels.d_chi * kernels.growth**4 * (1 + kernels.z) ** 2
        density = params["b_TA"] * linear_alignment(params, kernels.z, kernels.growth)
        torque = torque_alignment(params, kernels.z, kernels.growth)

        def at_nodes(products: Array, *amplitudes: Array) -> Array:
            scaled = products[:, None] * (measure * jnp.stack(amplitudes))
            return (scaled.reshape(-1, len(measure)) @ weights).reshape(
                -1, len(amplitudes) * n_nodes
            )

        calibration = [[1 + params[f"m_{source.bin}"]] for source in self.sources]
        others = [[0.0]] * (len(kernels.tracers) - len(self.sources))
        shapes = jnp.array(calibration + others) * kernels.galaxies
        linear, products = kernels.density + kernels.lensing, self.limber.products
        mixed = at_nodes(products(linear, shapes) + products(shapes, linear), density, torque)
        squared = self.shear @ products(shapes, shapes)
        squared = at_nodes(squared, density**2, 2 * density * torque, torque**2)
        spectra += (mixed @ with_linear + self.shear.T @ (squared @ e_modes)) * self.limber.factor
        return jnp.concatenate([spectra, squared @ b_modes * (self.shear @ self.limber.factor)])
