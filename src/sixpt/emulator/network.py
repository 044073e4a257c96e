"""Residual networks of one shape, evaluated side by side."""

from functools import partial, reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

Numbers = np.ndarray | Array
einsum = partial(jnp.einsum, precision="highest")  # or else a GPU rounds to three digits


class Dense(NamedTuple):
    weight: Numbers  # (networks, inputs, outputs)
    bias: Numbers  # (networks, outputs)

    def __call__(self, values: Numbers) -> Array:
        """`values` are each network's own, or common to all."""
        form = "ni,nio->no" if values.ndim == 2 else "i,nio->no"
        return einsum(form, values, self.weight) + self.bias


class Swish(NamedTuple):
    """Xu et al. 2025, Eq. 14."""

    beta: Numbers  # (networks, width)
    gamma: Numbers

    def __call__(self, x: Array) -> Array:
        return (self.gamma + (1 - self.gamma) * jax.nn.sigmoid(self.beta * x)) * x


class Networks(NamedTuple):
    """The paper's Fig. 4: an affine layer, residual blocks of two dense layers, an affine layer.

    There is one set of outputs for each term of a polynomial. With `growth`, each set is scaled
    by the exponential of one more output, which absorbs the model's power laws.
    """

    first: Dense
    hidden: tuple[Dense, ...]
    activations: tuple[Swish, ...]
    last: Dense
    growth: tuple[Dense, ...]  # of the features and of the last hidden layer, or empty

    def __call__(self, features: Numbers, terms: Numbers) -> Array:
        """(networks, modes), from (features,) and the terms' values as (networks, terms)."""
        state = self.first(features)
        layers = list(zip(self.hidden, self.activations, strict=True))
        for (inner, f), (outer, g) in zip(layers[::2], layers[1::2], strict=True):
            state = g(state + outer(f(inner(state))))
        if self.growth:
            terms = terms * jnp.exp(self.growth[0](features) + self.growth[1](state))
        outputs = jnp.split(self.last(state), terms.shape[1], axis=1)
        return sum(output * terms[:, index, None] for index, output in enumerate(outputs))  # type: ignore[return-value]


def products(selectors: Numbers, values: Numbers) -> Array:
    """(networks, terms): the products of `values` that `layout.selectors` describes."""
    return reduce(jnp.multiply, einsum("fnta,a->fnt", selectors, values))
