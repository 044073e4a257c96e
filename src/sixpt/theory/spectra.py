"""Angular spectra: one projection for all tracer pairs."""

from collections.abc import Callable, Collection, Sequence

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from sixpt.cosmology.halofit import Halofit
from sixpt.cosmology.linear import Cosmology
from sixpt.cosmology.nonlinear import NonlinearPower
from sixpt.survey.rows import Pair
from sixpt.survey.survey import Survey
from sixpt.theory.beyond_limber import BeyondLimber
from sixpt.theory.limber import Limber
from sixpt.theory.multipoles import Multipoles
from sixpt.theory.tracers import Tracers

# Multiplies the nonlinear power. Takes z (n,) and ln k [h/Mpc] (n, m); returns (n, m).
PowerRatio = Callable[[Array, Array], Array]


class Spectra(eqx.Module):
    """Convergence spectra of `pairs` at the multipole nodes; `exact_pairs` go beyond Limber."""

    pairs: tuple[Pair, ...] = eqx.field(static=True)
    log_nu: np.ndarray
    tracers: Tracers
    nonlinear: NonlinearPower
    limber: Limber
    beyond_limber: BeyondLimber | None
    exact_rows: np.ndarray

    def __init__(
        self,
        survey: Survey,
        pairs: Sequence[Pair],
        multipoles: Multipoles,
        precision: float,
        exact_pairs: Sequence[Pair] = (),
        nonlinear: NonlinearPower | None = None,
        redshift_space: Collection[Pair] = (),
    ) -> None:
        self.pairs = tuple(pairs)
        self.log_nu = np.log(multipoles.nu)
        self.tracers = Tracers(survey, precision)
        self.nonlinear = nonlinear or Halofit()
        self.limber = Limber(self.tracers.tracers, pairs, multipoles.nu)
        self.exact_rows = np.array([pairs.index(pair) for pair in exact_pairs], dtype=np.int32)
        self.beyond_limber = None
        if exact_pairs:
            z = self.tracers.grid.cells.z
            z_max = max(
                survey.redshifts(t).support[1] if t.bin else z[-1]
                for pair in exact_pairs
                for t in pair
            )
            farthest = min(int(np.searchsorted(z, 1.3 * z_max + 0.2)), len(z) - 1)
            self.beyond_limber = BeyondLimber(
                self.tracers.tracers,
                exact_pairs,
                redshift_space,
                farthest,
                multipoles.nu,
                self.tracers.refinement,
            )

    def __call__(self, cosmology: Cosmology, power_ratio: PowerRatio | None = None) -> Array:
        """(pairs, multipole nodes)."""
        grid, kernels = self.tracers.grid, self.tracers(cosmology)
        log_k = self.log_nu - jnp.log(cosmology.distance(grid.power_nodes))[:, None]
        power = self.nonlinear(cosmology, grid.power_nodes, log_k)
        if power_ratio is not None:
            power = power * power_ratio(jnp.asarray(grid.power_nodes.z), log_k)
        spectra = self.limber(kernels, grid.power_weights, power)
        if self.beyond_limber is None:
            return spectra
        correction = self.beyond_limber(kernels, cosmology.linear_power_today())
        return spectra.at[self.exact_rows].add(correction, unique_indices=True)


def survey_multipoles(survey: Survey, ell_max: int, precision: float) -> Multipoles:
    lenses = [survey.redshifts(t).mean for t in survey.rows.tracers if t.kind == "lens"]
    return Multipoles(ell_max, lenses, precision)
