"""CAMB's lensed CMB spectra and drag scale, in sixpt's conventions. Tables are fitted to these."""

from collections.abc import Mapping

import camb
import numpy as np

from sixpt.cosmology.boltzmann import camb_parameters


def lensed_spectra(params: Mapping[str, float], ell_max: int) -> np.ndarray:
    """D_ell [muK^2] of TT, TE and EE from ell = 0, as (3, ell_max + 1), at ACT DR6's accuracy."""
    settings = _settings(params)
    settings.WantCls = settings.Want_CMB = settings.DoLensing = True
    settings.Reion.set_tau(params["tau"])
    settings.Transfer.accurate_massive_neutrinos = False
    settings.NonLinearModel.set_params(halofit_version="mead2020")
    settings.set_for_lmax(ell_max, lens_potential_accuracy=8, lens_output_margin=2050)
    settings.set_accuracy(lAccuracyBoost=1.2)
    tt, ee, _, te = camb.get_results(settings).get_lensed_scalar_cls(ell_max, CMB_unit="muK").T
    return np.array([tt, te, ee])


def drag_scale(params: Mapping[str, float]) -> float:
    """r_d [Mpc]: the sound horizon at the end of the baryon drag epoch."""
    settings = _settings({"As_1e9": 2.0, "n_s": 1.0, **params})
    return camb.get_background(settings).get_derived_params()["rdrag"]


def _settings(params: Mapping[str, float]) -> camb.CAMBparams:
    settings = camb_parameters(params, [0.0], k_max=10.0)
    settings.Recomb.set_params(recfast_approx_model="cosmorec")  # Recfast, tuned to CosmoRec
    return settings
