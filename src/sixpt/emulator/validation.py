"""How far an emulator lies from the exact model."""

from dataclasses import dataclass

import numpy as np

THRESHOLD = 0.2  # in delta chi^2


@dataclass(frozen=True, repr=False)
class Validation:
    """`delta_chi2` is that of each point. `dropped` were drawn too, but are not among them."""

    delta_chi2: np.ndarray
    dropped: int
    temperature: float

    @property
    def share_above(self) -> float:
        """Of the points, above delta chi^2 = 0.2."""
        return float(np.mean(~(self.delta_chi2 <= THRESHOLD)))

    @property
    def median(self) -> float:
        return float(np.median(self.delta_chi2))

    def __repr__(self) -> str:
        return (
            f"{self.share_above:.2%} of {len(self.delta_chi2)} points at T = {self.temperature:g} "
            f"are above delta chi2 = {THRESHOLD}; the median is {self.median:.2g}."
        )


def delta_chi2(differences: np.ndarray, precision: np.ndarray) -> np.ndarray:
    return np.einsum("pr,pr->p", differences @ precision, differences)
