"""A sixpt run against nautilus, which shares its likelihood and prior but not its sampler.

    sixpt run des-y3-planck-pr4 --set probes=shear --out RUN
    python benchmarks/nested.py RUN [--live 1000] [--ess 4000]

It prints each parameter's shift in sigma, the shift's Monte Carlo error, and the ratio of widths.
"""

import argparse
import runpy
import time
from pathlib import Path

import numpy as np

import sixpt
from sixpt.tasks.stored import analysis_of, highest_sample

EXAMPLE = Path(__file__).parents[1] / "examples" / "nautilus_evidence.py"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--live", type=int, default=1000)
    parser.add_argument("--ess", type=int, default=4000)
    parser.add_argument("--networks", type=int, default=2)
    parser.add_argument("--verbose", action="store_true")
    options = parser.parse_args()
    run = sixpt.load_run(options.run)
    highest_sample(analysis := analysis_of(run), run)
    nested = runpy.run_path(str(EXAMPLE))["nested"]
    log_z, samples, weights = nested(
        analysis, options.live, options.ess, options.networks, verbose=options.verbose
    )
    size = weights.sum() ** 2 / (weights @ weights)
    print(f"ln Z = {log_z:.2f}, ESS = {size:.0f}, {time.process_time():.0f} s of CPU")
    print(f"{'parameter':16}{'shift [sd]':>11}{'error':>8}{'sd ratio':>10}   (sixpt less nautilus)")
    shifts, ratios = {}, {}
    for name, ours in run.revealed().samples.items():
        mean = np.average(samples[name], weights=weights)
        sd = np.cov(samples[name], aweights=weights) ** 0.5
        shifts[name], ratios[name] = (ours.mean() - mean) / sd, ours.std() / sd
        error = np.sqrt(1 / size + 1 / run.summary["parameters"][name]["ess"])
        print(f"{name:16}{shifts[name]:+11.3f}{error:8.3f}{ratios[name]:10.3f}")
    shifted = max(shifts, key=lambda name: abs(shifts[name]))
    stretched = max(ratios, key=lambda name: abs(ratios[name] - 1))
    print(f"Largest shift: {shifts[shifted]:+.3f} sd, in {shifted}.")
    print(f"Worst ratio of widths: {ratios[stretched]:.3f}, in {stretched}.")


if __name__ == "__main__":
    main()
