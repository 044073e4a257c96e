"""Radial kernels: all that the projection needs to know of a set of tracers."""

from typing import Any

import equinox as eqx
import numpy as np
from jax import Array


class Kernels(eqx.Module):
    """Kernels per unit comoving distance [h/Mpc], as (tracers, cells) arrays.

    A tracer's harmonic coefficient is the integral over chi of the matter field times
    density j_l - velocity j_l'' + lensing l (l+1) j_l / (k chi)^2. A source's `lensing` holds its
    linear alignment and shear calibration, and a lens's its magnification.
    """

    tracers: tuple[Any, ...] = eqx.field(static=True)
    z: np.ndarray
    chi: Array
    d_chi: Array  # the quadrature weight of each cell
    growth: Array
    galaxies: Array  # the normalised n(z) dz/dchi
    density: Array
    velocity: Array
    lensing: Array
