"""Each command and its Python counterpart on one core, from start-up to exit, as a Markdown table.

    SIXPT_DATA=DATA python benchmarks/commands.py [--surveys ...] [--commands ...]

A cell is "command cold / warm (Python cold / warm)" in seconds. Cold is an empty cache, and warm is
the same work again. As many cells are timed at once as there are cores.
"""

import argparse
import os
import queue
import shlex
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from timing import SIXPT, timed_process

SURVEYS = ("demo", "des-y3-planck-pr4", "lsst-y1-so")
# The command's arguments, and the same in Python. `a` is the analysis of {config}; `kept` holds the
# outputs of the commands above it.
COMMANDS = {
    "inspect": ("inspect {config}", "print(sixpt.inspect('{config}'))"),
    "predict": ("predict {config}", "sixpt.prediction_table(a())"),
    "simulate": (
        "simulate {config} --out data.fits",
        "sixpt.convert(sixpt.simulate(a()), 'data.fits')",
    ),
    "convert": (
        "convert {kept}/data.fits data.hdf5",
        "sixpt.convert('{kept}/data.fits', 'data.hdf5')",
    ),
    "init": ("init {kept}/data.fits", "sixpt.starter_config('{kept}/data.fits')"),
    "covariance": (
        "covariance {config} --out covariance",
        "sixpt.covariance_terms(a()).save('c.npz')",
    ),
    "check": ("check {config}", "sixpt.check(a())"),
    "forecast": ("forecast {config}", "sixpt.forecast(a())"),
    "fit": ("fit {config}", "sixpt.fit(a())"),
    "profile": ("profile {config} S8", "sixpt.profile(a(), 'S8')"),
    "baryons amplitudes": (
        "baryons amplitudes {config} spk:0.5",
        "from sixpt.tasks import baryons; baryons.project(a(), 'spk:0.5')",
    ),
    "run": ("run {config} --out run", "a().sample('run')"),
    "plot": ("plot {kept}/run --out run.png", "sixpt.plot('{kept}/run').savefig('run.png')"),
    "tension": (
        "tension {kept}/run {kept}/run/chain",
        "sixpt.tension(['{kept}/run', '{kept}/run/chain'])",
    ),
}
NEEDS = {"convert": "simulate", "init": "simulate", "plot": "run", "tension": "run"}
PRELUDE = "import sixpt; a = lambda: sixpt.load('{config}'); "


def cell(command, config, kept, core):
    line, code = (text.format(config=config, kept=kept) for text in COMMANDS[command])
    ways = {
        "cli": [*SIXPT, *shlex.split(line)],
        "python": ["-c", PRELUDE.format(config=config) + code],
    }
    seconds = []
    for way, arguments in ways.items():
        with tempfile.TemporaryDirectory() as name:
            for state in ("cold", "warm"):
                (folder := Path(name) / state).mkdir()
                run = timed_process(arguments, Path(name) / "cache", folder, core)
                if run.status:
                    return f"failed: {run.output.strip().splitlines()[-1]}"
                seconds.append(run.seconds)
            if way == "cli":
                shutil.copytree(folder, kept, dirs_exist_ok=True)
    return "{:.1f} / {:.1f} ({:.1f} / {:.1f})".format(*seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--surveys", nargs="+", default=SURVEYS)
    parser.add_argument("--commands", nargs="+", default=list(COMMANDS), choices=COMMANDS)
    options, cores, cells = parser.parse_args(), queue.Queue(), {}
    for core in os.sched_getaffinity(0):
        cores.put(core)

    def measure(command, config, kept):
        if command in NEEDS:
            cells[NEEDS[command], config].result()
        try:
            return cell(command, config, kept, core := cores.get())
        finally:
            cores.put(core)

    print(f"| Command | {' | '.join(options.surveys)} |\n|---|{'---|' * len(options.surveys)}")
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(cores.qsize()) as pool:
        for command in options.commands:
            for number, config in enumerate(options.surveys):
                cells[command, config] = pool.submit(
                    measure, command, config, Path(name) / str(number)
                )
        for command in options.commands:
            row = (cells[command, config].result() for config in options.surveys)
            print(f"| `{command}` | {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
