"""Time and peak memory of the covariance with all terms, on one core and from an empty cache.

python benchmarks/covariance_speed.py [CASE]...

Each case runs in its own process. Its time includes imports, compilation, the check for positive
definiteness and writing the cache. The DES cases need the data in SIXPT_DATA.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time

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
    "4x-des": simulated(10, 10, angles=angles(30)),
    "10x-des": simulated(19, 16, angles=angles(30)),
}


def measure(case):
    use_one_core()
    import sixpt
    from sixpt.tasks.covariance import covariance_terms

    analysis = sixpt.load(*CASES[case])
    if case == "des-all":
        matrix = covariance_terms(analysis, all_rows=True).matrix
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
        main(sys.argv[1:] or CASES)
