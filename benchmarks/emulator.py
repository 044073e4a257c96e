"""The emulator of the paper's baseline: the time to train it, its accuracy and its speed.

    SIXPT_DATA=DATA python benchmarks/emulator.py FILE [--validate] [--run FOLDER]

FILE is trained first if it is absent, on every core. --validate tests it on 10,000 fresh points,
drawn with the covariance of the run in FOLDER if one is given. Speeds are those of one core.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import timing

PRESET = "des-y3-planck-pr4"


def command(*arguments):
    main = "from sixpt.cli.app import main; main()"
    subprocess.run([sys.executable, "-c", main, "emulator", *map(str, arguments)], check=True)


def train(path):
    start = time.perf_counter()
    command("train", PRESET, "--out", path)
    seconds = time.perf_counter() - start
    print(f"Training: {seconds:.0f} s, {seconds / timing.camb_call_seconds():.0f} CAMB calls")


def speed(path):
    """Each model's best batch size counts."""
    timing.use_one_core()
    import jax

    import sixpt

    def seconds_per_point(analysis, batch):
        rng = np.random.default_rng(0)
        points = {
            name: analysis.fiducial[name] + 1e-3 * rng.random(batch) for name in analysis.sampled
        }
        function = jax.jit(jax.vmap(jax.value_and_grad(analysis.log_posterior)))
        points = jax.device_put(points)
        assert np.isfinite(function(points)[0]).all()
        calls = max(64 // batch, 2)
        return timing.best_of(lambda: jax.block_until_ready(function(points)), 10, calls) / batch

    best = {}
    for name, overrides, batches in [
        ("exact", {}, (1, 32)),
        ("emulator", {"emulator": path}, (1, 8, 128)),
    ]:
        analysis = sixpt.load(PRESET, overrides)
        times = {batch: seconds_per_point(analysis, batch) for batch in batches}
        for batch, seconds in times.items():
            print(f"{name}, batches of {batch}: {1e6 * seconds:.1f} us for a value and gradient")
        best[name] = min(times.values())
    print(f"The emulator is {best['exact'] / best['emulator']:.1f} times faster.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--validate", action="store_true")
    parser.add_argument("--run")
    options = parser.parse_args()
    if not options.file.exists():
        train(options.file)
    if options.validate:
        command("validate", PRESET, options.file, *(["--run", options.run] if options.run else []))
    speed(options.file)
