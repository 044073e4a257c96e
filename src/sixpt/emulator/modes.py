"""Each network's rows as a few whitened modes."""

from typing import NamedTuple

import numpy as np

_LOST_CHI2 = 0.02  # what all networks together may lose to compression, at 99% of the points


class Modes(NamedTuple):
    """coefficients = vector @ `analysis`, and vector = coefficients @ `basis`, nearly."""

    analysis: np.ndarray  # (rows, modes)
    basis: np.ndarray  # (modes, rows)


def whitened(precision: np.ndarray) -> Modes:
    """Xu et al. 2025, Eq. 13: the eigenvectors, scaled so that chi^2 is a sum of squares."""
    scale = np.sqrt(np.diag(precision))
    stiffness, axes = np.linalg.eigh(precision / np.outer(scale, scale))
    return Modes(scale[:, None] * axes * np.sqrt(stiffness), (axes / np.sqrt(stiffness)).T / scale)


def principal(vectors: np.ndarray, precision: np.ndarray, n_networks: int) -> tuple[Modes, int]:
    """The whitened principal components of `vectors`, and how many of them are needed."""
    white = whitened(precision)
    coefficients = vectors @ white.analysis
    axes = np.linalg.eigh(coefficients.T @ coefficients)[1][:, ::-1]
    lost = np.cumsum((coefficients @ axes[:, ::-1]) ** 2, axis=1)
    needed = np.sum(np.quantile(lost, 0.99, axis=0) > _LOST_CHI2 / n_networks)
    return Modes(white.analysis @ axes, axes.T @ white.basis), max(int(needed), 1)
