"""Labelled arrays, as users see spectra and kernels."""

from collections.abc import Iterator, Mapping
from typing import Any

import jax
from jax import Array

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

    def tree_flatten(self) -> tuple[tuple, tuple[Label, ...]]:
        return (self._grid, list(self._curves.values())), tuple(self._curves)

    @classmethod
    def tree_unflatten(cls, labels: tuple[Label, ...], children: tuple) -> "Curves":
        return cls(children[0], dict(zip(labels, children[1], strict=True)))
