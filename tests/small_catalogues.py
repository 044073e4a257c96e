"""Small catalogues for the tests of `sixpt measure` and `sixpt psf`, and sums over their pairs."""

import json

import numpy as np
from astropy.table import Table

ANGLES = {"min_arcmin": 40, "max_arcmin": 280, "bins": 3}
EDGES = np.geomspace(40, 280, 4)
EXACT = {"bin_slop": 0, "angle_slop": 0}


def positions(rng, count):
    """About 100 deg2 across ra = 0, far enough south that north turns between galaxies."""
    ra, dec = rng.uniform(-10, 10, count) % 360, rng.uniform(-65, -55, count)
    return {"ra": ra, "dec": dec, "weight": rng.uniform(0.5, 2, count)}


def save(path, columns):
    Table(columns).write(path, overwrite=True)
    return path.name


def save_config(path, entries):
    path.write_text(json.dumps(entries))
    return path


def select(columns, chosen):
    return {key: column[chosen] for key, column in columns.items()}


class Pairs:
    """Every ordered pair, by spherical trigonometry alone."""

    def __init__(self, one, other):
        ra1, dec1 = (np.radians(one[key])[:, None] for key in ("ra", "dec"))
        ra2, dec2 = (np.radians(other[key])[None] for key in ("ra", "dec"))
        cosine = np.sin(dec1) * np.sin(dec2) + np.cos(dec1) * np.cos(dec2) * np.cos(ra2 - ra1)
        self.bin = np.digitize(np.degrees(np.arccos(cosine.clip(-1, 1))) * 60, EDGES) - 1
        self.weight = np.outer(one["weight"], other["weight"])
        self._turns = _turn(ra1, dec1, ra2, dec2), _turn(ra2, dec2, ra1, dec1)

    def sum(self, values=1.0):
        products = self.weight * values
        return np.array([products[self.bin == index].sum() for index in range(len(EDGES) - 1)])

    def mean(self, values):
        return self.sum(values) / self.sum()

    def first(self, shear):
        """Tangential + i cross."""
        return -shear[:, None] * self._turns[0]

    def second(self, shear):
        return -shear[None] * self._turns[1]

    def xi(self, one, other):
        first, second = self.first(one), self.second(other)
        return self.mean(first * second.conj()).real, self.mean(first * second).real


def _turn(ra, dec, to_ra, to_dec):
    """exp(-2i phi), where phi is the direction of the other point, from west through north."""
    east = np.cos(to_dec) * np.sin(to_ra - ra)
    north = np.cos(dec) * np.sin(to_dec) - np.sin(dec) * np.cos(to_dec) * np.cos(to_ra - ra)
    return np.exp(-2j * np.arctan2(north, -east))
