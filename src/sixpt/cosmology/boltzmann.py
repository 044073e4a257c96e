"""CAMB, set up in sixpt's conventions. Tables are fitted to it; the model never calls it."""

from collections.abc import Mapping, Sequence

import camb
import numpy as np

from sixpt.cosmology.constants import (
    CMB_TEMPERATURE,
    N_EFF,
    NEUTRINO_DENSITY_PER_EV,
    PIVOT_WAVENUMBER,
)


def camb_parameters(
    params: Mapping[str, float], redshifts: Sequence[float] | np.ndarray, k_max: float
) -> camb.CAMBparams:
    """Settings for matter power at `redshifts`, up to `k_max` [1/Mpc], with Takahashi's Halofit.

    Every option that matters is stated, because CAMB's defaults change between versions.
    """
    h = params["H0"] / 100
    neutrinos = params["mnu"] * NEUTRINO_DENSITY_PER_EV
    settings = camb.CAMBparams(WantCls=False, Want_CMB=False, DoLensing=False)
    settings.set_cosmology(
        H0=params["H0"],
        ombh2=params["Omega_b"] * h**2,
        omch2=(params["Omega_m"] - params["Omega_b"]) * h**2 - neutrinos,
        omk=0.0,
        mnu=params["mnu"],
        num_massive_neutrinos=3,
        neutrino_hierarchy="degenerate",
        nnu=N_EFF,
        standard_neutrino_neff=N_EFF,
        TCMB=CMB_TEMPERATURE,
        zrei=7.7,
    )
    settings.omnuh2 = neutrinos
    settings.set_dark_energy(
        params.get("w0", -1.0), wa=params.get("wa", 0.0), dark_energy_model="ppf"
    )
    settings.InitPower.set_params(
        As=params["As_1e9"] * 1e-9, ns=params["n_s"], pivot_scalar=PIVOT_WAVENUMBER
    )
    settings.NonLinearModel.set_params(halofit_version="takahashi")
    settings.set_accuracy(AccuracyBoost=1.0, lAccuracyBoost=2.0)
    settings.set_matter_power(
        redshifts=sorted(redshifts, reverse=True),
        kmax=k_max,
        k_per_logint=0,  # CAMB's own sampling, which is dense across the BAO
        nonlinear=False,
        accurate_massive_neutrino_transfers=True,
        silent=True,
    )
    return settings


def matter_transfer(
    params: Mapping[str, float], redshifts: np.ndarray, k_max: float
) -> tuple[np.ndarray, np.ndarray]:
    """Wavenumbers [1/Mpc] and T(z, k) = delta_m / (k^2 R) [Mpc^2], for ascending `redshifts`."""
    settings = camb_parameters(params, redshifts, k_max)
    transfers = camb.get_transfer_functions(settings).get_matter_transfer_data()
    total = transfers.transfer_data[camb.model.Transfer_tot - 1]
    return np.array(transfers.q), total.T[::-1].astype(float)


def nonlinear_boost(
    results: camb.CAMBdata, params: Mapping[str, float], version: str
) -> tuple[np.ndarray, np.ndarray]:
    """Wavenumbers [h/Mpc] and P_nl / P_lin (z, k), from transfer functions that CAMB has solved.

    As_1e9, n_s and logT_AGN may differ from those of that solution.
    """
    results.Params.InitPower.set_params(
        As=params["As_1e9"] * 1e-9, ns=params["n_s"], pivot_scalar=PIVOT_WAVENUMBER
    )
    results.Params.NonLinearModel.set_params(
        halofit_version=version, HMCode_logT_AGN=params.get("logT_AGN", 7.8)
    )
    results.calc_power_spectra()
    k, _, nonlinear = results.get_nonlinear_matter_power_spectrum()
    return k, nonlinear / results.get_linear_matter_power_spectrum()[2]
