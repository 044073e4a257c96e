"""Super-sample and connected covariance of band powers, beside CCL's with the same halo model.

python benchmarks/covariance_ccl.py
"""

from itertools import combinations_with_replacement

import numpy as np
import pyccl as ccl

from sixpt.covariance.analytic import Analytic
from sixpt.covariance.gaussian import Noise
from sixpt.survey.footprint import Footprint, Sky
from sixpt.survey.redshifts import RedshiftDistribution
from sixpt.survey.rows import PROBES, Row, Rows
from sixpt.survey.survey import Survey

BINS = {"c_ss": (1, 1), "c_gs": (1, 1), "c_gg": (1, 1), "c_kk": (0, 0)}
BANDS = [(30, 39), (100, 129), (300, 389), (1000, 1299), (2400, 2999)]
SOURCES, LENSES, BIAS, F_SKY = (0.9, 0.2), (0.5, 0.07), 1.2, 0.1
PARAMS = {
    "Omega_m": 0.3, "Omega_b": 0.048, "H0": 69.0, "As_1e9": 2.1, "n_s": 0.97, "mnu": 0.06,
    "w0": -1.0, "wa": 0.0, "A_IA": 0.0, "eta_IA": 0.0, "dz_source_1": 0.0, "m_1": 0.0,
    "dz_lens_1": 0.0, "stretch_lens_1": 1.0, "bias_1": BIAS, "magnification_1": 0.0,
}  # fmt: skip


def ours(term):
    """Blocks of (bands, bands), by pair of probes."""
    rows = Rows(Row(probe, *bins, *band) for probe, bins in BINS.items() for band in BANDS)
    sources, lenses = (RedshiftDistribution.gaussian(*n, "n(z)") for n in (SOURCES, LENSES))
    patch = Footprint.cap(F_SKY)
    analytic = Analytic(Survey((sources,), (lenses,), rows), PARAMS)
    matrix = analytic.term(term, Noise({}), Sky(patch, patch, patch))
    return {
        (one, other): matrix[np.ix_(rows.probe == one, rows.probe == other)]
        for one, other in combinations_with_replacement(BINS, 2)
    }


class Ccl:
    """`k_step` spaces its trispectrum table in ln k, and each band takes `samples` multipoles."""

    def __init__(self, k_step, samples, scale_factors):
        h = PARAMS["H0"] / 100
        self.cosmology = ccl.Cosmology(
            Omega_c=PARAMS["Omega_m"] - PARAMS["Omega_b"] - PARAMS["mnu"] / 93.14 / h**2,
            Omega_b=PARAMS["Omega_b"], h=h, A_s=1e-9 * PARAMS["As_1e9"], n_s=PARAMS["n_s"],
            m_nu=PARAMS["mnu"], mass_split="equal", matter_power_spectrum="linear",
        )  # fmt: skip
        self.calculator = ccl.halos.HMCalculator(
            mass_function="Tinker10", halo_bias="Tinker10", mass_def="200m", nM=64
        )
        self.profile = ccl.halos.HaloProfileNFW(mass_def="200m", concentration="Duffy08")
        self.a = 1 / (1 + np.r_[np.geomspace(9, 0.01, scale_factors), 0])
        self.log_k = np.arange(np.log(2e-3), np.log(60), k_step)
        z = np.linspace(0, 2.2, 600)
        source, lens = (np.exp(-(((z - mean) / sd) ** 2) / 2) for mean, sd in (SOURCES, LENSES))
        self.tracers = {
            "source": ccl.WeakLensingTracer(self.cosmology, dndz=(z, source)),
            "lens": ccl.NumberCountsTracer(
                self.cosmology, has_rsd=False, dndz=(z, lens), bias=(z, np.ones_like(z))
            ),
            "cmb": ccl.Tracer(),
        }
        # CCL would extrapolate its tables past their last redshift, so the kernel stops there.
        chi, kernel = ccl.get_kappa_kernel(self.cosmology, z_source=1090, n_samples=1000)
        near = chi < ccl.comoving_radial_distance(self.cosmology, self.a[0])
        kernel = chi[near], kernel[near]
        self.tracers["cmb"].add_tracer(self.cosmology, kernel=kernel, der_bessel=-1, der_angles=1)
        steps = (np.arange(samples) + 0.5) / samples
        self.ell = np.array([low - 0.5 + (high - low + 1) * steps for low, high in BANDS])

    def super_sample(self, blocks):
        weights = Footprint.cap(F_SKY).mean_weights()[:3000]
        a = 1 / (1 + np.r_[np.geomspace(9, 0.002, 80), 0])
        variance = a, ccl.sigma2_B_from_mask(self.cosmology, a, mask_wl=weights)
        for block in blocks:
            counts = [kind == "lens" for kind in _kinds(block)]
            response = ccl.halos.halomod_Tk3D_SSC_linear_bias(
                self.cosmology, self.calculator, prof=self.profile, a_arr=self.a,
                lk_arr=np.arange(np.log(1e-3), np.log(60), 0.05),
                **{f"is_number_counts{i}": count for i, count in enumerate(counts, 1)},
                **{f"bias{i}": BIAS**count for i, count in enumerate(counts, 1)},
            )  # fmt: skip
            yield self._project(ccl.angular_cl_cov_SSC, block, response, sigma2_B=variance)

    def connected(self, blocks):
        trispectrum = ccl.halos.halomod_Tk3D_cNG(
            self.cosmology, self.calculator, self.profile, lk_arr=self.log_k, a_arr=self.a,
            separable_growth=True,
        )  # fmt: skip
        for block in blocks:
            bias = BIAS ** _kinds(block).count("lens")
            yield bias * self._project(ccl.angular_cl_cov_cNG, block, trispectrum, fsky=F_SKY)

    def _project(self, function, block, table, **options):
        a, b, c, d = (self.tracers[kind] for kind in _kinds(block))
        matrix = function(
            self.cosmology, a, b, tracer3=c, tracer4=d, ell=self.ell.ravel(), t_of_kk_a=table,
            integration_method="spline", **options,
        ).T  # fmt: skip
        modes = (2 * self.ell + 1) / (2 * self.ell + 1).sum(axis=1, keepdims=True)
        return np.einsum("ia,iajb,jb->ij", modes, matrix.reshape(self.ell.shape * 2), modes)


def _kinds(block):
    return [kind for probe in block for kind in PROBES[probe][:2]]


def main():
    peer = Ccl(k_step=0.04, samples=10, scale_factors=40)
    print(f"sixpt / CCL - 1 [%], for the bands {BANDS}")
    for term in ("super_sample", "connected"):
        blocks = ours(term)
        for block, theirs in zip(blocks, getattr(peer, term)(blocks), strict=True):
            error = 100 * (blocks[block] / theirs - 1)
            diagonal = "".join(f"{value:7.1f}" for value in np.diag(error))
            worst = np.abs(error).max()
            print(f"{term:<13}{' x '.join(block)}  diagonal{diagonal}   worst entry {worst:.1f}")


if __name__ == "__main__":
    main()
