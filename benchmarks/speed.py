"""The log-posterior and its gradient on one core, in CAMB calls, beside CCL on the same vector.

    SIXPT_DATA=DATA python benchmarks/speed.py [--all] [--no-ccl]

`--all` adds 3x2pt, shear alone, the demo and the LSST-sized preset. Every call is at a new
cosmology. Compilation starts from an empty cache.
"""

import sys
import time
from itertools import cycle

from timing import best_of, camb_call_seconds, use_one_core

use_one_core()

import jax  # noqa: E402
import numpy as np  # noqa: E402

import sixpt  # noqa: E402
from sixpt.runtime.compiled import bind  # noqa: E402
from sixpt.survey.rows import PROBES  # noqa: E402

DES = "des-y3-planck-pr4"
CASES = {"DES, NLA": (DES, {}), "DES, TATT": (DES, {"intrinsic_alignment": "tatt"})}
MORE_CASES = {
    "DES, 3x2pt": (DES, {"probes": "3x2pt"}),
    "DES, shear": (DES, {"probes": "shear"}),
    "demo": ("demo", {}),
    "lsst-y1-so": ("lsst-y1-so", {}),
}
CCL_TRANSFORMS = {(0, 0): "NN", (2, 0): "NG", (2, 2): "GG+", (2, -2): "GG-"}


def caller(function, points):
    upcoming = cycle(points)
    return lambda: jax.block_until_ready(function(next(upcoming)))


def timed(cases):
    """Seconds for each call's first use, which compiles, and for a later one.

    They take turns, so that a slow spell of the machine falls on all alike.
    """
    calls = [call for each in cases.values() for call in each]
    first = [best_of(call, repeats=1) for call in calls]
    later = np.min([[best_of(call, 1, 20) for call in calls] for _ in range(60)], axis=0)
    return dict(zip(cases, np.column_stack([first, later]).reshape(len(cases), -1, 2), strict=True))


def calls_of(analysis):
    """The value and the gradient through the public interface, and the gradient as runs take it."""
    start = {name: analysis.fiducial[name] for name in analysis.sampled}
    points = [start | {"Omega_m": value} for value in np.linspace(0.27, 0.33, 50).tolist()]
    vectors = [np.array(list(point.values())) for point in points]
    posterior = analysis.posterior  # the covariance and the data are not timed

    def log_posterior(vector):
        return analysis.log_posterior(dict(zip(start, vector, strict=True)))

    def of_posterior(posterior, vector):
        return posterior.log_posterior(dict(zip(start, vector, strict=True)))

    return (
        caller(analysis.log_posterior, points),
        caller(jax.jit(jax.value_and_grad(log_posterior)), vectors),
        caller(bind(jax.value_and_grad(of_posterior, argnums=1), posterior), vectors),
    )


def ccl_vector(analysis):
    """The same rows from CCL with its own CAMB call: Limber, flat sky, at the bins' centres."""
    import pyccl

    params, survey, rows = analysis.fiducial, analysis.survey, analysis.rows
    cosmology = pyccl.Cosmology(
        Omega_c=params["Omega_m"]
        - params["Omega_b"]
        - params["mnu"] / 93.14e-4 / params["H0"] ** 2,
        Omega_b=params["Omega_b"],
        h=params["H0"] / 100,
        n_s=params["n_s"],
        A_s=1e-9 * params["As_1e9"],
        m_nu=params["mnu"],
        mass_split="equal",
    )
    tracers = {tracer: _ccl_tracer(cosmology, survey, tracer, params) for tracer in rows.tracers}
    ell, spectra, vector = np.geomspace(2, 6e4, 200), {}, np.zeros(len(rows))
    for (probe, pair), members in rows.segments.items():
        if pair not in spectra:
            spectra[pair] = pyccl.angular_cl(cosmology, *(tracers[t] for t in pair), ell)
        spectrum, spins = spectra[pair], PROBES[probe].spins
        if spins is None:
            for index in members:
                window = survey.window(rows[index])
                band = window @ np.interp(np.arange(len(window)), ell, spectrum)
                vector[index] = band - survey.offset(rows[index])
            continue
        if pair[1].kind == "cmb":
            beam = np.interp(ell, np.arange(len(survey.cmb_filter)), survey.cmb_filter, right=0)
            spectrum = spectrum * np.maximum(beam, 1e-12)  # CCL refuses zeros
        calibration = np.prod([1 + params[f"m_{t.bin}"] for t in pair if t.kind == "source"])
        vector[members] = calibration * pyccl.correlation(
            cosmology,
            ell=ell,
            C_ell=spectrum,
            theta=rows.scale[members] / 60,
            type=CCL_TRANSFORMS[spins],
        )
    return vector


def _ccl_tracer(cosmology, survey, tracer, params):
    import pyccl

    if tracer.kind == "cmb":
        return pyccl.CMBLensingTracer(cosmology, z_source=1090)
    n, z = survey.redshifts(tracer), np.linspace(0, 3.2, 400)
    unshifted = n.mean + (z - params[f"dz_{tracer}"] - n.mean) / params.get(f"stretch_{tracer}", 1)
    counts = z, np.gradient(n.cumulative(unshifted), z)
    if tracer.kind == "source":
        alignment = params["A_IA"] * ((1 + z) / 1.62) ** params["eta_IA"]
        return pyccl.WeakLensingTracer(cosmology, dndz=counts, ia_bias=(z, alignment))
    bias, slope = params[f"bias_{tracer.bin}"], (params[f"magnification_{tracer.bin}"] + 2) / 5
    return pyccl.NumberCountsTracer(
        cosmology, has_rsd=False, dndz=counts, bias=(z, bias + 0 * z), mag_bias=(z, slope + 0 * z)
    )


def main():
    jax.config.update("jax_enable_compilation_cache", False)
    unit, installed = camb_call_seconds(), camb_call_seconds(installed=True)
    print(f"One CAMB call: {unit:.2f} s in 2.0.5, the unit; {installed:.2f} s as installed")
    titles = ("log-posterior", "with gradient", "with gradient, in a run")
    print(" " * 12, *(f"{title:>23} {'first':>7}" for title in titles))
    cases = CASES | MORE_CASES if "--all" in sys.argv else CASES
    times = timed({name: calls_of(sixpt.load(*case)) for name, case in cases.items()})
    for name in cases:
        cells = (
            f"{1e3 * t:8.3f} ms = 1/{unit / t:<6.0f} {first:8.1f} s" for first, t in times[name]
        )
        print(f"{name:12}", *cells, flush=True)
    (_, value), (_, gradient), _ = times["DES, NLA"]
    print("Targets for DES, NLA: 1/4000 and 1/1200")
    print(f"A TATT gradient costs {times['DES, TATT'][1][1] / gradient:.2f} of NLA's (limit 2)")
    if "--no-ccl" not in sys.argv:
        import pyccl

        analysis, start = sixpt.load(DES), time.perf_counter()
        theirs = ccl_vector(analysis)
        seconds = time.perf_counter() - start
        difference = np.median(np.abs(theirs / analysis.predict() - 1))
        print(
            f"CCL {pyccl.__version__}: {seconds:.2f} s = {seconds / unit:.2f} calls, "
            f"{seconds / value:.0f} times sixpt's; the rows differ by a median of {difference:.2%}"
        )


if __name__ == "__main__":
    main()
