"""The noise that TreeCorr's bin_slop adds to gamma_t and w: python benchmarks/bin_slop.py.

Unclustered points on a plane are counted exactly, and again with each tolerance. Small squares of
the second catalogue are the samples. Lengths are in units of the largest angle.
"""

from itertools import pairwise

import numpy as np
import treecorr

from sixpt.measure.tolerance import added_noise, quiet_bin_slop

WIDTH, BINS = 0.23, 3  # in ln(theta)
EDGES = np.exp(WIDTH * np.arange(-BINS, 1))
# Lenses in a unit square, randoms for each, and the side and number across of the sampled area.
CASES = [(9400, 2, 0.5, 9), (2500, 10, 0.6, 9)]  # 9400 is 0.15 per square arcmin at 250'


def scatter(rng, density, side, across):
    """A catalogue with a margin of 1, and those of the squares inside."""
    x, y = rng.uniform(-1, side + 1, (2, int(density * (side + 2) ** 2)))
    inside = (x > 0) & (x < side) & (y > 0) & (y < side)
    square = np.where(inside, x * across // side * across + y * across // side, -1)
    order = np.argsort(square)
    starts = np.searchsorted(square[order], np.arange(across**2 + 1))
    parts = [slice(None), *(order[low:high] for low, high in pairwise(starts))]
    g1, g2 = rng.normal(size=(2, len(x)))
    return [treecorr.Catalog(x=x[p], y=y[p], g1=g1[p], g2=g2[p]) for p in parts]


def count(lenses, randoms, sources, ratio, bin_slop):
    """The numerators of gamma_t and w, by square and bin."""
    settings = {"min_sep": EDGES[0], "max_sep": 1, "nbins": BINS, "min_top": 0, "max_top": 0}

    def sums(first, second):
        kind, name = ("NG", "raw_xi") if second is sources else ("NN", "weight")
        correlation = getattr(treecorr, f"{kind}Correlation")
        for square in second[1:]:
            counter = correlation(**settings, bin_slop=bin_slop, angle_slop=0.1)
            counter.process_cross(first[0], square, num_threads=1)
            yield getattr(counter, name)

    def around(second):
        return np.array([*sums(lenses, second)]) - np.array([*sums(randoms, second)]) / ratio

    return np.array([around(sources), around(lenses) - around(randoms) / ratio])


def compare(density, ratio, side, across):
    rng, noise_density = np.random.default_rng(0), density / (1 + 1 / ratio)
    catalogues = [scatter(rng, density * factor, side, across) for factor in (1, ratio, 2)]
    exact = count(*catalogues, ratio, 0)
    print(f"{density} lenses, {ratio} randoms each: squared error over shot noise, by bin")
    for bin_slop in (0.05 / WIDTH, quiet_bin_slop(EDGES, noise_density)):
        error = count(*catalogues, ratio, bin_slop) - exact
        gamma_t, w = np.round(np.mean(error**2, axis=1) / np.mean(exact**2, axis=1), 3)
        expected = added_noise(bin_slop, EDGES, noise_density)
        print(f"  bin_slop {bin_slop:.3f}: gamma_t {gamma_t}, w {w}; expected {expected:.3f}")


if __name__ == "__main__":
    for case in CASES:
        compare(*case)
