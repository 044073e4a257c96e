"""Prior distributions. Each is a smooth map from standard normal variables, and a density.

That map serves twice: a gradient sampler moves in the normal variables, where there are no
walls, and a nested sampler reaches them from its unit cube.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import ndtr, ndtri
from scipy import special
from scipy.integrate import cumulative_trapezoid

from sixpt.numerics.interpolation import cubic_lookup

REACH = 8.0  # the normal variables are resolved out to here


class Distribution(Protocol):
    """Over `names`. Methods take and return one value for each."""

    @property
    def names(self) -> tuple[str, ...]: ...

    @property
    def bounds(self) -> tuple[Any, Any]: ...

    def from_normal(self, normal: Array) -> Array: ...

    def log_density(self, values: Array) -> Array:
        """Normalised, and valid only within `bounds`."""
        ...


@dataclass(frozen=True)
class Flat:
    names: tuple[str, ...]
    low: Any
    high: Any

    @property
    def bounds(self) -> tuple[Any, Any]:
        return self.low, self.high

    def weight(self) -> Any:
        """The integral of the unnormalised density."""
        return self.high - self.low

    def from_normal(self, normal: Array) -> Array:
        return jnp.clip(self.low + self.weight() * ndtr(normal), self.low, self.high)

    def log_density(self, values: Array) -> Array:
        return -jnp.sum(jnp.log(self.weight()) + jnp.zeros_like(values))


@dataclass(frozen=True)
class TruncatedGaussian:
    names: tuple[str, ...]
    low: Any
    high: Any
    mean: float
    sd: float

    @property
    def bounds(self) -> tuple[Any, Any]:
        return self.low, self.high

    def weight(self) -> Array:
        return ndtr((self.high - self.mean) / self.sd) - ndtr((self.low - self.mean) / self.sd)

    def from_normal(self, normal: Array) -> Array:
        # Work from the nearer tail, where probabilities keep their precision.
        side = jnp.where(normal > 0, -1.0, 1.0)
        start = side * (jnp.where(normal > 0, self.high, self.low) - self.mean) / self.sd
        standard = side * ndtri(ndtr(start) + self.weight() * ndtr(side * normal))
        return jnp.clip(self.mean + self.sd * standard, self.low, self.high)

    def log_density(self, values: Array) -> Array:
        normalisation = jnp.log(np.sqrt(2 * np.pi) * self.sd * self.weight())
        return jnp.sum(-0.5 * ((values - self.mean) / self.sd) ** 2 - normalisation)


@dataclass(frozen=True)
class Gaussian:
    """Correlated or not: the covariance is cholesky @ cholesky.T."""

    names: tuple[str, ...]
    mean: np.ndarray
    cholesky: np.ndarray

    @property
    def bounds(self) -> tuple[Any, Any]:
        return -np.inf, np.inf

    def from_normal(self, normal: Array) -> Array:
        return self.mean + self.cholesky @ normal

    def log_density(self, values: Array) -> Array:
        normal = np.linalg.inv(self.cholesky) @ (values - self.mean)
        return -0.5 * normal @ normal - np.log(np.sqrt(2 * np.pi) * np.diag(self.cholesky)).sum()


class Tabulated:
    """Any density of one parameter, given as a JAX function that need not be normalised."""

    def __init__(
        self, name: str, log_density: Callable[[Any], Array], low: float, high: float
    ) -> None:
        self.names, self.bounds, self._log_shape = (name,), (low, high), log_density
        u = np.linspace(-REACH, REACH, 40_001)
        x = low + (high - low) * special.ndtr(u)  # crowds towards both ends
        density = np.nan_to_num(np.exp(np.asarray(jax.jit(lambda x: log_density(x))(x)))) * np.exp(
            -(u**2) / 2
        )
        below = cumulative_trapezoid(density, u, initial=0)
        above = -cumulative_trapezoid(density[::-1], u[::-1], initial=0)[::-1]
        tail = special.ndtri(np.maximum(np.minimum(below, above) / below[-1], 1e-300))
        normal = np.where(below < above, tail, -tail)
        self._values = np.interp(np.linspace(-REACH, REACH, 1025), normal, x)[None]
        self.log_mass = np.log(below[-1] * (high - low) / np.sqrt(2 * np.pi))

    def from_normal(self, normal: Array) -> Array:
        position = (normal + REACH) / (2 * REACH) * (self._values.size - 1)
        return jnp.clip(cubic_lookup(jnp.asarray(self._values), position)[0], *self.bounds)

    def log_density(self, values: Array) -> Array:
        return self._log_shape(values[0]) - self.log_mass


Bounded = Flat | TruncatedGaussian


def narrowed(prior: Bounded, low: Any, high: Any) -> Bounded:
    return replace(prior, low=jnp.maximum(prior.low, low), high=jnp.minimum(prior.high, high))


class BaryonDensityCut:
    """Priors on H0 and Omega_b, restricted to a range of Omega_b h^2 and normalised again."""

    names = ("H0", "Omega_b")

    def __init__(self, hubble: Bounded, baryons: Bounded, limits: tuple[float, float]) -> None:
        self._hubble, self._baryons, self._limits = hubble, baryons, limits
        low = max(hubble.low, 100 * np.sqrt(limits[0] / baryons.high))
        high = min(hubble.high, 100 * np.sqrt(limits[1] / baryons.low))
        self.bounds = np.array([low, baryons.low]), np.array([high, baryons.high])
        self._marginal = Tabulated("H0", jnp.vectorize(self._log_marginal), low, high)

    def _allowed(self, hubble: Array) -> Bounded:
        return narrowed(self._baryons, *(limit / (hubble / 100) ** 2 for limit in self._limits))

    def _log_marginal(self, hubble: Array) -> Array:
        return self._hubble.log_density(hubble) + jnp.log(self._allowed(hubble).weight())

    def from_normal(self, normal: Array) -> Array:
        hubble = self._marginal.from_normal(normal[:1])
        return jnp.concatenate([hubble, self._allowed(hubble).from_normal(normal[1:])])

    def log_density(self, values: Array) -> Array:
        allowed = self._allowed(values[0])
        total = self._marginal.log_density(values[:1]) + allowed.log_density(values[1])
        inside = (values[1] >= allowed.low * (1 - 1e-12)) & (
            values[1] <= allowed.high * (1 + 1e-12)
        )
        return jnp.where(inside, total, -jnp.inf)
