"""Pairs of posteriors whose parameter-difference tension is known, by convolution on a grid.

Each posterior is a product of blocks of one or two parameters. The benchmark uses these too.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.optimize import brentq
from scipy.signal import fftconvolve
from scipy.stats import norm


class Banana(NamedTuple):
    """A Gaussian with y += bend (x^2 - 1), which is then turned through `angle`."""

    sd: tuple[float, float]
    bend: float = 0.0
    angle: float = 0.0

    def turn(self):
        c, s = np.cos(self.angle), np.sin(self.angle)
        return np.array([[c, -s], [s, c]])

    def draw(self, rng, n):
        x, y = rng.standard_normal((2, n))
        return self.turn() @ [self.sd[0] * x, self.sd[1] * y + self.bend * (x**2 - 1)]

    def density(self, points):
        x, y = np.tensordot(self.turn().T, points, 1)
        x = x / self.sd[0]
        return np.exp(-0.5 * (x**2 + ((y - self.bend * (x**2 - 1)) / self.sd[1]) ** 2))


class Lensing(NamedTuple):
    """Omega_m and sigma8 from cosmic shear: log-normal, along a power law. Shifted and scaled."""

    spread: float = 0.22
    thickness: float = 0.03

    def draw(self, rng, n):
        u, v = rng.standard_normal((2, n))
        logs = [self.spread * u, self.thickness * v - self.spread * u / 2]
        return np.expm1(logs) * np.array([[4], [8]])

    def density(self, points):
        x, y = np.log(np.maximum([1 + points[0] / 4, 1 + points[1] / 8], 1e-9))
        return np.exp(-0.5 * ((x / self.spread) ** 2 + ((y + x / 2) / self.thickness) ** 2) - x - y)


class Line(NamedTuple):
    """One parameter: Gaussian, or flat within plus or minus `width`."""

    width: float
    flat: bool = False

    def draw(self, rng, n):
        return self.width * (rng.uniform(-1, 1, (1, n)) if self.flat else rng.normal(size=(1, n)))

    def density(self, points):
        x = points[0] / self.width
        return 1.0 * (np.abs(x) <= 1) if self.flat else np.exp(-0.5 * x**2)


_PLAIN = (Line(1.0), Line(0.7))
_ELLIPSES = (Banana((1, 0.4), angle=0.5), Banana((0.8, 0.5), angle=-0.6))
_BANANA = (Banana((1, 0.4), 0.5), Banana((0.4, 0.4)))
_BANANAS = (Banana((1, 0.4), 0.4), Banana((0.8, 0.4), 0.3, angle=1.0))
_SHEAR = (Lensing(), Banana((0.12, 0.08), angle=0.4))
_FLAT = (Line(2.0, flat=True), Line(0.2))

# Each case: its pairs of blocks, and the direction in which the second posterior is moved.
CASES = {
    "Gaussian, 1": ((_PLAIN,), (1,)),
    "Gaussian, 2": ((_ELLIPSES,), (1, 1)),
    "Gaussian, 6": ((_ELLIPSES, _ELLIPSES, _PLAIN, _PLAIN), (1, 1, -1, 0.5, 1, 0)),
    "banana, from outside": ((_BANANA,), (0.3, -1)),
    "banana, from inside": ((_BANANA,), (0.1, 1)),
    "banana, by its tip": ((_BANANA,), (1, 0.6)),
    "two bananas": ((_BANANAS,), (-0.5, -1)),
    "banana, 5": ((_BANANA, _ELLIPSES, _PLAIN), (0.6, -1, 0.3, 0.3, 0.5)),
    "three bananas, 4": ((_BANANA, _BANANAS), (1, -0.5, -0.5, -1)),
    "shear and CMB": ((_SHEAR,), (0.5, 1)),
    "shear and CMB, 5": ((_SHEAR, _FLAT, _FLAT, _FLAT), (0.5, 1, 0.3, -0.3, 0)),
}


@cache
def _convolved(pair):
    """ln p of one block's difference as a function, and at many draws."""
    rng = np.random.default_rng(0)
    draws = pair[0].draw(rng, 2_000_000) - pair[1].draw(rng, 2_000_000)
    axis, step = np.linspace(-16, 16, 1281, retstep=True)
    grid = np.array(np.meshgrid(*[axis] * len(draws), indexing="ij"))
    density = fftconvolve(pair[0].density(grid), pair[1].density(-grid), mode="same")
    logs = np.log(np.maximum(density / density.max(), 1e-14))

    def log_density(points):
        return map_coordinates(logs, (points - axis[0]) / step, order=1, cval=-40)

    return log_density, log_density(draws), len(draws)


@cache
def offset(case, n_sigma):
    """The shift of the second posterior that makes the exact tension `n_sigma`."""
    pairs, direction = CASES[case]
    functions, at_draws, sizes = zip(*map(_convolved, pairs), strict=True)
    rng = np.random.default_rng(1)
    level = np.quantile(sum(map(rng.permutation, at_draws)), 2 * norm.sf(n_sigma))
    parts = np.split(np.array(direction, float)[:, None], np.cumsum(sizes)[:-1])

    def excess(scale):
        return sum(f(scale * part)[0] for f, part in zip(functions, parts, strict=True)) - level

    return brentq(excess, 0, 15) * np.array(direction)


def chains(case, n_sigma, n, seed):
    """Two arrays of (n, parameters)."""
    rng = np.random.default_rng(seed)
    first, second = (np.vstack([p[i].draw(rng, n) for p in CASES[case][0]]).T for i in (0, 1))
    return first, second + offset(case, n_sigma)
