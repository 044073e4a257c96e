"""Labelled arrays, as users see spectra and kernels."""

from collections.abc import Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from sixpt.runtime.errors import SixptError

Label = tuple[str, str]


@jax.tree_util.register_pytree_node_class
class Curves(Mapping[Label, Array]):
    """Labelled arrays on a shared grid, whose coordinates are attributes."""

    def __init__(self, grid: dict[str, Any], curves: dict[Label, Array]) -> None:
        self._grid, self._curves = grid, curves
        vars(self).update(grid)

    def __getitem__(self, label: Label) -> Array:
        return self._curves[label if label in self._curves else (label[1], label[0])]

    def __iter__(self) -> Iterator[Label]:
        return iter(self._curves)

    def __len__(self) -> int:
        return len(self._curves)

    def replace(self, changes: Mapping[Label, Array]) -> "Curves":
        """With the `changes` that a user's function returned."""
        if not isinstance(changes, Mapping):
            raise SixptError("A function of the spectra must return a dict of those it changes.")
        curves = dict(self._curves)
        for given, curve in changes.items():
            label = given if given in curves else given[::-1]
            if label not in curves:
                raise SixptError(
                    f"A function of the spectra returned {given!r}, which no row uses. "
                    f"Choose from: {', '.join(map(str, curves))}."
                )
            if jnp.shape(curve) != curves[label].shape:
                raise SixptError(
                    f"A function of the spectra returned shape {jnp.shape(curve)} for "
                    f"{given!r}. Return one value for each of the {len(curves[label])} in `.ell`."
                )
            curves[label] = curve
        return Curves(self._grid, curves)

    def tree_flatten(self) -> tuple[tuple, tuple[Label, ...]]:
        return (self._grid, list(self._curves.values())), tuple(self._curves)

    @classmethod
    def tree_unflatten(cls, labels: tuple[Label, ...], children: tuple) -> "Curves":
        return cls(children[0], dict(zip(labels, children[1], strict=True)))
