"""Campaigns on the paper's baseline, with an emulator from `sixpt emulator train`.

    SIXPT_DATA=DATA python benchmarks/campaign.py EMULATOR --out DIR [--accuracy]

It times 100 simulated analyses, reweighted to the exact model, from an empty cache. --accuracy
instead compares chains that are not reweighted with the exact model's.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from timing import SIXPT, camb_call_seconds, timed_process

SIMULATED = {"data": {"simulate": {}}, "baryons.prior": "wide"}
DATA = {
    "real": {},
    "gravity": SIMULATED,
    "Eagle": SIMULATED | {"baryons.data_scenario": "Eagle"},
    "Illustris": SIMULATED | {"baryons.data_scenario": "Illustris"},
}


def hundred():
    """25 truths in feedback x 2 nonlinear spectra x 2 priors."""
    scenarios = [f"spk:{y:.2f}" for y in np.linspace(0.34, 0.8, 24)]
    truths = {"baryons": scenarios, "nonlinear": ["hmcode2020"]}
    choices = {prior: {"set": {"baryons.prior": prior}} for prior in ("wide", "baryon_fraction")}
    return {"simulations": {"emulator": "given", "truths": truths, "choices": choices}}


def accuracy():
    runs, numbers = {}, []
    for name, settings in DATA.items():
        runs[name] = {"set": settings}
        runs[f"{name}-emulated"] = {
            "set": settings | {"sampler.reweight": False},
            "emulator": "given",
        }
        pair = {"kind": "shift", "runs": [name, f"{name}-emulated"]}
        numbers += [
            pair | {"label": f"{name}: {p}", "parameter": p} for p in ("S8", "Omega_m", "Q1")
        ]
    return {"runs": runs, "parts": {"shifts": {"title": "Shifts in sd", "numbers": numbers}}}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("emulator", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--accuracy", action="store_true")
    options = parser.parse_args()
    (folder := options.out.resolve()).mkdir(parents=True)
    shared = {
        "config": "des-y3-planck-pr4",
        "emulators": {"given": {"file": str(options.emulator.resolve())}},
    }
    (folder / "campaign.yaml").write_text(
        json.dumps(shared | (accuracy() if options.accuracy else hundred()))
    )
    run = timed_process(
        [*SIXPT, "campaign", "campaign.yaml", "--out", "out"], folder / "cache", folder
    )
    summaries = [json.loads(path.read_text()) for path in folder.rglob("summary.json")]
    print(run.output[run.output.find("Shifts in sd") :] if options.accuracy else run.output[-1000:])
    print(
        f"{sum(summary['converged'] for summary in summaries)} converged analyses in "
        f"{run.seconds:.0f} s = {run.seconds / camb_call_seconds():.0f} CAMB calls"
    )


if __name__ == "__main__":
    main()
