"""Intrinsic alignments: the linear term, and what TATT adds to it."""

from collections.abc import Sequence

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from sixpt.cosmology.linear import Cosmology
from sixpt.cosmology.table import Params
from sixpt.numerics.interpolation import spline_basis
from sixpt.survey.rows import Pair, Tracer
from sixpt.theory import one_loop
from sixpt.theory.kernels import Kernels
from sixpt.theory.limber import Limber
from sixpt.theory.lookup import take_rows
from sixpt.theory.resolution import Profile, rough_distance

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
    with each other. Only the latter has B modes. The loops evolve only by a factor, so they are
    read at fixed distances and multipoles, whose wavenumbers are all on the loops' own grid.
    """

    sources: tuple[Tracer, ...] = eqx.field(static=True)
    step: float = eqx.field(static=True)  # of `log_chi`
    loops: one_loop.OneLoop
    limber: Limber
    shear: np.ndarray  # (pairs of two sources, pairs): picks them
    log_chi: np.ndarray  # (distances,)
    positions: np.ndarray  # (terms x distances, multipoles): in the flattened table of the loops
    to_nodes: np.ndarray  # (multipoles, the model's multipole nodes)

    def __init__(
        self,
        tracers: Sequence[Tracer],
        profiles: Sequence[Profile],
        pairs: Sequence[Pair],
        nu: np.ndarray,
        precision: float,
    ) -> None:
        self.sources = tuple(tracer for tracer in tracers if tracer.kind == "source")
        self.loops = one_loop.OneLoop()
        rows = [(tracers.index(a), tracers.index(b)) for a, b in pairs]
        self.limber = Limber([tracer.kind == "lens" for tracer in tracers], rows, nu)
        self.shear = np.eye(len(pairs))[[set(pair) <= set(self.sources) for pair in pairs]]

        stride, sources = max(int(4 / precision), 1), profiles[: len(self.sources)]
        self.step = stride * one_loop.STEP
        near = rough_distance(min(profile.z_mean for profile in sources)) / 30
        far = 1.5 * rough_distance(max(profile.z_max for profile in sources))
        distances = np.arange(int(np.log(near) / self.step) - 1, int(np.log(far) / self.step) + 2)
        self.log_chi = self.step * distances
        log_k = one_loop.LOG_K_OUT
        offsets = np.unique(np.round((np.log(nu) - log_k[0]) / one_loop.STEP)).astype(int)
        self.to_nodes = spline_basis(log_k[0] + one_loop.STEP * offsets)(np.log(nu)).T
        index = np.clip(offsets - stride * distances[:, None], 0, len(log_k) - 1)
        terms = range(len(one_loop.TERMS))
        self.positions = np.vstack([index + term * len(log_k) for term in terms]).astype(np.int32)

    def __call__(self, spectra: Array, cosmology: Cosmology, kernels: Kernels) -> Array:
        """`spectra` with these terms added, and the B modes of pairs of sources appended."""
        params, n_nodes = cosmology.params, len(self.log_chi)
        table = self.loops(cosmology.linear_power_today().dimensionless(one_loop.LOG_K)[0])
        power = take_rows(table.ravel(), self.positions)
        with_linear, e_modes, b_modes = jnp.split(power, [2 * n_nodes, 5 * n_nodes])

        held = jnp.clip(jnp.log(kernels.chi), self.log_chi[1], self.log_chi[-2])
        weights = self._weights(held)
        measure = kernels.chi * kernels.d_chi * kernels.growth**4 * jnp.exp(-2 * held)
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
        e_modes = mixed @ with_linear + self.shear.T @ (squared @ e_modes)
        factor = self.limber.factor
        b_modes = squared @ b_modes @ self.to_nodes * (self.shear @ factor)
        return jnp.concatenate([spectra + e_modes @ self.to_nodes * factor, b_modes])

    def _weights(self, log_chi: Array) -> Array:
        """(cells, distances): interpolate the smoother chi^2 Delta^2 through four points."""
        gap = jnp.minimum(jnp.abs(log_chi[:, None] - self.log_chi) / self.step, 2)
        cubic = (gap - 1) * (gap - 2) * jnp.where(gap < 1, (gap + 1) / 2, (3 - gap) / 6)
        return cubic * jnp.exp(2 * self.log_chi)
