"""The one projection: radial kernels and matter power to the angular spectra of any pairs."""

from collections.abc import Callable, Collection, Sequence

import equinox as eqx
import numpy as np
from jax import Array

from sixpt.theory.beyond_limber import BeyondLimber
from sixpt.theory.kernels import Kernels
from sixpt.theory.limber import Limber, RowPair
from sixpt.theory.resolution import Profile


class Projection(eqx.Module):
    """C = Limber[nonlinear power], plus Exact[linear] - Limber[linear] for `non_limber` pairs.

    Pairs are rows of the kernels, whose shapes `profiles` describe. Spectra are those of the
    convergence, at the multipoles nu = l + 1/2.
    """

    limber: Limber
    beyond_limber: BeyondLimber | None
    placement: np.ndarray | None  # (pairs, exact pairs); None if every pair is exact

    def __init__(
        self,
        profiles: Sequence[Profile],
        pairs: Sequence[RowPair],
        z_cells: np.ndarray,
        nu: np.ndarray,
        precision: float,
        non_limber: Collection[RowPair] = (),
        redshift_space: Collection[RowPair] = (),
    ) -> None:
        self.limber = Limber([profile.has_density for profile in profiles], pairs, nu)
        exact = [index for index, pair in enumerate(pairs) if pair in non_limber]
        self.placement = None if len(exact) == len(pairs) else np.eye(len(pairs))[:, exact]
        self.beyond_limber = None
        if exact:
            self.beyond_limber = BeyondLimber(
                profiles, [pairs[i] for i in exact], redshift_space, z_cells, nu, precision
            )

    def __call__(
        self,
        kernels: Kernels,
        power_weights: np.ndarray,
        power: Array,
        linear_power: Callable[[Array], Array],
    ) -> Array:
        """(pairs, multipoles).

        `power` is Delta^2(nu / chi) as (power nodes, multipoles), which `power_weights` carry to
        the cells. `linear_power` gives Delta^2 at z = 0 from ln k.
        """
        measure = kernels.chi * kernels.d_chi
        spectra = self.limber(kernels.density + kernels.lensing, measure, power_weights, power)
        if self.beyond_limber is None:
            return spectra
        correction = self.beyond_limber(kernels, linear_power)
        return spectra + (correction if self.placement is None else self.placement @ correction)
