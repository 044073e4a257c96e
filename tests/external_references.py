"""Independent values for the external likelihoods. The benchmark uses these too."""

from functools import cache
from types import SimpleNamespace

import camb
import numpy as np

from sixpt.assembly.external import cmb_experiments
from sixpt.cosmology.cmb import ELL_MAX
from sixpt.likelihood.primary_cmb import CmbLikelihood

ACT_TEST_CHI2 = 695.587041
_PER_EV = (3.046 / 3) ** 0.75 / 94.0708

# P-ACT's, where ACT has chi^2 = 157.4 and the cut Planck 221.4.
BEST_FIT = {
    "Omega_m": (0.022498 + 0.119192 + 0.06 * _PER_EV) / 0.67674**2,
    "Omega_b": 0.022498 / 0.67674**2,
    "H0": 67.674,
    "As_1e9": float(np.exp(3.05545)) / 10,
    "n_s": 0.97117,
    "mnu": 0.06,
    "tau": 0.06013,
    "A_cmb": 1.00097,
    "P_act": 1.00224,
}


def camb_settings(params, **changes):
    """ACT's accuracy settings, written out afresh, with sixpt's neutrinos."""
    h2 = (params["H0"] / 100) ** 2
    settings = {
        "H0": params["H0"],
        "ombh2": params["Omega_b"] * h2,
        "omch2": (params["Omega_m"] - params["Omega_b"]) * h2 - params["mnu"] * _PER_EV,
        "mnu": params["mnu"],
        "num_massive_neutrinos": 3,
        "nnu": 3.046,
        "standard_neutrino_neff": 3.046,
        "As": 1e-9 * params["As_1e9"],
        "ns": params["n_s"],
        "tau": params["tau"],
        "w": params.get("w0", -1),
        "wa": params.get("wa", 0),
        "dark_energy_model": "ppf",
        "lmax": ELL_MAX,
        "kmax": 10,
        "lens_potential_accuracy": 8,
        "lens_output_margin": 2050,
        "lAccuracyBoost": 1.2,
    }
    return camb.set_params(**settings | changes)


def camb_spectra(params, **changes):
    results = camb.get_results(camb_settings(params, **changes))
    return results.get_lensed_scalar_cls(ELL_MAX, CMB_unit="muK").T[[0, 3, 1]]


@cache
def _experiments():
    return cmb_experiments("p-act")


def spectra_likelihood(spectra):
    """sixpt's P-ACT likelihood, with the given TT, TE and EE in place of its table."""
    theory = SimpleNamespace(basis=lambda: spectra[None], amplitudes=lambda params: np.ones(1))
    return CmbLikelihood("given", _experiments(), theory)


def spectra_residuals(spectra, calibrations):
    return spectra_likelihood(spectra).residuals(calibrations)


def act_test_chi2(data_folder):
    table = np.loadtxt(data_folder / "act-dr6-lite" / "ACT_DR6_TTTEEE_test_spec.txt")
    spectra = np.pad(table[: ELL_MAX - 1, 1:4].T, ((0, 0), (2, 0)))
    return float(spectra_likelihood(spectra).chi2_parts({"A_cmb": 1.01, "P_act": 0.95})["ACT DR6"])
