"""Whole runs on every core, from start-up to the report, in seconds and in CAMB calls.

SIXPT_DATA=DATA python benchmarks/runs.py
"""

import json
import tempfile
from pathlib import Path

from timing import SIXPT, camb_call_seconds, timed_process

DES = ("run", "des-y3-planck-pr4")
# Arguments, the cache that it starts from, and the target in CAMB calls.
CASES = {
    "baseline, empty cache": (DES, "des", 60),
    "baseline, warm cache": (DES, "des", 30),
    "with P-ACT and DESI, empty cache": (
        (*DES, "--set", "external=[p-act,desi-dr2-bao-bbn]"),
        "all",
        None,
    ),
    "demo, empty cache": (("run", "demo"), "demo", 30),
}


def main():
    unit = camb_call_seconds()
    print(f"One CAMB call: {unit:.2f} s")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for number, (label, (arguments, cache, target)) in enumerate(CASES.items()):
            out = folder / f"run{number}"
            run = timed_process([*SIXPT, *arguments, "--out", out], folder / cache, folder)
            assert run.status == 0, run.output
            summary = json.loads((out / "summary.json").read_text())
            print(
                f"{label}: {run.seconds:.1f} s = {run.seconds / unit:.1f} calls (target {target}), "
                f"{run.gigabytes:.2f} GB, {summary['sampler']['gradients']} gradients kept"
            )
            for key in ("S8", "Omega_m") if summary["truth"] else ():
                found = summary["parameters"][key]
                shift = (found["mean"] - summary["truth"][key]) / found["sd"]
                print(f"  {key} lies {shift:+.2f} sd from its input")
        quick = {"--help": ["--help"], "a config error": [*DES, "--set", "probs=1", "--out", "x"]}
        for label, arguments in quick.items():
            seconds = min(timed_process([*SIXPT, *arguments], folder, folder)[0] for _ in range(3))
            print(f"{label}: {seconds:.2f} s (target 1)")


if __name__ == "__main__":
    main()
