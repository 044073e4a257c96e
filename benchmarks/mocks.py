"""Mocks -> sixpt measure -> the model and fits: python benchmarks/mocks.py [MOCKS [FITS]].

The mean of the mocks is compared with the model, probe by probe, and the first FITS mocks are
sampled without C_kk, so that the results rest on the catalogues.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.stats import chi2, kstest

import sixpt

CONFIG = Path(__file__).with_name("mock_survey.yaml")
SETTINGS = {"cmb.nside": 128, "patches": 50}
NULLS = ("gamma_x", "w_xk")


def measure(folder, **changes):
    out, changes = folder / ("exact" if changes else "measured"), SETTINGS | changes
    return sixpt.measure_catalogues(
        folder / "measure.yaml", out, changes, overwrite=True, progress=False
    )


def compare_mean(analysis, values):
    """Amplitudes are weighted by the computed covariance, and their errors are from the scatter."""
    count, model = len(values), np.array(analysis.predict())
    print(f"{'probe':<10}{'rows':>5}{'mean / model':>19}{'p of mean':>11}{'chi2 / row':>17}")
    for probe in [*analysis.rows.probes, "all"]:
        own = (analysis.rows.probe == probe) | (probe == "all")
        precision = np.linalg.inv(analysis.covariance[np.ix_(own, own)])
        left = (values - model)[:, own]
        amplitudes = 1 + left @ precision @ model[own] / (model[own] @ precision @ model[own])
        mean, error = left.mean(axis=0), amplitudes.std(ddof=1) / count**0.5
        p_value = chi2.sf(count * mean @ precision @ mean, own.sum())
        scatter = np.mean(left @ precision * left)
        print(
            f"{probe:<10}{own.sum():>5}{amplitudes.mean():>10.3f} +- {error:.3f}"
            f"{p_value:>11.2g}{scatter:>8.3f} +- {(2 / left.size) ** 0.5:.3f}"
        )
    p_values = chi2.sf(np.sum(left @ precision * left, axis=1), len(model))
    describe("chi2 at the input", p_values)


def null_p_values(result):
    tests = {(test["name"], test["bins"]): test["p_value"] for test in result.summary["null_tests"]}
    return [tests[name, "all"] for name in NULLS]


def describe_nulls(p_values):
    for name, own in zip(NULLS, np.transpose(p_values), strict=True):
        describe(name, own)


def describe(name, p_values):
    print(
        f"{name}: {np.sum(p_values < 0.01)} of {len(p_values)} have p < 0.01; mean p "
        f"{p_values.mean():.2f}, uniform with p = {kstest(p_values, 'uniform')[1]:.2g}"
    )


def fit(folder, result):
    probes = [probe for probe in result.rows.probes if probe != "c_kk"]
    analysis = sixpt.load(folder / "fit.yaml", {"probes": probes})
    summary, truth = analysis.sample(progress=False).summary, analysis.fiducial | analysis.derived()
    parts = []
    for name in ("S8", "Omega_m"):
        mean, sd = (summary["parameters"][name][key] for key in ("mean", "sd"))
        parts.append(f"{name} = {mean:.3f} +- {sd:.3f} ({(mean - truth[name]) / sd:+.1f} sigma)")
    parts.append(f"chi2 = {summary['chi2_best']:.1f}, p = {summary['p_value']:.2g}")
    parts += [f"{name} p = {p:.2g}" for name, p in zip(NULLS, null_p_values(result), strict=True)]
    print(f"Seed {folder.name}: {'; '.join(parts)}", flush=True)


def main(count=16, fits=4):
    survey, results = sixpt.MockSurvey(CONFIG, randoms=2), []
    with TemporaryDirectory() as name:
        for seed in range(count):
            survey.write(folder := Path(name) / str(seed), seed)
            results.append(measure(folder))
            if seed < fits:
                fit(folder, results[-1])
        analysis = sixpt.load(Path(name) / "0" / "fit.yaml")
        kept = results[0].rows.locate(analysis.rows, "mock")
        compare_mean(analysis, np.array([each.values[kept] for each in results]))
        describe_nulls([null_p_values(each) for each in results])
        exact = measure(Path(name) / "0", bin_slop=0, angle_slop=0).values
        size = analysis.uncertainty.delta_chi2((results[0].values - exact)[kept])
        print(f"Default tolerances against none: delta chi2 = {size:.2f} for {len(kept)} rows")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
