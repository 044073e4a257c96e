"""What a measurement from catalogues records, so that its covariance can be computed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sixpt.survey.footprint import Sky
from sixpt.survey.rows import Row, Rows, Tracer


class Sample(NamedTuple):
    """One galaxy bin. Densities are (sum w)^2 / sum w^2 per square arcminute."""

    density: float
    shape_noise: float | None = None  # per component, of sources
    random_density: float | None = None  # of lenses

    @property
    def noise_density(self) -> float:
        """The density that sets the shot noise, to which a finite set of randoms adds."""
        return 1 / (1 / self.density + 1 / (self.random_density or np.inf))


class PairCount(NamedTuple):
    """The pairs of one row. `share` is the part of all unclustered pairs that lies in its bin."""

    count: float  # type: ignore[assignment]
    weight: float
    share: float


class MapPixels(NamedTuple):
    """The filtered convergence map that galaxies were paired with."""

    nside: int
    variance: float


class PublishedBlock(NamedTuple):
    """The covariance of the C_kk bands, and the number of simulations behind it, if any."""

    rows: Rows
    matrix: np.ndarray
    simulations: int | None


@dataclass(frozen=True)
class Conditions:
    """`cmb_noise` is N_L of the convergence, from 0."""

    sky: Sky
    samples: Mapping[Tracer, Sample]
    pairs: Mapping[Row, PairCount] = field(default_factory=dict)
    cmb_noise: np.ndarray | None = None
    cmb_pixels: MapPixels | None = None
    bands: PublishedBlock | None = None
    jackknife_patches: int | None = None  # if the file's covariance is a jackknife's
