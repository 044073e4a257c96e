"""Checks that catalogues and masks cover the same sky, before any pair is counted."""

from collections.abc import Sequence

import numpy as np

from sixpt.measure.points import Points
from sixpt.runtime.errors import DataError
from sixpt.survey.footprint import FULL_SKY_DEG2

_MOST_MISPLACED = 0.3  # of the weight, beyond shot noise; clustering moves far less
_MOST_OUTSIDE = 0.1


def check_randoms(lenses: Points, randoms: Points) -> None:
    if (share := _misplaced(lenses, randoms)) > _MOST_MISPLACED:
        raise DataError(
            f"{lenses.name} and {randoms.name} do not cover the same footprint: at least "
            f"{share:.0%} of their weight is in different patches. Check both files."
        )


def overlap_notes(catalogues: Sequence[Points]) -> list[str]:
    """Each is compared with the first."""
    notes, first = [], catalogues[0]
    for other in catalogues[1:]:
        if not np.any(first.patch_weight * other.patch_weight):
            raise DataError(
                f"The footprints of {first.name} and {other.name} do not overlap. Check the "
                "columns and unit of ra and dec."
            )
        if _misplaced(first, other) > _MOST_MISPLACED:
            notes.append(
                f"{first.name} and {other.name} cover different areas, but densities and the "
                "computed covariance take one footprint for all."
            )
    return notes


def mask_notes(points: Points, coverage: np.ndarray, mask: object) -> list[str]:
    """`coverage` is the mask's value at a sample of the points."""
    if (outside := float(np.mean(coverage == 0))) > _MOST_OUTSIDE:
        raise DataError(
            f"{outside:.0%} of {points.name} lie outside the mask {mask}. Check that it is "
            "equatorial, and the columns and unit of ra and dec."
        )
    return [f"{outside:.1%} of {points.name} lie outside the mask, and are kept."] * (
        outside > 0.01
    )


def check_extent(sample: np.ndarray, f_sky: float) -> None:
    """Radians that are read as degrees shrink a survey 3000 times."""
    centre = sample.mean(axis=0)
    extent = (1 - np.min(sample @ centre) / np.linalg.norm(centre)) / 2
    if extent < f_sky / 2:
        raise DataError(
            f"footprint: is {f_sky * FULL_SKY_DEG2:.4g} deg2, but the catalogues lie within "
            f"{extent * FULL_SKY_DEG2:.3g} deg2. Check the area, and the unit of ra and dec."
        )


def _misplaced(one: Points, other: Points) -> float:
    difference = one.patch_weight / one.weight - other.patch_weight / other.weight
    noise = len(difference) * (1 / one.effective_count + 1 / other.effective_count)
    return float(np.abs(difference).sum() - np.sqrt(noise)) / 2
