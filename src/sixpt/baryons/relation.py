"""The relation between Q1 and the baryon fraction of groups, and the prior that it gives."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array


class BaryonFractionPrior(NamedTuple):
    """Xu et al. 2025, Eqs. 7 and 8: a Gaussian in log10 Y_b(Q1), taken as a density in Q1."""

    q_b: float
    q_p: float
    log_y_mean: float
    log_y_sd: float

    @property
    def bounds(self) -> tuple[float, float]:
        """Where Y_b is positive and finite."""
        return -self.q_b, self.q_p - self.q_b

    def baryon_fraction(self, q1: Any) -> Array:
        return jnp.log((self.q_b + q1) / self.q_p) / jnp.log(self.q_b / self.q_p)

    def __call__(self, q1: Any) -> Array:
        """The log density, less a constant."""
        return -0.5 * ((jnp.log10(self.baryon_fraction(q1)) - self.log_y_mean) / self.log_y_sd) ** 2
