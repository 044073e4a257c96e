"""The area of sky that a survey covers."""

from dataclasses import dataclass

import numpy as np

from sixpt.numerics.wigner import bin_averaged_d
from sixpt.survey.survey import ARCMIN

FULL_SKY_DEG2 = 4 * np.pi * (180 / np.pi) ** 2


@dataclass(frozen=True)
class Footprint:
    """`spectrum` is the mask's C_ell, from 0, in any normalisation."""

    f_sky: float
    spectrum: np.ndarray

    @classmethod
    def cap(cls, f_sky: float) -> "Footprint":
        """A single round patch."""
        return cls(f_sky, bin_averaged_d((0, 0), 0, np.arccos(1 - 2 * f_sky), 20_000) ** 2)

    def pair_fraction(self, lower: float, upper: float) -> float:
        """The share of pairs `lower` to `upper` arcmin apart that edges and holes leave."""
        ell_max = len(self.spectrum) - 1
        power = (2 * np.arange(ell_max + 1) + 1) * self.spectrum
        return power @ bin_averaged_d((0, 0), lower * ARCMIN, upper * ARCMIN, ell_max) / power.sum()
