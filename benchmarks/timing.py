"""The unit of time in every benchmark: one call of CAMB 2.0.5 on one thread, in the same run.

CAMB's speed changes greatly between versions, so the unit has its own copy:

    pip install --no-deps --target benchmarks/.unit camb==2.0.5
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

SIXPT = ("-c", "from sixpt.cli.app import main; main()")  # Python's arguments for the command


class Timed(NamedTuple):
    seconds: float
    gigabytes: float
    status: int
    output: str


def best_of(function, repeats=5, calls=1):
    """Seconds for one call of `function`: the least of `repeats` means over `calls`."""

    def once():
        start = time.perf_counter()
        for _ in range(calls):
            function()
        return (time.perf_counter() - start) / calls

    return min(once() for _ in range(repeats))


def timed_process(arguments, cache_folder, folder, core=None):
    """Wall-clock seconds and peak GB of Python with these arguments, from start to exit."""
    environment = os.environ | {"SIXPT_CACHE": str(cache_folder)}
    if "SIXPT_DATA" in environment:
        environment["SIXPT_DATA"] = str(Path(environment["SIXPT_DATA"]).resolve())
    pinned = [] if core is None else ["taskset", "-c", str(core)]
    command, start = [*pinned, sys.executable, *map(str, arguments)], time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        return Timed(
            time.perf_counter() - start, usage.ru_maxrss / 1e6, process.returncode, log.read()
        )


@cache
def camb_call_seconds(installed=False):
    """With `installed`, the same call in the CAMB that sixpt itself uses."""
    unit = Path(__file__).parent / ".unit"
    if not unit.exists():
        sys.exit(__doc__)
    environment = os.environ | {
        "OMP_NUM_THREADS": "1",
        "PYTHONPATH": "" if installed else str(unit),
    }
    return float(subprocess.check_output([sys.executable, __file__], env=environment))


def use_one_core():
    """Call before importing JAX or NumPy's thread pools start."""
    os.environ["OMP_NUM_THREADS"] = "1"
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def _camb_call():
    import camb

    settings = camb.set_params(
        H0=67.32,
        ombh2=0.0181,
        omch2=0.1172,
        mnu=0.06,
        num_massive_neutrinos=3,
        nnu=3.046,
        As=2.1e-9,
        ns=0.966,
        WantCls=False,
        halofit_version="takahashi",
    )
    settings.set_matter_power(np.linspace(4, 0, 100), kmax=20, nonlinear=True, silent=True)
    camb.get_results(settings)


if __name__ == "__main__":
    print(best_of(_camb_call, repeats=2))
