"""CPU time and memory of the model and of data files, at DES's number of rows and at ten times it.

    python benchmarks/scaling.py [model] [fits] [hdf5] [dataset]

Each step runs in a process of its own, with an empty cache. Memory is the growth of its peak.
"""

import multiprocessing
import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import timing

timing.use_one_core()

import jax  # noqa: E402
import numpy as np  # noqa: E402

import sixpt  # noqa: E402
import sixpt.formats.sacc_writing  # noqa: E402
from sixpt.formats.datafile import DataFile  # noqa: E402
from sixpt.formats.files import read_data_file, write_data_file  # noqa: E402

SIZES = ((4, 15), (12, 22))  # source and lens bins, and angles


def analysis_of(bins, angles):
    parameters = {"Omega_b": 0.048, "H0": 69, "As_1e9": 2.1, "n_s": 0.97, "mnu": 0.06}
    parameters["Omega_m"] = {"fiducial": 0.3, "flat": [0.1, 0.9]}
    for i in range(1, bins + 1):
        parameters[f"bias_{i}"] = {"flat": [1, 2]}
        parameters[f"dz_lens_{i}"] = parameters[f"dz_source_{i}"] = {"gaussian": [0, 0.01]}
    overrides = {
        "survey.sources.gaussians": [[z, 0.15] for z in np.linspace(0.4, 1.2, bins).tolist()],
        "survey.lenses.gaussians": [[z, 0.06] for z in np.linspace(0.3, 0.9, bins).tolist()],
        "survey.angles.bins": angles,
        "covariance.shape_noise_per_component": [0.26] * bins,
        "covariance.source_density_per_arcmin2": [2] * bins,
        "covariance.lens_density_per_arcmin2": [0.15] * bins,
        "cuts": None,
        "baryons": None,
        "parameters": parameters,
    }
    return sixpt.load("demo", overrides)


def measured(label, function):
    def usage():
        return np.array([time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss])

    before = usage()
    function()
    seconds, kilobytes = usage() - before
    print(f"  {label:<28}{seconds:9.3f} s{kilobytes / 1e3:8.0f} MB", flush=True)


def model(size):
    analysis = analysis_of(*size)
    point = {name: analysis.fiducial[name] for name in analysis.sampled}
    gradient = jax.jit(jax.grad(lambda params: analysis.predict(params).sum()))
    for name, function in (("model", analysis.predict), ("gradient", gradient)):

        def evaluate(times, function=function):
            return lambda: [jax.block_until_ready(function(point)) for _ in range(times)]

        measured(f"{name}: build and compile", evaluate(1))
        measured(f"{name}: 100 calls", evaluate(100))


def write(size, path):
    survey = analysis_of(*size).survey
    values = np.random.default_rng(0).uniform(1e-6, 1e-5, len(survey.rows))
    covariance = np.outer(values, values)
    covariance[np.diag_indices(len(values))] *= 2
    data = DataFile(survey, values, covariance)
    measured(f"write {path.suffix}", lambda: write_data_file(data, path))


def read(path):
    measured(f"read {path.suffix}", lambda: read_data_file(path))


def alone(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(function, *arguments).result()


if __name__ == "__main__":
    for size in SIZES:
        with TemporaryDirectory() as folder:
            os.environ["SIXPT_CACHE"] = folder
            rows = len(analysis_of(*size).rows)
            print(f"{rows} rows, whose covariance takes {8e-6 * rows**2:.0f} MB", flush=True)
            for step in sys.argv[1:] or ("model", "fits", "hdf5", "dataset"):
                if step == "model":
                    alone(model, size)
                else:
                    alone(write, size, path := Path(folder) / f"data.{step}")
                    alone(read, path)
