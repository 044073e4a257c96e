"""Limber integrals."""

from collections.abc import Sequence

import equinox as eqx
import numpy as np
from jax import Array

RowPair = tuple[int, int]


class Limber(eqx.Module):
    """C = integral of K_a K_b P(nu / chi, z) dchi / chi^2, for pairs of rows of the kernels.

    K is density plus lensing, and a tracer with no density takes a factor f = l (l+1) / nu^2.
    Magnification goes without its f, which is 1 but for scales where Limber's approximation is
    poor, and where an exact pair has this term subtracted again.
    """

    first: np.ndarray  # (pairs, tracers): picks a row. Unlike indexing, it is quick in reverse too
    second: np.ndarray
    factor: np.ndarray  # (pairs, multipoles)

    def __init__(
        self, has_density: Sequence[bool], pairs: Sequence[RowPair], nu: np.ndarray
    ) -> None:
        self.first, self.second = np.eye(len(has_density))[np.transpose(pairs)]
        lensed = (self.first + self.second) @ np.logical_not(has_density)
        self.factor = 2 * np.pi**2 / nu**3 * (1 - 0.25 / nu**2) ** lensed[:, None]

    def products(self, first: Array, second: Array) -> Array:
        """(pairs, cells), from two sets of kernels as (tracers, cells)."""
        return (self.first @ first) * (self.second @ second)

    def __call__(self, kernels: Array, measure: Array, weights: np.ndarray, power: Array) -> Array:
        """(pairs, multipoles). `measure` is chi dchi, and `weights` @ `power` is Delta^2."""
        return (self.products(kernels * measure, kernels) @ weights) @ power * self.factor
