"""The networks' inputs: the parameters in the forms in which the model is smoothest."""

from collections.abc import Collection, Mapping, Sequence

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from sixpt.emulator.network import Numbers
from sixpt.emulator.sigma8 import AMPLITUDE, Sigma8, fit_sigma8
from sixpt.numerics.interpolation import cubic_lookup
from sixpt.survey.redshifts import RedshiftDistribution

_POWER_LAWS = ("Omega_m", "Omega_b", "H0", AMPLITUDE, "stretch_lens")
_NEAR = np.array([0.006, 0.02, 0.06])  # redshifts
_SHIFT_STEP = 0.002


class Features(eqx.Module):
    """The standardised parameters `names` or their logs, ln sigma8, and curves of source shifts.

    A shift that pushes sources through z = 0 brings each step in their n(z) close to us, where
    alignments are strong. The curves tell the networks how many are lost, and how many are near.
    """

    names: tuple[str, ...] = eqx.field(static=True)
    logged: np.ndarray
    sigma8: Sigma8
    shifts: np.ndarray  # (curves, names): picks each curve's shift
    least_shift: np.ndarray  # (curves,)
    curves: np.ndarray  # (curves, shifts)
    mean: np.ndarray
    sd: np.ndarray

    def __call__(self, values: Numbers) -> Array:
        position = (self.shifts @ values - self.least_shift) / _SHIFT_STEP
        curves = cubic_lookup(jnp.asarray(self.curves), position[:, None])[:, 0]
        smooth = self._smooth(values)
        return (jnp.concat([smooth, self.sigma8(smooth)[None], curves]) - self.mean) / self.sd

    def log_sigma8(self, values: Numbers) -> Numbers:
        return self.sigma8(self._smooth(values))

    def mask(self, inputs: Collection[str], derived: bool) -> np.ndarray:
        """The features of the parameters `inputs`, with or without the `derived` ones."""
        own = np.array([name in inputs for name in self.names], float)
        return np.r_[own, derived, derived * self.shifts @ own]

    def _smooth(self, values: Numbers) -> Array:
        return jnp.where(self.logged, jnp.log(jnp.where(self.logged, values, 1)), values)


def fit_features(
    names: Sequence[str],
    values: np.ndarray,
    sigma8: np.ndarray,
    cosmological: Collection[str],
    sources: Mapping[str, RedshiftDistribution],
    logs: bool,
) -> Features:
    """`values` is (points, names). `sources` are keyed by the name of their shift."""
    logged = np.array([n == AMPLITUDE or (logs and n.startswith(_POWER_LAWS)) for n in names], bool)
    smooth = np.where(logged, np.log(np.where(logged, values, 1)), values)
    columns = [names.index(name) for name in sources if name in names]
    least = values.min(axis=0)[columns] - 0.05
    span = np.max(values.max(axis=0)[columns] + 0.05 - least, initial=0.1)
    steps = np.arange(0, span, _SHIFT_STEP)
    curves, sampled = np.zeros((0, len(steps))), [smooth, np.log(sigma8)]
    for column, start in zip(columns, least, strict=True):
        own = _nearby(sources[names[column]], start + steps)
        sampled += [np.interp(values[:, column], start + steps, curve) for curve in own]
        curves = np.vstack([curves, own])
    features = np.column_stack(sampled)
    return Features(
        names=tuple(names),
        logged=logged,
        sigma8=fit_sigma8(names, smooth, np.log(sigma8), cosmological),
        shifts=np.repeat(np.eye(len(names))[columns], 1 + len(_NEAR), axis=0),
        least_shift=np.repeat(least, 1 + len(_NEAR)),
        curves=curves,
        mean=features.mean(axis=0),
        sd=np.where(np.arange(features.shape[1]) < len(names), 0, 0.01) + features.std(axis=0),
    )


def _nearby(sources: RedshiftDistribution, shifts: np.ndarray) -> np.ndarray:
    """(curves, shifts): the logs of the share above z = 0, and of n(z) averaged below `_NEAR`."""
    edges = np.arange(0, 8 * _NEAR[-1], _SHIFT_STEP / 2)
    below = sources.cumulative(edges - shifts[:, None])
    kept = np.maximum(1 - below[:, 0], 1e-3)
    windows = np.exp(-(edges[1:, None] + edges[:-1, None]) / 2 / _NEAR) / _NEAR
    density = np.maximum(np.diff(below) @ windows, 0).T / kept
    return np.log(np.vstack([kept, density + 0.3]))
