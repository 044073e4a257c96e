"""The CAMB runs of a fitting script: on every core or a Dask cluster, and kept for resuming."""

import argparse
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sixpt.runtime.files import atomic_file
from sixpt.runtime.parallel import run_tasks


def saved_runs(
    run: Callable[[Any], Mapping[str, Any]], jobs: Sequence | np.ndarray
) -> Iterator[dict[str, np.ndarray]]:
    """The arrays of `run(job)` for each job in turn. The command line says where to keep them."""
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path, help="keeps each run, so that the script can resume")
    parser.add_argument("--scheduler", help="the address of a Dask cluster to run CAMB on")
    options = parser.parse_args()
    paths = [options.folder / f"{number:05d}.npz" for number in range(len(jobs))]
    missing = [(path, job) for path, job in zip(paths, jobs, strict=True) if not path.exists()]
    # A lambda is sent whole, so workers need neither this file nor the folder.
    for (path, _), arrays in run_tasks(lambda item: run(item[1]), missing, options.scheduler):
        with atomic_file(path) as stream:
            np.savez(stream, **arrays)
    for path in paths:
        with np.load(path) as stored:
            yield dict(stored)
