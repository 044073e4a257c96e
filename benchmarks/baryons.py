"""The baryon model against the references and the paper, and the time to build PCs.

    SIXPT_DATA=DATA python benchmarks/baryons.py [--runs PUBLISHED OWN WIDE]

DATA/../reference must hold gaussian_covariance.npz. The optional runs are those of the presets
des-y3-planck-pr4, des-y3-planck-pr4-spk, and the first with baryons.prior=wide.
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

import timing

timing.use_one_core()

import numpy as np  # noqa: E402

import sixpt  # noqa: E402
from sixpt.baryons import spk  # noqa: E402
from sixpt.baryons.relation import fit_relation  # noqa: E402
from sixpt.baryons.suppression import suppression_band  # noqa: E402
from sixpt.likelihood.gaussian import precision_matrix  # noqa: E402
from sixpt.runtime.cache import data_folder  # noqa: E402
from sixpt.tasks.baryons import baryon_fraction, load_posterior, suppression, tensions  # noqa: E402

REFERENCE = Path(__file__).parents[1] / "tests" / "reference"


def timed(label, function):
    wall, cpu = time.perf_counter(), time.process_time()
    result = function()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    calls = wall / timing.camb_call_seconds()
    print(f"{label}: {wall:.2f} s ({cpu:.2f} s of CPU), {calls:.2f} CAMB calls")
    return result


def speed(precision):
    """The covariance is an input, so its time is not counted."""

    def build(seed):
        analysis = sixpt.load("des-y3-planck-pr4-spk", {"baryons.library": {"seed": seed}})
        analysis.uncertainty.precision = precision
        _ = analysis.baryons.calibration, analysis.prior
        return analysis

    own = timed("PCs, modes and prior from 400 scenarios, empty cache", lambda: build(0))
    timed("  another 400 in the same process", lambda: build(1))
    timed("  the first 400 again, from the cache", lambda: build(0))
    return own


def simulations(published):
    feedback = published.baryons
    points = json.loads((REFERENCE / "points.json").read_text())
    vectors = np.load(REFERENCE / "vectors.npy")
    print("Simulation, delta chi2 from the reference's change, Q1 on the published PC1:")
    for point, vector in zip(points, vectors, strict=True):
        if "simulation" in point:
            scenario = feedback.scenario(point["simulation"])
            change = feedback.changes([scenario])
            error = published.uncertainty.delta_chi2(change[0] - (vector - vectors[0]))
            print(f"  {scenario.name:13} {error:.4f} {feedback.amplitudes(change)[0, 0]:7.4f}")


def library(published, own, precision):
    theirs, ours = published.baryons.pcs, own.baryons.pcs
    for i in range(3):
        gram = (pair := np.array([theirs[i], ours[i]])) @ precision @ pair.T
        cosine, scale = (
            gram[0, 1] / np.sqrt(np.prod(np.diag(gram))),
            (gram[1, 1] / gram[0, 0]) ** 0.5,
        )
        print(f"PC{i + 1} against the published one: cosine {cosine:.4f}, length x {scale:.2f}")
    calibration = published.baryons.calibration
    y, q1 = calibration.baryon_fractions, calibration.amplitudes[:, 0]
    offsets = np.log10(published.baryons.fraction_prior.relation.baryon_fraction(q1) / y)
    means = [offsets[(low < y) & (y <= low + 0.05)].mean() for low in np.arange(0.35, 0.79, 0.05)]
    inside = np.abs(offsets[(y > 0.35) & (y <= 0.8)])
    print(
        f"Eq. 7 less the library, Y_b 0.35 to 0.8 [dex]: worst mean in bins of 0.05 "
        f"{np.abs(means).max():.3f}, rms {np.sqrt(np.mean(inside**2)):.3f}, worst scenario "
        f"{inside.max():.3f}, {np.mean(inside < 0.04):.0%} within 0.04"
    )
    print("Fitted on the published PC1:", fit_relation(q1, y))
    print("Own prior:", own.baryons.fraction_prior)


def one_pc_shape(published):
    """How well a scenario's Q1 gives its power ratio back."""
    feedback, k = published.baryons, np.geomspace(0.1, 5, 30)
    central = [spk.spk_scenario(y) for y in np.arange(0.35, 0.81, 0.05)]
    simulated = [feedback.scenario(name) for name in ("BAHAMAS T7.8", "Illustris")]
    for label, scenarios in (
        ("SP(k), Y_b 0.35 to 0.8", central),
        *((s.name, [s]) for s in simulated),
    ):
        errors = [
            suppression_band(feedback.calibration, q[None, :1], 0, k).median - s.ratio(k, 0)
            for s, q in zip(
                scenarios, feedback.amplitudes(feedback.changes(scenarios)), strict=True
            )
        ]
        print(f"Worst error of the one-PC ratio, z = 0, k < 5, {label}: {np.abs(errors).max():.3f}")


def chains(*folders):
    (_, published), (_, own), (analysis, wide) = map(load_posterior, folders)
    for label, samples in (("published PCs", published), ("own PCs and prior", own)):
        print(f"S8, {label}: {samples['S8'].mean():.4f} +- {samples['S8'].std():.4f}")
    print(f"  shift: {(own['S8'].mean() - published['S8'].mean()) / published['S8'].std():+.2f} sd")
    print(f"Q1, wide prior: {wide['Q1'].mean():.4f} +- {wide['Q1'].std():.4f}")
    print("  ", tensions(analysis, wide, ["Illustris", "cOWLS T8.7"]))
    print("  ", suppression(analysis, wide, k=[1, 5]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", nargs=3, metavar=("PUBLISHED", "OWN", "WIDE"))
    runs = parser.parse_args().runs
    if runs:
        return chains(*runs)
    reference = np.load(data_folder().parent / "reference" / "gaussian_covariance.npz")
    precision = precision_matrix(reference["covariance"], reference["point_mass"])
    with tempfile.TemporaryDirectory() as os.environ["SIXPT_CACHE"]:
        own = speed(precision)
        published = sixpt.load("des-y3-planck-pr4")
        published.uncertainty.precision = precision
        simulations(published)
        library(published, own, precision)
        one_pc_shape(published)
    for name in ("HSC-XXL", "eROSITA"):
        print(name, baryon_fraction(name))


if __name__ == "__main__":
    main()
