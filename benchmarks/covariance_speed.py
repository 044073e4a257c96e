"""Time and peak memory of the covariance with all terms, on one core and from an empty cache.

python benchmarks/covariance_speed.py [CASE]...

Each case runs in its own process. Its time includes imports, compilation, the check for positive
definiteness and writing the cache. The DES cases need the data in SIXPT_DATA. The largest
case, 10x-all, takes minutes and 6 GB, and runs only when named.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace

from timing import camb_call_seconds, use_one_core

CMB_MAP = {"beam_fwhm_arcmin": 0, "l_min": 8, "l_max": 5000}


def simulated(lenses, sources, **survey):
    """The demo with more bins, LSST's depth and area, and no cuts but at the CMB map's beam."""
    real_space = "angles" in survey
    return "demo", {
        "survey.angles": None,
        "survey.lenses": {"smail": {"z0": 0.28, "alpha": 0.9, "sigma_z": 0.03, "edges": [
            0.2 + i / lenses for i in range(lenses + 1)
        ]}},
        "survey.sources": {"smail": {"z0": 0.11, "alpha": 0.68, "sigma_z": 0.05, "bins": sources}},
        "survey.cmb_map": CMB_MAP if real_space else None,
        **{f"survey.{key}": value for key, value in survey.items()},
        "cuts": {"scales": [
            {"probe": probe, "unit": "arcmin", "min": 10} for probe in ("w_gk", "w_sk") * real_space
        ]},
        "covariance.footprint": {"area_deg2": 14_300},
        "covariance.shape_noise_per_component": [0.26] * sources,
        "covariance.source_density_per_arcmin2": [27 / sources] * sources,
        "covariance.lens_density_per_arcmin2": [26 / lenses] * lenses,
        **{f"parameters.bias_{i}": 1.1 + 0.6 * i / lenses for i in range(1, lenses + 1)},
    }  # fmt: skip


def angles(bins):
    return {"min_arcmin": 2.5, "max_arcmin": 250, "bins": bins}


BANDS = {"min": 20, "max": 3000, "bins": 20}
CASES = {
    "des-kept": ("des-y3-planck-pr4", {}),
    "des-all": ("des-y3-planck-pr4", {}),
    "lsst": simulated(10, 5, angles=angles(20)),
    "lsst-bands": simulated(10, 5, multipoles=BANDS, cross_clustering=True),
    "10x-kept": simulated(11, 10, angles=angles(30)),
    "10x-windows": simulated(15, 10, multipoles=BANDS | {"bins": 30}),
    "10x-all": simulated(19, 16, angles=angles(30)),
}


def with_own_windows(analysis):
    """The worst case for band powers: each row has its own window, which spans every multipole."""
    import numpy as np

    from sixpt.assembly.noise import build_noise, build_sky
    from sixpt.covariance.analytic import Analytic
    from sixpt.covariance.checks import check_positive_definite
    from sixpt.survey.footprint import Sky
    from sixpt.survey.survey import Band

    section, rows, ell = analysis.config.covariance, analysis.rows, np.arange(4000)
    bands = {
        row: Band(1 / (1 + (2 * (ell - row.scale) / (row.upper - row.lower + 1)) ** 4))
        for row in rows
    }
    survey, sky = replace(analysis.survey, bands=bands), build_sky(section, rows)
    sky = Sky(*(replace(area, is_shape_known=True) for area in (sky.galaxies, sky.cmb, sky.both)))
    analytic = Analytic(survey, analysis.fiducial)
    matrix = analytic.covariance(section.terms, build_noise(section, survey), sky)
    check_positive_definite(matrix, rows, "The covariance")
    return matrix


def measure(case):
    use_one_core()
    import sixpt
    from sixpt.tasks.covariance import covariance_terms

    analysis = sixpt.load(*CASES[case])
    if case == "des-all":
        matrix = covariance_terms(analysis, all_rows=True).matrix
    elif case == "10x-windows":
        matrix = with_own_windows(analysis)
    else:
        matrix = analysis.covariance
    print(len(matrix), time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


def main(cases):
    unit = camb_call_seconds()
    print(f"One CAMB call: {unit:.2f} s")
    print(f"{'case':<12}{'rows':>7}{'wall s':>9}{'CPU s':>8}{'CAMB calls':>12}{'peak GB':>9}")
    for case in cases:
        with tempfile.TemporaryDirectory() as cache:
            start = time.perf_counter()
            command = [sys.executable, __file__, "--measure", case]
            output = subprocess.check_output(command, env=os.environ | {"SIXPT_CACHE": cache})
            wall = time.perf_counter() - start
        rows, cpu, kilobytes = map(float, output.split())
        print(
            f"{case:<12}{rows:7.0f}{wall:9.1f}{cpu:8.1f}{wall / unit:12.1f}{kilobytes / 1e6:9.2f}"
        )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(sys.argv[2])
    else:
        main(sys.argv[1:] or list(CASES)[:-1])
