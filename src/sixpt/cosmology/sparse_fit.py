"""Fitting a `Table` whose polynomial terms are chosen by the data, for many coordinates."""

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy.linalg import solve_triangular
from scipy.sparse.linalg import svds

from sixpt.cosmology.table import Table

_HIGHEST_ORDER = 14
_PATIENCE = 3  # rounds without a better leave-one-out error


def fit_sparse_table(
    coordinates: np.ndarray,
    outputs: np.ndarray,
    importance: np.ndarray,
    most_terms: int,
    n_components: int,
    weights: np.ndarray | None = None,
) -> tuple[Table, float]:
    """Least squares over the terms that give the least leave-one-out error, and that error.

    Arguments are as for `fit_table`. weights: (samples,), the factor on each sample's error.
    """
    weights = np.ones(len(outputs)) if weights is None else weights
    limits = np.array([coordinates.min(axis=0), coordinates.max(axis=0)])
    unit = 2 * (coordinates - limits[0]) / (limits[1] - limits[0]) - 1
    weighted = outputs * importance * weights[:, None]
    components = _principal_components(weighted, n_components)
    polynomials = np.ascontiguousarray(chebvander(unit, _HIGHEST_ORDER).transpose(1, 2, 0))
    targets = weighted @ components.T
    orders, coefficients, error = _select(polynomials, weights, targets, most_terms)
    truncation = np.mean(np.linalg.norm(weighted - targets @ components, axis=1))
    table = Table(max(int(orders.max()), 1), limits, orders, coefficients, components / importance)
    return table, float(np.hypot(error, truncation))


def _principal_components(matrix: np.ndarray, count: int) -> np.ndarray:
    if min(matrix.shape) < 1000:
        return np.linalg.svd(matrix, full_matrices=False)[2][:count]
    return svds(matrix, count, rng=0)[2][::-1]


def _select(
    polynomials: np.ndarray, weights: np.ndarray, targets: np.ndarray, most_terms: int
) -> tuple[np.ndarray, np.ndarray, float]:
    """Grow the terms in rounds, each adding the neighbours that explain the most residual."""
    orders = np.zeros((1, len(polynomials)), np.int32)
    basis = weights[None] / np.linalg.norm(weights)  # (terms, samples), orthonormal
    history = []
    while True:
        residual = targets - basis.T @ (basis @ targets)
        left_out = residual / np.maximum(1 - np.sum(basis**2, axis=0), 1e-6)[:, None]
        # Norms, not their squares, so that a few samples at the corners do not end the search.
        history.append((np.mean(np.linalg.norm(left_out, axis=1)), len(orders)))
        candidates = _neighbours(orders)
        stalled = min(history) not in history[-_PATIENCE - 1 :]
        if len(orders) >= most_terms or stalled or not len(candidates):
            break
        gains = [
            np.sum((_novel(_design(polynomials, chunk) * weights, basis) @ residual) ** 2, axis=1)
            for chunk in np.array_split(candidates, len(candidates) // 500 + 1)
        ]
        count = min(len(orders) // 6 + 2, most_terms - len(orders))
        best = candidates[np.argsort(-np.concatenate(gains))[:count]]
        added = np.linalg.qr(_novel(_design(polynomials, best) * weights, basis).T)[0].T
        orders, basis = np.vstack([orders, best]), np.vstack([basis, _novel(added, basis)])
    orders, basis = orders[: min(history)[1]], basis[: min(history)[1]]
    triangle = basis @ (_design(polynomials, orders) * weights).T
    return orders, solve_triangular(triangle, basis @ targets), min(history)[0]


def _neighbours(orders: np.ndarray) -> np.ndarray:
    """New terms, one or two orders higher in one coordinate (a function may be even or odd)."""
    steps = np.eye(orders.shape[1], dtype=np.int32)
    if len(orders) < 100:
        steps = np.vstack([steps, 2 * steps])
    raised = (orders[:, None] + steps).reshape(-1, orders.shape[1])
    new = set(map(tuple, raised[raised.max(axis=1) <= _HIGHEST_ORDER].tolist()))
    return np.array(sorted(new - set(map(tuple, orders.tolist()))), np.int32)


def _design(polynomials: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """(terms, samples), from polynomials as (coordinates, order, samples)."""
    design = polynomials[0, orders[:, 0]]
    for axis in range(1, len(polynomials)):
        design *= polynomials[axis, orders[:, axis]]
    return design


def _novel(rows: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The part of each row that `basis` does not span, scaled to length 1."""
    rows = rows - (rows @ basis.T) @ basis
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-300)
