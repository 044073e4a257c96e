"""The model against the references, against itself at higher precision, and across the prior.

    SIXPT_DATA=DATA python benchmarks/accuracy.py [references] [surveys] [prior]

DATA/../reference must hold gaussian_covariance.npz. With no argument, all three parts run.
"""

import json
import sys
from itertools import product
from pathlib import Path

import jax
import numpy as np

import sixpt
from sixpt.likelihood.gaussian import precision_matrix
from sixpt.runtime.cache import data_folder

DES = "des-y3-planck-pr4"
REFERENCE = Path(__file__).parents[1] / "tests" / "reference"
COSMOLOGY = ("Omega_m", "Omega_b", "H0", "As_1e9", "n_s", "mnu")
TATT = {"intrinsic_alignment": "tatt"}


def references():
    stored = np.load(data_folder().parent / "reference" / "gaussian_covariance.npz")

    def delta_chi2(difference, kept=slice(None)):
        covariance, templates = stored["covariance"][kept][:, kept], stored["point_mass"][kept]
        return difference[kept] @ precision_matrix(covariance, templates) @ difference[kept]

    analyses = {"nla": sixpt.load(DES), "tatt": sixpt.load(DES, TATT)}
    points = json.loads((REFERENCE / "points.json").read_text())
    print(f"{'reference':10} {'delta chi2':>10} {'limit':>8} {'sigma8 error':>13}")
    for point, vector in zip(points, np.load(REFERENCE / "vectors.npy"), strict=True):
        name, params = point["name"], point["parameters"]
        analysis = analyses[point["intrinsic_alignment"]]
        if "simulation" in point or not params.keys() <= analysis.fiducial.keys():
            continue
        kept = analysis.rows.probe != ("w_sk" if name.startswith("tatt") else "")
        limit = 0.1 if name.startswith(("tatt", "w0wa")) else 0.05
        limit += 0.005**2 * delta_chi2(vector) * name.startswith("wide")
        error = delta_chi2(np.asarray(analysis.predict(params)) - vector, kept)
        sigma8 = analysis.derived(params)["sigma8"] / point["sigma8"] - 1
        print(f"{name:10} {error:10.4f} {limit:8.2f} {sigma8:13.4%}")
    change = sixpt.load(DES, {"precision": 2}).predict() - analyses["nla"].predict()
    print(f"Doubling the precision moves the fiducial by {delta_chi2(change):.4f} (limit 0.01)")


def surveys():
    """What a user gets by default: every pair beyond Limber, at precision 1."""
    gaussian = {"covariance.terms": ["gaussian"]}
    for preset in ("demo", "lsst-y1-so"):
        analysis = sixpt.load(preset, gaussian)
        point = analysis.fiducial
        converged = sixpt.load(preset, {"precision": 3}).model
        limber = sixpt.load(preset, {"projection.non_limber": "none"}).model
        converged, default, limber = (
            jax.jit(lambda model, params: model(params))(model, point)
            for model in (converged, analysis.model, limber)
        )
        error, approximation = (
            analysis.uncertainty.delta_chi2(vector - converged) for vector in (default, limber)
        )
        print(f"{preset}: {error:.4f} from precision 3 (limit 0.1); Limber is {approximation:.1f}")


def prior(count=1000):
    for title, overrides in (("NLA", {}), ("TATT", TATT)):
        analysis = sixpt.load(DES, overrides | {"baryons.prior": "wide"})
        names, weights = analysis.sampled, np.random.default_rng(0).normal(size=len(analysis.rows))
        weights /= np.abs(analysis.predict())

        def summed(x, analysis=analysis, names=names, weights=weights):
            return analysis.predict(dict(zip(names, x, strict=True))) @ weights

        evaluate = jax.jit(jax.value_and_grad(summed))
        inside, corners = analysis.prior.draws(1024)[:count], _corners(analysis)
        for where, points in (("quasi-random points", inside), ("corners", corners)):
            finite = sum(np.isfinite(np.append(*evaluate(x))).all() for x in points)
            print(f"{title}: finite vector and gradient at {finite} of {len(points)} {where}")
        errors, steps = [], 1e-6 * np.diag(inside.std(axis=0))
        for x in inside[:10]:
            slopes = np.array([evaluate(x + h)[0] - evaluate(x - h)[0] for h in steps]) / 2
            errors.append(np.abs(steps @ evaluate(x)[1] - slopes).max() / np.abs(slopes).max())
        print(f"{title}: the gradient is within {max(errors):.1e} of finite differences")


def _corners(analysis):
    """Every corner in cosmology, each with 8 random corners of the rest; Gaussians at 5 sigma."""
    draws, random = analysis.prior.draws(256), np.random.default_rng(0)
    bounds = np.array([analysis.prior.bounds[name] for name in analysis.sampled]).T
    reach = draws.mean(axis=0) + np.outer([-5, 5], draws.std(axis=0))
    ends = np.clip(reach, *bounds)
    sides = random.integers(2, size=(8 * 2 ** len(COSMOLOGY), len(analysis.sampled)))
    columns = [analysis.sampled.index(name) for name in COSMOLOGY]
    sides[:, columns] = 8 * list(product((0, 1), repeat=len(COSMOLOGY)))
    return np.where(sides, ends[1], ends[0])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (references, surveys, prior)}
    for name in sys.argv[1:] or parts:
        parts[name]()
