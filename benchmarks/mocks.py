"""Mock catalogues -> sixpt measure -> the model and the fit: python benchmarks/mocks.py [MOCKS].

The mean of the mocks is compared with the model, probe by probe, and the first mock is sampled
without C_kk, so that the result rests on the catalogues.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.stats import chi2, kstest

import sixpt

CONFIG = Path(__file__).with_name("mock_survey.yaml")
SETTINGS = {"cmb.nside": 128, "patches": 50}


def measure(folder, **changes):
    out, changes = folder / ("exact" if changes else "measured"), SETTINGS | changes
    return sixpt.measure_catalogues(
        folder / "measure.yaml", out, changes, overwrite=True, progress=False
    )


def measure_mocks(survey, folder, count):
    for seed in range(count):
        own = folder / ("first" if seed == 0 else "other")
        survey.write(own, seed, overwrite=True)
        yield measure(own)


def compare_mean(analysis, residuals, model):
    """Amplitudes are weighted by the computed covariance, and their errors are from the scatter."""
    count = len(residuals)
    print(f"{'probe':<10}{'rows':>5}{'mean / model':>19}{'p of mean':>11}{'chi2 / row':>12}")
    for probe in [*analysis.rows.probes, "all"]:
        own = (analysis.rows.probe == probe) | (probe == "all")
        precision, left = np.linalg.inv(analysis.covariance[np.ix_(own, own)]), residuals[:, own]
        amplitudes = 1 + left @ precision @ model[own] / (model[own] @ precision @ model[own])
        mean, error = left.mean(axis=0), amplitudes.std(ddof=1) / count**0.5
        p_value = chi2.sf(count * mean @ precision @ mean, own.sum())
        scatter = np.mean(left @ precision * left)
        print(
            f"{probe:<10}{own.sum():>5}{amplitudes.mean():>10.3f} +- {error:.3f}"
            f"{p_value:>11.2g}{scatter:>12.2f}"
        )


def describe_nulls(results):
    for name in ("gamma_x", "w_xk"):
        p_values = [
            test["p_value"]
            for result in results
            for test in result.summary["null_tests"]
            if (test["name"], test["bins"]) == (name, "all")
        ]
        print(
            f"{name}: p = {p_values[0]:.2g} in the first mock; in all, least {min(p_values):.2g}, "
            f"mean {np.mean(p_values):.2f}, uniform with p = {kstest(p_values, 'uniform')[1]:.2g}"
        )


def main(count):
    survey = sixpt.MockSurvey(CONFIG, randoms=2)
    with TemporaryDirectory() as name:
        results = list(measure_mocks(survey, Path(name), count))
        analysis = sixpt.load(Path(name) / "first" / "fit.yaml")
        kept, model = results[0].rows.locate(analysis.rows, "mock"), np.array(analysis.predict())
        compare_mean(analysis, np.array([each.values[kept] for each in results]) - model, model)
        describe_nulls(results)
        exact = measure(Path(name) / "first", bin_slop=0, angle_slop=0).values
        size = analysis.uncertainty.delta_chi2((results[0].values - exact)[kept])
        print(f"Default tolerances against none: delta chi2 = {size:.2f} for {len(kept)} rows")
        probes = [probe for probe in analysis.rows.probes if probe != "c_kk"]
        measured = sixpt.load(Path(name) / "first" / "fit.yaml", {"probes": probes})
        summary = measured.sample(progress=False).summary
    truth = analysis.fiducial | analysis.derived()
    for name in ("S8", "Omega_m"):
        mean, sd = (summary["parameters"][name][key] for key in ("mean", "sd"))
        pull = (mean - truth[name]) / sd
        print(f"{name} = {mean:.4f} +- {sd:.4f}; input {truth[name]:.4f}, {pull:+.2f} sigma")
    print(
        f"chi2 = {summary['chi2_best']:.1f} for {summary['n_data']}, p = {summary['p_value']:.2g}"
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 16)
