"""Fit the table of r_d that ships with sixpt. It takes a few seconds.

python scripts/fit_drag_scale.py
"""

import itertools

import jax
import numpy as np
from scipy.stats import qmc

from sixpt.cosmology.early_boltzmann import drag_scale
from sixpt.cosmology.rulers import DRAG_DOMAIN, DRAG_TABLE, DRAG_TABLE_PATH, drag_coordinates
from sixpt.cosmology.table import fit_table

DEGREES = (6, 6, 3)  # in each of `drag_coordinates`


def design() -> list[dict[str, float]]:
    """The domain's corners, then Sobol points that crowd towards its faces."""
    corners = list(itertools.product((0.0, 1.0), repeat=len(DRAG_DOMAIN)))
    crowded = (1 - np.cos(np.pi * qmc.Sobol(len(DRAG_DOMAIN), seed=1).random(512))) / 2
    points = qmc.scale(np.vstack([corners, crowded]), *np.array(list(DRAG_DOMAIN.values())).T)
    return [dict(zip(DRAG_DOMAIN, point, strict=True)) for point in points]


if __name__ == "__main__":
    points = design()
    coordinates = np.array(list(map(jax.jit(drag_coordinates), points)))
    log_scale = np.log([[drag_scale(point)] for point in points])
    table = fit_table(coordinates, log_scale, np.ones(1), DEGREES, 1)
    print(f"largest error in ln r_d: {np.abs(table(coordinates) - log_scale).max():.1e}")
    DRAG_TABLE.save(DRAG_TABLE_PATH, table.to_arrays())
