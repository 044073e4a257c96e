"""The N5K non-Limber challenge (Leonard et al. 2023): accuracy, and time beside CCL's.

SIXPT_DATA=... python benchmarks/n5k.py [--no-ccl]
"""

import os
import sys
import tempfile
import time
from itertools import combinations_with_replacement, product
from pathlib import Path

from timing import best_of, use_one_core

if __name__ == "__main__":
    use_one_core()
    os.environ["SIXPT_CACHE"] = tempfile.mkdtemp()  # so that compilation is timed

import numpy as np

from sixpt.theory.tabulated import Projector

LENSES, SOURCES = [f"lens_{i}" for i in range(10)], [f"source_{i}" for i in range(5)]
PAIRS = [
    *combinations_with_replacement(LENSES, 2),
    *product(LENSES, SOURCES),
    *combinations_with_replacement(SOURCES, 2),
]
F_SKY, LENS_DENSITY, SOURCE_DENSITY, SHAPE_NOISE = 0.4, 40, 27, 0.28
ARCMIN2 = (np.pi / 10800) ** 2


class Challenge:
    def __init__(self, folder):
        self.kernels, self.background, self.power, self.counts = (
            dict(np.load(Path(folder) / f"{name}.npz"))
            for name in ("kernels_fullwidth", "background", "pk", "dNdzs_fullwidth")
        )
        files = [
            np.load(Path(folder) / f"benchmarks_nl_full_cl{x}.npz") for x in ("gg", "gs", "ss")
        ]
        self.ell, self.truth = files[0]["ls"], np.vstack([file["cls"] for file in files])

    def tables(self):
        """The arguments of `Projector`."""
        kernels = {
            n: {"density": k} for n, k in zip(LENSES, self.kernels["kernels_cl"], strict=True)
        }
        kernels |= {
            n: {"shear": k} for n, k in zip(SOURCES, self.kernels["kernels_sh"], strict=True)
        }
        return {
            "z": self.kernels["z_cl"],
            "kernels": kernels,
            "background": (self.background["z"], self.background["chi"]),
            "power": (self.power["z"], self.power["k"], self.power["pk_nl"]),
            "linear_power": self.power["pk_lin"],
            "pairs": PAIRS,
        }

    def delta_chi2(self, spectra, ell_max):
        """Gaussian; each multipole stands for the band that reaches halfway to its neighbours."""
        lenses, sources = (self.counts[f"dNdz_{x}"].sum(axis=0) for x in ("cl", "sh"))
        noise = (
            ARCMIN2
            * np.r_[
                lenses.sum() / lenses / LENS_DENSITY,
                SHAPE_NOISE**2 * sources.sum() / sources / SOURCE_DENSITY,
            ]
        )
        ratio = np.linalg.solve(_square(self.truth) + np.diag(noise), _square(spectra - self.truth))
        modes = F_SKY * (2 * self.ell + 1) * np.gradient(self.ell)
        return float((modes * np.einsum("lab,lba->l", ratio, ratio) / 2)[self.ell <= ell_max].sum())


def _square(spectra):
    first, second = np.array([[(LENSES + SOURCES).index(name) for name in p] for p in PAIRS]).T
    matrices = np.zeros((spectra.shape[1], 15, 15))
    matrices[:, first, second] = matrices[:, second, first] = spectra.T
    return matrices


def ccl_spectra(challenge, ell_limber):
    """CCL's FKEM integrator up to `ell_limber`, from the same tables."""
    import pyccl

    background, power, kernels = challenge.background, challenge.power, challenge.kernels
    a = 1 / (1 + power["z"][::-1])
    cosmology = pyccl.CosmologyCalculator(
        Omega_c=0.2664,
        Omega_b=0.0492,
        h=0.6727,
        n_s=0.9645,
        A_s=2.12107e-9,
        background={
            "a": 1 / (1 + background["z"][::-1]),
            "chi": background["chi"][::-1],
            "h_over_h0": background["Ez"][::-1],
        },
        pk_linear={"a": a, "k": power["k"], "delta_matter:delta_matter": power["pk_lin"][::-1]},
        pk_nonlin={"a": a, "k": power["k"], "delta_matter:delta_matter": power["pk_nl"][::-1]},
    )
    tracers = {}
    for name, kernel in zip(
        LENSES + SOURCES, [*kernels["kernels_cl"], *kernels["kernels_sh"]], strict=True
    ):
        spin = {"der_bessel": -1, "der_angles": 2} if name in SOURCES else {}
        tracers[name] = pyccl.Tracer()
        tracers[name].add_tracer(cosmology, kernel=(kernels["chi_cl"], kernel), **spin)
    settings = {"l_limber": ell_limber, "fkem_Nchi": 1000, "fkem_chi_min": 0.01}
    return np.array(
        [
            pyccl.angular_cl(cosmology, tracers[one], tracers[other], challenge.ell, **settings)
            for one, other in PAIRS
        ]
    )


def report(name, challenge, spectra, seconds):
    low, every = (challenge.delta_chi2(spectra, ell_max) for ell_max in (200, np.inf))
    print(
        f"{name:28} {1e3 * seconds:9.1f} ms   delta chi2 {low:.3f} to l = 200, {every:.3f} to 2000"
    )


def main():
    challenge = Challenge(Path(os.environ["SIXPT_DATA"]) / "n5k")
    tables, start = challenge.tables(), time.perf_counter()
    projector = Projector(challenge.ell, **tables)
    spectra = np.asarray(projector().array)
    report("sixpt, set-up and compiling", challenge, spectra, time.perf_counter() - start)
    seconds = best_of(lambda: np.asarray(Projector(challenge.ell, **tables)().array), 3)
    report("sixpt, with set-up", challenge, spectra, seconds)
    new = tables["kernels"], tables["background"][1], tables["power"][2], tables["linear_power"]
    ours = best_of(lambda: np.asarray(projector(*new).array), calls=10)
    report("sixpt, all tables new", challenge, spectra, ours)
    if "--no-ccl" not in sys.argv:
        import pyccl  # noqa: F401  (not timed)

        start = time.perf_counter()
        spectra = ccl_spectra(challenge, 200)
        theirs = time.perf_counter() - start
        report("CCL, Limber above l = 200", challenge, spectra, theirs)
        print(f"sixpt is {theirs / ours:.0f} times faster, or {theirs / seconds:.0f} with set-up")


if __name__ == "__main__":
    main()
