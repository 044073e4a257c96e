"""What every model of the nonlinear matter power provides."""

from abc import abstractmethod

import equinox as eqx
from jax import Array

from sixpt.cosmology.background import Redshifts
from sixpt.cosmology.linear import Cosmology


class NonlinearPower(eqx.Module):
    @abstractmethod
    def __call__(self, cosmology: Cosmology, at: Redshifts, log_k: Array) -> Array:
        """Delta^2 = k^3 P / (2 pi^2). log_k: (redshifts, m) or (m,). Returns (redshifts, m)."""
