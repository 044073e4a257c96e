"""The covariance of a measured file against many mocks: python benchmarks/mock_scatter.py [SKIES].

`sixpt measure` runs once, for the covariance. Each sky then gives four mocks on separate caps,
whose pairs mock_pairs.c sums exactly, and far faster for so few galaxies. It needs `cc`.
"""

import ctypes
import subprocess
import sys
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import healpy as hp
import numpy as np
from mocks import CONFIG, SETTINGS, compare_mean, describe_nulls, measure

import sixpt
from sixpt.measure.mock_sky import round_mask, scatter
from sixpt.measure.nulls import zero_sum_p_value
from sixpt.measure.points import nearest, patch_centres

FIRST_SEED = 1000  # apart from those of mocks.py
EDGES = np.geomspace(50, 180, 4) / 60  # [deg]; these and the next are mock_survey.yaml's
AREA, DENSITY, SHAPE_NOISE, CMB_NOISE = 5000, 3.6, 0.01, 5e-8  # [deg2], [deg^-2]
STRIP, CELL, CELLS = 1.5, 0.5, 720  # [deg] in dec and in ra, and the cells in a strip
COUNT, MAIN, OTHER = range(3)


class Catalogue:
    """Points near ra = 180 deg on the equator, sorted into cells."""

    def __init__(self, ra, dec, first=1.0, second=0.0):
        cells = ((dec + 90) // STRIP * CELLS + ra // CELL).astype(int)
        order = np.argsort(cells)
        self.starts = np.r_[0, np.cumsum(np.bincount(cells, minlength=int(180 / STRIP) * CELLS))]
        self.ra, self.dec, self.size = ra[order], dec[order], len(ra)
        angles = np.radians([self.ra, self.dec]).astype(np.float32)
        (ca, cd), (sa, sd) = np.cos(angles), np.sin(angles)
        values = [np.broadcast_to(each, ra.shape)[order] for each in (first, second)]
        frames = [cd * ca, cd * sa, sd, -sa, ca, 0 * ca, -sd * ca, -sd * sa, cd]
        self.columns = np.array([*frames, *values], dtype=np.float32)

    @cached_property
    def neighbours(self):
        """For each point and each strip within reach, the first cell and that after the last."""
        reach, strips = EDGES[-1], round(EDGES[-1] / STRIP)
        across = 1.01 * reach / np.cos(np.radians(self.dec))
        rows = (self.dec[:, None] + 90) // STRIP + np.arange(-strips, strips + 1)
        ends = np.c_[(self.ra - across) // CELL, (self.ra + across) // CELL + 1]
        return (rows[:, :, None] * CELLS + ends[:, None]).astype(int)


class Estimators:
    """Every row of the survey but C_kk, in order, and then the p-values of the two null tests."""

    def __init__(self, folder):
        source, library = Path(__file__).with_name("mock_pairs.c"), folder / "pairs.so"
        flags = "-O3", "-march=native", "-ffast-math", "-fPIC"
        subprocess.run(["cc", *flags, "-c", source, "-o", folder / "pairs.o"], check=True)
        subprocess.run(["cc", "-shared", folder / "pairs.o", "-o", library], check=True)
        self._sum, self._centres = ctypes.CDLL(str(library)).pair_sums, None
        self._sum.argtypes = [ctypes.c_long, ctypes.c_void_p] * 4 + [ctypes.c_void_p]

    def __call__(self, sources, lenses, randoms, kappa):
        if self._centres is None:
            self._centres = patch_centres(sources[0].columns[:3].T.astype(float), 50)
        patches = {s: nearest(s.columns[:3].T, self._centres)[0] for s in sources}

        def around(points, source):
            """The mean tangential shear, and each patch's part of the cross component."""
            sums = self.sums(1, points, source)
            parts = np.transpose([np.bincount(patches[source], x, 50) for x in sums[:, OTHER].T])
            return np.vstack([mean(sums), parts / sums[:, COUNT].sum(axis=0)])

        def share(a, b):
            return self.sums(0, a, b)[:, COUNT].sum(axis=0) / (a.size * (b.size - (a is b)))

        both = list(zip(lenses, randoms, strict=True))
        xi = [self.sums(2, a, b) for i, a in enumerate(sources) for b in sources[i:]]
        gamma = np.hstack([around(d, s) - around(r, s) for d, r in both for s in sources])
        w_sk = np.hstack([around(kappa, s) for s in sources])
        values = [*(mean(sums, part) for part in (MAIN, OTHER) for sums in xi), gamma[0]]
        values += [(share(d, d) - 2 * share(r, d)) / share(r, r) + 1 for d, r in both]
        values += [mean(self.sums(0, kappa, d)) - mean(self.sums(0, kappa, r)) for d, r in both]
        return np.hstack([*values, w_sk[0], *map(zero_sum_p_value, (gamma[1:], w_sk[1:]))])

    def sums(self, shears, a, b):
        spans, out = a.starts[b.neighbours], np.empty((b.size, 3, 3), np.float32)
        edges = np.float32((2 * np.sin(np.radians(EDGES) / 2)) ** 2)
        arguments = a.columns, a.size, b.columns, b.size, spans, spans.shape[1], edges, out
        self._sum(shears, *(x.ctypes.data if isinstance(x, np.ndarray) else x for x in arguments))
        return out.astype(float)


def mean(sums, part=MAIN):
    total = sums.sum(axis=0)
    return total[part] / total[COUNT]


def turned(nside):
    """The pixel that lies 0, 90, 180 and 270 deg east of each."""
    ra, dec = hp.pix2ang(nside, np.arange(hp.nside2npix(nside)), lonlat=True)
    return [hp.ang2pix(nside, ra + turn, dec, lonlat=True) for turn in range(0, 360, 90)]


def mocks(sky, cmb_filter, seeds):
    """The sources, lenses, randoms and convergence pixels of each cap."""
    nside = SETTINGS["cmb.nside"]
    expected = round_mask(sky.nside, AREA / 41252.96) * hp.nside2pixarea(sky.nside, True) * DENSITY
    near = hp.query_disc(nside, (-1, 0, 0), np.radians(44.5))
    caps = list(zip(turned(sky.nside), turned(nside), strict=True))
    for seed in seeds:
        rng = np.random.default_rng(seed)
        *galaxies, (_, kappa) = sky.draw(rng).items()
        shears = [sky.shear(alm) for tracer, alm in galaxies if tracer.kind == "source"]
        densities = [sky.density(*each) for each in galaxies if each[0].kind == "lens"]
        kappa = hp.alm2map(
            hp.almxfl(kappa + sky.white_alm(rng) * CMB_NOISE**0.5, cmb_filter), nside
        )
        for fine, coarse in caps:
            sources = []
            for shear in shears:
                pixels, ra, dec = scatter(expected, rng)
                shapes = shear[:, fine[pixels]] + rng.normal(0, SHAPE_NOISE, (2, len(pixels)))
                sources.append(Catalogue(ra, dec, *(shapes - shapes.mean(axis=1, keepdims=True))))
            yield (
                sources,
                [Catalogue(*scatter(expected * each[fine], rng)[1:]) for each in densities],
                [Catalogue(*scatter(2 * expected, rng)[1:]) for _ in densities],
                Catalogue(*hp.pix2ang(nside, near, lonlat=True), kappa[coarse[near]]),
            )


def main(skies):
    survey = sixpt.MockSurvey(CONFIG, randoms=2)
    with TemporaryDirectory() as name:
        survey.write(folder := Path(name))
        measure(folder)
        probes = ["xi_plus", "xi_minus", "gamma_t", "w", "w_gk", "w_sk"]
        analysis, estimate = sixpt.load(folder / "fit.yaml", {"probes": probes}), Estimators(folder)
        drawn = mocks(survey._sky, analysis.survey.cmb_filter, FIRST_SEED + np.arange(skies))
        results = np.array([estimate(*mock) for mock in drawn])
        compare_mean(analysis, results[:, :-2])
    describe_nulls(results[:, -2:])


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
