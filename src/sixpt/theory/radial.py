"""The redshift grids on which kernels and power are evaluated."""

from collections.abc import Sequence

import equinox as eqx
import numpy as np
from scipy.optimize import brentq

from sixpt.cosmology.background import Redshifts
from sixpt.cosmology.constants import Z_LAST_SCATTERING
from sixpt.numerics.interpolation import spaced_nodes, spline_basis
from sixpt.runtime.errors import DataError
from sixpt.survey.redshifts import RedshiftDistribution

_OFFSET = 0.3  # cells are equal in ln(z + _OFFSET)
_STEP = 0.018
_MOST_REFINEMENT = 16


class RadialGrid(eqx.Module):
    """Fine cells that resolve n(z), and the few redshifts at which the smooth power is computed.

    Sums over cells are midpoint sums in the cell index. Past the galaxies the cells widen
    smoothly, up to the last-scattering surface if CMB lensing needs it.
    """

    edges: np.ndarray  # of the cells, with one more beyond each end
    cells: Redshifts
    widths: np.ndarray  # dz per unit of cell index
    power_nodes: Redshifts
    power_weights: np.ndarray  # (cells, power nodes): interpolates Delta^2 along k = nu / chi

    def __init__(self, z_galaxies: float, to_last_scattering: bool, refinement: float) -> None:
        step, widening = _STEP / refinement, 5 * refinement
        knee = np.log1p(z_galaxies / _OFFSET) / step + widening

        def log_z(index: np.ndarray, knee: float) -> np.ndarray:
            extra = np.exp((index - knee) / widening) - np.exp(-knee / widening)
            return step * (index + widening * extra)

        z_end = Z_LAST_SCATTERING if to_last_scattering else 1.3 * z_galaxies + 0.2
        end = np.log1p(z_end / _OFFSET)
        count = int(brentq(lambda i: log_z(i, knee) - end, 0, knee + 10 * widening)) + 1
        knee = brentq(lambda at: log_z(count, at) - end, knee, knee + 50 * widening)
        centres = np.arange(count) + 0.5
        z = _OFFSET * np.expm1(log_z(centres, knee))
        self.edges = _OFFSET * np.expm1(log_z(np.arange(-1, count + 2), knee))
        self.cells = Redshifts(z)
        self.widths = (z + _OFFSET) * step * (1 + np.exp((centres - knee) / widening))
        self.power_nodes, self.power_weights = _power_nodes(z, z_galaxies, refinement)


def cell_fractions(cumulative: np.ndarray) -> np.ndarray:
    """dN per unit of cell index, to fourth order, from N(<z) at the grid's edges (last axis)."""
    near = cumulative[..., 2:-1] - cumulative[..., 1:-2]
    return (27 * near - (cumulative[..., 3:] - cumulative[..., :-3])) / 24


def refinement_for(named: Sequence[tuple[str, RedshiftDistribution]], tolerance: float) -> float:
    """How much finer than usual the cells must be to integrate each n(z)^2 within `tolerance`."""

    def squared(distribution: RedshiftDistribution, refinement: float, shift: float) -> float:
        step = _STEP / refinement
        top = np.log1p((distribution.support[1] + 0.05) / _OFFSET)
        edges = _OFFSET * np.expm1(np.arange(-4, top / step + 2) * step + shift * step)
        fractions = cell_fractions(distribution.cumulative(edges))
        return float(np.sum(fractions**2 / cell_fractions(edges)))

    refinement = 1.0
    for name, distribution in named:
        exact = squared(distribution, 4 * _MOST_REFINEMENT, 0)
        while any(
            abs(squared(distribution, refinement, shift) / exact - 1) > tolerance
            for shift in (0, 0.25, 0.5, 0.75)
        ):
            refinement *= 2**0.5
            if refinement > _MOST_REFINEMENT * 1.01:
                raise DataError(
                    f"The n(z) of {name} is too narrow or too noisy to integrate accurately: it "
                    "has structure finer than about 0.003 in z. Smooth it, or widen the bin."
                )
    return refinement


def _power_nodes(
    z: np.ndarray, z_galaxies: float, refinement: float
) -> tuple[Redshifts, np.ndarray]:
    offset = 0.03
    x = np.log(z + offset)
    peak = np.log(min(z_galaxies, 1.5) / 2)

    def density(x: np.ndarray) -> np.ndarray:
        return min(refinement, 4) * (
            1.0 + 6.5 / (1 + ((x - peak) / np.where(x > peak, 0.9, 2.2)) ** 2)
        )

    def flattening(z: np.ndarray) -> np.ndarray:
        return (1 - (1 + z) ** -0.5) ** 1.5 * (1 + z) ** 2

    nodes = spaced_nodes(x[0], x[-1], density)
    z_nodes = np.exp(nodes) - offset
    weights = spline_basis(nodes, 3)(x) * flattening(z_nodes) / flattening(z)[:, None]
    return Redshifts(z_nodes), weights
