"""`sixpt measure` against bare TreeCorr: python benchmarks/measure.py [MILLIONS OF SOURCES ...].

Each is a whole process on one thread, from start-up to its result. They count the same pairs at the
same tolerances: 3x2pt of two source bins and one lens bin on 100 deg2, with 50 sources and 5
randoms for each lens. sixpt uses its 100 patches; the bare calls use none, so give no null tests.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

ANGLES = {"min_arcmin": 8, "max_arcmin": 80, "bins": 10}
BIN_SLOP = 0.43  # TreeCorr's own default for these bins


def write_inputs(sources):
    from astropy.table import Table

    rng, count = np.random.default_rng(0), int(sources)
    for name, rows in {"sources": count, "lenses": count // 50, "randoms": count // 10}.items():
        columns = {"ra": rng.uniform(30, 40, rows), "dec": rng.uniform(-5, 5, rows)}
        if name == "sources":
            columns |= {key: rng.normal(0, 0.26, rows).astype("f4") for key in ("e1", "e2")}
            columns |= {
                "w": rng.uniform(0.5, 1, rows),
                "bin": rng.integers(2, size=rows, dtype="i2"),
            }
        Table(columns, copy=False).write(f"{name}.fits")
    config = {
        "angles": ANGLES,
        "bin_slop": BIN_SLOP,
        "footprint": {"area_deg2": 100},
        "sources": {
            "file": "sources.fits",
            "columns": {"weight": "w", "bin": "bin"},
            "bins": [0, 1],
            "flip": "none",
            "redshifts": {"gaussians": [[0.6, 0.2], [1.0, 0.2]]},
        },
        "lenses": {"file": "lenses.fits", "redshifts": {"gaussians": [[0.3, 0.1]]}},
        "randoms": {"file": "randoms.fits"},
    }
    Path("measure.yaml").write_text(json.dumps(config))


def bare():
    import treecorr
    from astropy.io import fits

    def catalogue(rows, **more):
        more["config"] = {"num_threads": 1}
        return treecorr.Catalog(
            ra=rows["ra"], dec=rows["dec"], ra_units="deg", dec_units="deg", **more
        )

    def shapes(rows):
        g1, g2 = (rows[key] - np.average(rows[key], weights=rows["w"]) for key in ("e1", "e2"))
        return catalogue(rows, g1=g1, g2=g2, w=rows["w"])

    table = fits.getdata("sources.fits")
    one, two = (shapes(table[table["bin"] == number]) for number in (0, 1))
    lenses, randoms = (catalogue(fits.getdata(f"{name}.fits")) for name in ("lenses", "randoms"))
    settings = dict(zip(("min_sep", "max_sep", "nbins"), ANGLES.values(), strict=True))
    settings |= {"sep_units": "arcmin", "bin_slop": BIN_SLOP, "angle_slop": 0.1, "num_threads": 1}
    calls = {
        treecorr.GGCorrelation: [(one,), (one, two), (two,)],
        treecorr.NGCorrelation: [(a, b) for a in (lenses, randoms) for b in (one, two)],
        treecorr.NNCorrelation: [(lenses,), (randoms, lenses), (randoms,)],
    }
    for correlation, pairs in calls.items():
        for pair in pairs:
            correlation(**settings).process(*pair)


def cost(folder, *arguments):
    """CPU seconds and peak memory [GB] of a Python process."""
    process = subprocess.Popen(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )
    errors = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(errors.decode())
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6


def compare(millions):
    script = str(Path(__file__).resolve())
    command = (
        "-c",
        "from sixpt.cli.app import main; main()",
        "measure",
        "measure.yaml",
        "--out",
        "out",
    )
    with TemporaryDirectory() as folder:
        cost(folder, script, "write", str(int(millions * 1e6)))
        ours, theirs = cost(folder, *command), cost(folder, script, "bare")
    print(
        f"{millions:g} million sources: sixpt {ours[0]:.1f} CPU s and {ours[1]:.2f} GB; TreeCorr "
        f"{theirs[0]:.1f} CPU s and {theirs[1]:.2f} GB; ratio {ours[0] / theirs[0]:.2f}"
    )


if __name__ == "__main__":
    if sys.argv[1:2] == ["write"]:
        write_inputs(sys.argv[2])
    elif sys.argv[1:] == ["bare"]:
        bare()
    else:
        for size in sys.argv[1:] or ["1", "10"]:
            compare(float(size))
