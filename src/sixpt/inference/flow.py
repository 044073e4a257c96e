"""A normalising flow that is built up layer by layer. Points are (dimensions, n) arrays.

A layer is kept only if it makes held-out points significantly more likely, so a Gaussian stays a
Gaussian and a banana gets one bend. Such a flow extrapolates well into the tails, where tension
is measured, and needs neither gradient descent nor compilation. docs/tension.md compares it with
a neural flow.
"""

from dataclasses import dataclass

import numpy as np

from sixpt.inference.flow_layers import (
    Coupling,
    Layer,
    Straighten,
    Stretch,
    Warp,
    Whiten,
    monomials,
    regress,
)

_ROUNDS = 3
_LEAST_GAIN = 2e-4  # in mean log density
_BATCHES = 32  # of neighbouring held-out points, which may be correlated
_MOST_CUBIC_DIMENSIONS = 7


@dataclass(frozen=True)
class Flow:
    size: int
    layers: tuple[Layer, ...]

    def log_density(self, points: np.ndarray) -> np.ndarray:
        total: np.ndarray | float = 0.0
        for layer in self.layers:
            points, log_jacobian = layer.apply(points)
            total += log_jacobian
        return total + _log_normal(points)

    def from_normal(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The flow's draws for standard normal `points`, and its log density at them."""
        total = _log_normal(points)
        for layer in reversed(self.layers):
            points, log_jacobian = layer.apply(points, inverse=True)
            total += log_jacobian
        return points, total


def fit_flow(points: np.ndarray, held_out: np.ndarray) -> Flow:
    """Warping the marginals first suits flat priors and power laws but not bananas: try both."""
    plain, warped = _Builder(points, held_out), _Builder(points, held_out)
    for axis in np.eye(len(points)):
        warped.offer(Warp, axis, (1, 2, 3))
    builders = [plain, warped] if len(warped.layers) > len(plain.layers) else [plain]
    flows = [builder.finish() for builder in builders]
    return max(flows, key=lambda flow: flow.log_density(held_out).mean())


def gaussian_flow(mean: np.ndarray, covariance: np.ndarray) -> Flow:
    return Flow(len(mean), (Whiten(mean[:, None], np.linalg.inv(np.linalg.cholesky(covariance))),))


class _Builder:
    """The layers so far, and both sets of points as those layers leave them."""

    def __init__(self, points: np.ndarray, held_out: np.ndarray) -> None:
        self.layers: list[Layer] = []
        self.points, self.held_out = points, held_out
        self.add(Whiten.fit(points, keep_axes=True))
        self.flattest_first = self.points[np.argsort(np.var(self.points**2, axis=1))]

    def finish(self) -> Flow:
        for _ in range(_ROUNDS):
            bent = self._offer_bends()
            if not self._offer_warps() and not bent:
                break
        return Flow(len(self.points), tuple(self.layers))

    def add(self, layer: Layer) -> None:
        self.layers.append(layer)
        self.points, self.held_out = layer.apply(self.points)[0], layer.apply(self.held_out)[0]

    def offer(self, kind: type[Coupling], direction: np.ndarray, degrees: tuple[int, ...]) -> bool:
        """Add the layer of the highest degree that beats the simpler ones and none at all."""
        best, to_beat = None, _log_normal(self.held_out)
        for degree in degrees:
            layer = kind.fit(self.points, direction, degree)
            moved, log_jacobian = layer.apply(self.held_out)
            log_density = _log_normal(moved) + log_jacobian
            if _is_significant(log_density - to_beat):
                best, to_beat = layer, log_density
        if best is not None:
            self.add(best)
        return best is not None

    def _offer_bends(self) -> bool:
        self.add(Whiten.fit(self.points))
        size, before = len(self.points), len(self.layers)
        degrees = (2, 3) if size <= _MOST_CUBIC_DIMENSIONS else (2,)
        for direction in _most_curved_first(self.points) if size > 1 else ():
            self.offer(Straighten, direction, degrees)
            self.offer(Stretch, direction, (1, 2))
        return len(self.layers) > before

    def _offer_warps(self) -> bool:
        """Along what has become of the original parameters, then along the axes of any skew."""
        self.add(Whiten.fit(self.points))
        before = len(self.layers)
        original = np.linalg.qr(self.points @ self.flattest_first.T)[0].T
        for direction in (*original, *_most_curved_first(self.points)):
            self.offer(Warp, direction, (1, 2))
        return len(self.layers) > before


def _most_curved_first(points: np.ndarray) -> np.ndarray:
    """Orthogonal directions, ordered by how well quadratics in the white `points` predict them."""
    quadratics = np.delete(monomials(points, 2), np.s_[1 : len(points) + 1], axis=0)
    explained = points @ quadratics.T @ regress(quadratics, points)
    return np.linalg.eigh(-explained)[1].T


def _is_significant(gains: np.ndarray) -> bool:
    means = gains[: len(gains) // _BATCHES * _BATCHES].reshape(_BATCHES, -1).mean(axis=1)
    return bool(means.mean() > max(_LEAST_GAIN, means.std() / np.sqrt(_BATCHES - 1)))


def _log_normal(points: np.ndarray) -> np.ndarray:
    return -0.5 * (np.einsum("in,in->n", points, points) + len(points) * np.log(2 * np.pi))
