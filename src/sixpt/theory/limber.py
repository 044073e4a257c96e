"""Angular spectra of any tracer pairs in the Limber approximation."""

from collections.abc import Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from sixpt.survey.rows import Pair, Tracer
from sixpt.theory.tracers import Kernels


class Limber(eqx.Module):
    """C = integral of (G + f M)_a (G + f M)_b P(nu / chi, z) dchi / chi^2.

    G is the density kernel, M the lensing kernel and f = l (l+1) / nu^2. Each product of two
    kernels that is not identically zero is one term, and is integrated once for all multipoles.
    """

    n_pairs: int = eqx.field(static=True)
    first: np.ndarray  # (terms,): rows of the density kernels stacked on the lensing kernels
    second: np.ndarray
    pair: np.ndarray  # (terms,): the pair to which each term adds
    factor: np.ndarray  # (terms, multipoles)

    def __init__(self, tracers: Sequence[Tracer], pairs: Sequence[Pair], nu: np.ndarray) -> None:
        def parts(tracer: Tracer) -> list[tuple[int, int]]:
            row = tracers.index(tracer)
            return [(row + len(tracers), 1)] + [(row, 0)] * (tracer.kind == "lens")

        terms = [
            (row_a, row_b, index, power_a + power_b)
            for index, (a, b) in enumerate(pairs)
            for row_a, power_a in parts(a)
            for row_b, power_b in parts(b)
        ]
        self.n_pairs = len(pairs)
        self.first, self.second, self.pair, powers = np.array(terms, dtype=np.int32).T.copy()
        self.factor = 2 * np.pi**2 / nu**3 * (1 - 0.25 / nu**2) ** powers[:, None]

    def __call__(self, kernels: Kernels, power_weights: np.ndarray, power: Array) -> Array:
        """(pairs, multipoles) spectra. power: Delta^2(nu / chi) as (power nodes, multipoles)."""
        stacked = jnp.concatenate([kernels.density, kernels.lensing])
        products = stacked[self.first] * stacked[self.second] * (kernels.chi * kernels.d_chi)
        terms = (products @ power_weights) @ power * self.factor
        return jax.ops.segment_sum(terms, self.pair, self.n_pairs, indices_are_sorted=True)
