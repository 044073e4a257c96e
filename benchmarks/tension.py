"""The tension metric against exact answers, and its time.

python benchmarks/tension.py [--samples N] [--levels SIGMA...]
"""

import argparse
import sys
import time
from pathlib import Path

import timing

timing.use_one_core()

import numpy as np  # noqa: E402

from sixpt.inference.tension import WeightedChain, flow_tension, gaussian_tension  # noqa: E402

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import known_tensions  # noqa: E402


def measure(case, exact, samples, seed):
    """The flow's error, its stated uncertainty, the Gaussian's error, and CPU seconds."""
    pair = known_tensions.chains(case, exact, samples, seed)
    chains = [WeightedChain(points.T, np.ones(samples)) for points in pair]
    start = time.process_time()
    flow = flow_tension(*chains)
    seconds = time.process_time() - start
    return flow.n_sigma - exact, flow.uncertainty, gaussian_tension(*chains) - exact, seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--samples", type=int, default=20_000)
    parser.add_argument("--levels", type=float, nargs="+", default=[0.5, 2, 3.5])
    options = parser.parse_args()
    print(f"error (uncertainty) [the Gaussian estimate's error] at {options.levels} sigma")
    results = []
    for case in known_tensions.CASES:
        row = [
            measure(case, x, options.samples, len(results) + i)
            for i, x in enumerate(options.levels)
        ]
        print(f"{case:22}", *("{:+.2f} ({:.2f}) [{:+.2f}] ".format(*x) for x in row), flush=True)
        results += row
    error, _, _, seconds = np.abs(results).max(axis=0)
    calls = seconds / timing.camb_call_seconds()
    print(f"largest error {error:.3f} sigma; slowest pair {seconds:.1f} s, {calls:.1f} CAMB calls")
