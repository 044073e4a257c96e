"""sigma8 from one small layer of tanh units, in place of the whole linear spectrum."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from sixpt.emulator.network import Numbers

AMPLITUDE = "As_1e9"
_UNITS, _POINTS, _STEPS = 24, 3000, 120


class Sigma8(NamedTuple):
    """ln sigma8, from parameters among which A_s is a log. Its slope in that is exactly 1/2."""

    units: np.ndarray  # (parameters + 1, units)
    readout: np.ndarray  # (units + 1,)
    slopes: np.ndarray  # (parameters,)

    def __call__(self, values: Numbers) -> Numbers:
        hidden = values.__array_namespace__().tanh(values @ self.units[:-1] + self.units[-1])
        return hidden @ self.readout[:-1] + self.readout[-1] + values @ self.slopes


def fit_sigma8(
    names: Sequence[str], values: np.ndarray, log_sigma8: np.ndarray, cosmological: Collection[str]
) -> Sigma8:
    slopes = 0.5 * np.array([name == AMPLITUDE for name in names])
    shape = np.array([name in cosmological and name != AMPLITUDE for name in names], bool)
    target, chosen = (log_sigma8 - values @ slopes)[:_POINTS], values[:_POINTS, shape]
    mean, sd = chosen.mean(axis=0), chosen.std(axis=0)
    weights, readout = _fit_layer(np.c_[(chosen - mean) / sd, np.ones(len(chosen))], target)
    units = np.zeros((len(names) + 1, _UNITS))
    units[:-1][shape] = weights[:-1] / sd[:, None]
    units[-1] = weights[-1] - mean @ units[:-1][shape]
    return Sigma8(units, readout, slopes)


def _fit_layer(inputs: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By Levenberg and Marquardt's method, on the normal equations for speed."""
    count, size = inputs.shape

    def unpacked(packed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return packed[: size * _UNITS].reshape(size, -1), packed[size * _UNITS :]

    def evaluated(packed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights, readout = unpacked(packed)
        hidden = np.tanh(inputs @ weights)
        return hidden, hidden @ readout[:-1] + readout[-1] - target

    packed, damping = 0.15 * np.random.default_rng(0).normal(size=(size + 1) * _UNITS + 1), 1.0
    hidden, error = evaluated(packed)
    for _ in range(_STEPS):
        slopes = inputs[:, :, None] * ((1 - hidden**2) * unpacked(packed)[1][:-1])[:, None]
        jacobian = np.c_[slopes.reshape(count, -1), hidden, np.ones(count)]
        normal, gradient = jacobian.T @ jacobian, error @ jacobian
        while damping < 1e6:
            trial = packed - np.linalg.solve(normal + damping * np.eye(len(normal)), gradient)
            if np.sum((result := evaluated(trial))[1] ** 2) < error @ error:
                packed, (hidden, error), damping = trial, result, max(damping / 3, 1e-9)
                break
            damping *= 3
    return unpacked(packed)
