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
from sixpt.theory.limber import Limber, Term, limber_parts, limber_rows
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
    with_linear: Limber
    with_quadratic: Limber | None  # E modes, then B modes, along its multipole axis
    shear_rows: np.ndarray  # the pairs of two sources

    def __init__(self, tracers: Sequence[Tracer], pairs: Sequence[Pair], nu: np.ndarray) -> None:
        self.sources = tuple(tracer for tracer in tracers if tracer.kind == "source")
        self.loops = one_loop.OneLoop()
        has_density, f = [tracer.kind == "lens" for tracer in tracers], 1 - 0.25 / nu**2
        terms = [
            Term(index, part, (2 * len(tracers) + self.sources.index(source), f))
            for index, pair in enumerate(pairs)
            for other, source in (pair, pair[::-1])
            if source in self.sources
            for part in limber_parts(tracers.index(other), has_density, nu, exact=False)
        ]
        self.with_linear = Limber(terms, len(pairs), nu)
        shear = [index for index, pair in enumerate(pairs) if set(pair) <= set(self.sources)]
        self.shear_rows = np.array(shear, dtype=np.int32)
        terms = [
            Term(index, *((self.sources.index(source), np.tile(f, 2)) for source in pairs[row]))
            for index, row in enumerate(shear)
        ]
        self.with_quadratic = Limber(terms, len(shear), np.tile(nu, 2)) if shear else None

    def __call__(
        self, spectra: Array, cosmology: Cosmology, kernels: Kernels, grid: RadialGrid, log_k: Array
    ) -> Array:
        """`spectra` with these terms added, and the B modes of pairs of sources appended.

        `log_k` is Limber's wavenumber as (power nodes, multipoles).
        """
        params, (n_nodes, n_nu) = cosmology.params, log_k.shape
        table = self.loops(cosmology.linear_power_today().dimensionless(one_loop.LOG_K)[0])
        position = (log_k.ravel() - one_loop.LOG_K_OUT[0]) / one_loop.STEP
        power = lagrange_lookup(table.T, position, 4).reshape(n_nodes, n_nu, -1)

        # The grid interpolates a power that grows as a^2, and these do not grow at all.
        weights = grid.power_weights / (1 + grid.power_nodes.z) ** 2
        common = kernels.chi * kernels.d_chi * kernels.growth**4 * (1 + kernels.z) ** 2
        density = params["b_TA"] * linear_alignment(params, kernels.z, kernels.growth)
        torque = torque_alignment(params, kernels.z, kernels.growth)

        def weighted(*amplitudes: Array) -> Array:
            return jnp.hstack([weights * (common * each)[:, None] for each in amplitudes])

        calibration = 1 + jnp.array([[params[f"m_{source.bin}"]] for source in self.sources])
        shapes = calibration * kernels.galaxies[: len(self.sources)]
        spectra += self.with_linear(
            jnp.concatenate([limber_rows(kernels), shapes]),
            weighted(density, torque),
            power[..., :2].transpose(2, 0, 1).reshape(-1, n_nu),
        )
        if self.with_quadratic is None:
            return spectra
        squared = power[..., 2:].reshape(n_nodes, n_nu, 3, 2).transpose(2, 0, 3, 1)
        modes = self.with_quadratic(
            shapes,
            weighted(density**2, 2 * density * torque, torque**2),
            squared.reshape(-1, 2 * n_nu),
        )
        return jnp.concatenate([spectra.at[self.shear_rows].add(modes[:, :n_nu]), modes[:, n_nu:]])
