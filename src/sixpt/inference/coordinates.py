"""The coordinates in which the posterior is explored, where it is nearly Gaussian."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from sixpt.likelihood.distributions import Bounded
from sixpt.likelihood.posterior import SURVEY, Posterior

AMPLITUDE = "As_1e9"
FUNNEL_TERMS = 4
_CENTRE, _UNIT = np.log(0.8), 0.2  # of ln S8
_POWER_LAWS = {"A_IA": "eta_IA", "A2_IA": "eta2_IA"}  # an amplitude, and its slope in redshift


class Coordinates(eqx.Module):
    """Each parameter's coordinate is standard normal under the prior, so that it meets no wall.

    There are two exceptions, whose Jacobians keep the prior as the user stated it. Lensing measures
    S8, a curved function of A_s and the densities, so under a wide prior the coordinate of A_s is
    ln S8. And the error of an alignment amplitude depends on its slope, so its coordinate is scaled
    by the exponential of a polynomial in the slope, whose coefficients are a row of `funnels`.
    """

    posterior: Posterior
    follows_s8: bool = eqx.field(static=True)

    def __init__(self, posterior: Posterior) -> None:
        self.posterior = posterior
        prior = self._amplitude_prior
        self.follows_s8 = posterior.amplitude == SURVEY and _is_wide(prior)

    @property
    def _amplitude_prior(self) -> Any:
        """None if A_s is fixed, or correlated with others."""
        distributions = self.posterior.prior.distributions
        return next((d for d in distributions if d.names == (AMPLITUDE,)), None)

    @property
    def power_laws(self) -> list[tuple[int, int]]:
        """The positions of each sampled amplitude and slope."""
        names = self.posterior.prior.names
        pairs = [pair for pair in _POWER_LAWS.items() if set(pair) <= set(names)]
        return [(names.index(amplitude), names.index(slope)) for amplitude, slope in pairs]

    def __call__(self, position: Array, funnels: Array) -> tuple[dict[str, Array], Array]:
        """The sampled parameters, and the prior's log density at `position`, less a constant."""
        prior, log_scales = self.posterior.prior, jnp.zeros(len(position))
        for (amplitude, slope), coefficients in zip(self.power_laws, funnels, strict=True):
            log_scale = coefficients @ funnel_basis(position[slope])
            log_scales += log_scale * (np.arange(len(position)) == amplitude)
        normal = position * jnp.exp(log_scales)
        params, log_densities = prior.from_normal(normal), log_scales - normal**2 / 2
        if not self.follows_s8:
            return params, log_densities.sum()
        index, (low, high) = prior.names.index(AMPLITUDE), prior.bounds[AMPLITUDE]
        s8 = self.posterior.derived(params | {AMPLITUDE: low})["S8"]
        value = low * (jnp.exp(_CENTRE + _UNIT * position[index]) / s8) ** 2
        own = self._amplitude_prior.log_density(value[None]) + jnp.log(value)
        others = log_densities @ (np.arange(len(position)) != index)
        outside = (value < low) | (value > high)
        return params | {AMPLITUDE: value}, jnp.where(outside, -jnp.inf, others + own)

    def log_density(self, position: Array, funnels: Array) -> Array:
        """Of the posterior, less a constant."""
        params, log_prior = self(position, funnels)
        inside = log_prior + self.posterior.log_likelihood(params)
        return jnp.where(log_prior == -jnp.inf, -jnp.inf, inside)

    def barrier(self, params: dict[str, Array]) -> Array | float:
        """Falls to minus infinity at the only walls left, those of A_s. It is for optimisers."""
        if not self.follows_s8:
            return 0.0
        low, high = self._amplitude_prior.bounds
        return jnp.log((params[AMPLITUDE] - low) * (high - params[AMPLITUDE]))


def _is_wide(prior: Any) -> bool:
    """A narrow prior on A_s would be a thin, curved shell in ln S8."""
    if not isinstance(prior, Bounded):
        return False
    width = prior.high - prior.low
    return min(width, 3 * getattr(prior, "sd", width)) > 1.5


def funnel_basis(slope: Array | np.ndarray) -> Array | np.ndarray:
    """Powers of a bounded function of the slope's coordinate, along a new last axis."""
    bounded = slope / (2 + slope**2) ** 0.5
    return slope.__array_namespace__().stack([bounded**n for n in range(FUNNEL_TERMS)], axis=-1)
