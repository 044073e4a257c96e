"""Sums of Limber integrals."""

from collections.abc import Sequence
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from sixpt.theory.kernels import Kernels

Part = tuple[int, np.ndarray]  # a row of kernels, and its factor at each multipole


class Term(NamedTuple):
    """The product of two parts, which adds to one spectrum."""

    spectrum: int
    first: Part
    second: Part


class Limber(eqx.Module):
    """C = integral of K_a K_b P(nu / chi, z) dchi / chi^2, summed over each spectrum's terms."""

    count: int = eqx.field(static=True)
    spectrum: np.ndarray | None  # (terms,); None if each spectrum has one term
    rows: np.ndarray  # (2, terms)
    factor: np.ndarray  # (terms, multipoles)

    def __init__(self, terms: Sequence[Term], count: int, nu: np.ndarray) -> None:
        self.count = count
        spectrum = np.array([term.spectrum for term in terms], dtype=np.int32)
        self.spectrum = None if np.array_equal(spectrum, np.arange(count)) else spectrum
        self.rows = np.array([[term.first[0], term.second[0]] for term in terms], np.int32).T
        self.factor = 2 * np.pi**2 / nu**3 * [term.first[1] * term.second[1] for term in terms]

    def __call__(self, kernels: Array, weights: Array, power: Array) -> Array:
        """(spectra, multipoles), from `kernels` as (rows, cells).

        `weights` @ `power` is chi dchi Delta^2(nu / chi), as (cells, multipoles).
        """
        first, second = (take_rows(kernels, rows) for rows in self.rows)
        terms = ((first * second) @ weights) @ power * self.factor
        if self.spectrum is None:
            return terms
        return jax.ops.segment_sum(terms, self.spectrum, self.count, mode="promise_in_bounds")


def take_rows(values: Array, rows: np.ndarray | Array) -> Array:
    """values[rows], without the bounds checks that each cost a compiled kernel."""
    return jnp.asarray(values).at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)


def limber_rows(kernels: Kernels) -> Array:
    """Each tracer's density plus lensing kernel, stacked on its lensing kernel alone."""
    return jnp.concatenate([kernels.density + kernels.lensing, kernels.lensing])


def limber_parts(row: int, has_density: Sequence[bool], nu: np.ndarray, exact: bool) -> list[Part]:
    """A tracer's Limber kernel G + f M in terms of `limber_rows`, with f = l (l+1) / nu^2.

    f differs from 1 only on linear scales. There the Limber term of an `exact` pair is subtracted
    again, so such a pair can take G + M in both places and save up to three terms.
    """
    f = 1 - 0.25 / nu**2
    if not has_density[row]:
        return [(row, f)]
    return [(row, np.ones_like(nu))] + [(row + len(has_density), f - 1)] * (not exact)
