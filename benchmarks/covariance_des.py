"""The DES Y3 x Planck covariance beside published numbers. Needs the data in SIXPT_DATA.

python benchmarks/covariance_des.py [RUN_FOLDER]

With a run of the des-y3-planck-pr4 preset, it also reweights that run to sixpt's own point-mass
templates, and to the Gaussian covariance.
"""

import sys

import numpy as np
from astropy.io import fits
from scipy.linalg import eigh

import sixpt
from sixpt.runtime.cache import data_folder
from sixpt.tasks.covariance import signal_to_noise

PRESET = "des-y3-planck-pr4"
PUBLISHED_SHEAR = "formats/DES-Y3_xipm_and_KiDS-1000_COSEBIs_2.0_300.0.fits"
PAPER = {
    "w_sk 1": 4.38, "w_sk 2": 6.28, "w_sk 3": 14.86, "w_sk 4": 18.25, "w_sk": 20.44, "w_gk": 22.5,
}  # fmt: skip


def table_1(analysis):
    probe, first = analysis.rows.probe, np.array([row.bin1 for row in analysis.rows])
    groups = {f"w_sk {i}": (probe == "w_sk") & (first == i) for i in range(1, 5)}
    groups |= {name: probe == name for name in ("w_sk", "w_gk")}
    return {name: ratio.jointly for name, ratio in signal_to_noise(analysis, groups).items()}


def shear_eigenvalues(terms):
    """Of the published xi+- matrix relative to ours, with the file's own noise, over the median."""
    with fits.open(data_folder() / PUBLISHED_SHEAR) as hdus:
        header, published = hdus["nz_source_des"].header, hdus["COVMAT"].data[:400, :400].copy()
    settings = {
        "probes": "shear",
        "covariance.terms": terms,
        "covariance.shape_noise_per_component": [header[f"SIG_E_{i}"] for i in range(1, 5)],
        "covariance.source_density_per_arcmin2": [header[f"NGAL_{i}"] for i in range(1, 5)],
    }
    ours = sixpt.load(PRESET, settings).covariance  # the same 400 rows, in the same order
    eigenvalues = eigh(published.astype(float), ours, eigvals_only=True)
    return eigenvalues / np.median(eigenvalues)


def error_bars(terms):
    """Ours over those of the independent Gaussian matrix, which lies beside the data folder."""
    reference = np.load(data_folder().parent / "reference" / "gaussian_covariance.npz")
    analysis = sixpt.load(PRESET, {"covariance.terms": terms})
    ratio = np.sqrt(np.diag(analysis.covariance) / np.diag(reference["covariance"]))
    return {probe: ratio[analysis.rows.probe == probe] for probe in analysis.rows.probes}


def reweight(analysis, folder):
    samples = sixpt.load_run(folder).samples
    chosen = np.linspace(0, len(samples["S8"]) - 1, 4000).astype(int)
    points = [{name: samples[name][i] for name in analysis.sampled} for i in chosen]
    residuals = analysis.data - np.array([analysis.predict(point) for point in points])
    s8 = samples["S8"][chosen]
    for change in ({"covariance.point_mass": "survey"}, {"covariance.terms": ["gaussian"]}):
        difference = (
            sixpt.load(PRESET, change).uncertainty.precision - analysis.uncertainty.precision
        )
        delta_chi2 = np.sum(residuals @ difference * residuals, axis=1)
        weights = np.exp((delta_chi2.min() - delta_chi2) / 2)
        mean = np.average(s8, weights=weights)
        width = np.average((s8 - mean) ** 2, weights=weights) ** 0.5
        print(
            f"{change}: S8 moves by {(mean - s8.mean()) / s8.std():+.3f} sigma, its width by "
            f"{width / s8.std() - 1:+.1%}, and chi2 by {delta_chi2.mean():+.2f}; "
            f"{weights.sum() ** 2 / np.sum(weights**2) / len(s8):.0%} of the samples stay effective"
        )


def main():
    analysis = sixpt.load(PRESET)
    for name, ratio in table_1(analysis).items():
        paper = PAPER[name]
        print(f"S/N of {name:<7}{ratio:6.2f}, paper {paper:5.2f}: {ratio / paper - 1:+.1%}")
    for terms in (["gaussian"], ["gaussian", "super_sample", "connected"]):
        eigenvalues = shear_eigenvalues(terms)
        print(f"xi+- eigenvalues, {terms}: {eigenvalues.min():.2f} to {eigenvalues.max():.2f}")
        for probe, ratio in error_bars(terms).items():
            print(f"  {probe:<9}error bars / reference: {ratio.min():.3f} to {ratio.max():.3f}")
    if len(sys.argv) > 1:
        reweight(analysis, sys.argv[1])


if __name__ == "__main__":
    main()
