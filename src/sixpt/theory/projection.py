"""The one projection: radial kernels and matter power to the angular spectra of any pairs."""

from collections.abc import Callable, Collection, Sequence

import equinox as eqx
import numpy as np
from jax import Array

from sixpt.theory.beyond_limber import BeyondLimber, RowPair
from sixpt.theory.kernels import Kernels
from sixpt.theory.limber import Limber, Term, limber_parts, limber_rows
from sixpt.theory.resolution import Profile


class Projection(eqx.Module):
    """C = Limber[nonlinear power], plus Exact[linear] - Limber[linear] for `non_limber` pairs.

    Pairs are rows of the kernels, whose shapes `profiles` describe. Spectra are those of the
    convergence, at the multipoles nu = l + 1/2.
    """

    limber: Limber
    beyond_limber: BeyondLimber | None
    exact_rows: np.ndarray | None  # None if every pair is exact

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
        has_density = [profile.has_density for profile in profiles]
        terms = [
            Term(index, first, second)
            for index, pair in enumerate(pairs)
            for first in limber_parts(pair[0], has_density, nu, pair in non_limber)
            for second in limber_parts(pair[1], has_density, nu, pair in non_limber)
        ]
        self.limber = Limber(terms, len(pairs), nu)
        exact = [index for index, pair in enumerate(pairs) if pair in non_limber]
        self.exact_rows = None if len(exact) == len(pairs) else np.array(exact, dtype=np.int32)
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
        weights = power_weights * (kernels.chi * kernels.d_chi)[:, None]
        spectra = self.limber(limber_rows(kernels), weights, power)
        if self.beyond_limber is None:
            return spectra
        correction = self.beyond_limber(kernels, linear_power)
        if self.exact_rows is None:
            return spectra + correction
        return spectra.at[self.exact_rows].add(
            correction, unique_indices=True, mode="promise_in_bounds", wrap_negative_indices=False
        )
