"""Gaussian likelihoods of the CMB's TT, TE and EE band powers."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from sixpt.cosmology.cmb import SPECTRA, CmbTheory
from sixpt.cosmology.table import Params
from sixpt.formats.external import BandPowers
from sixpt.likelihood.terms import GaussianTerm, whitening


class Experiment(NamedTuple):
    """The model of TT, TE and EE is divided by each `calibration` parameter to its three powers."""

    name: str
    bands: BandPowers
    calibration: Mapping[str, Sequence[int]]


class _Whitened(eqx.Module):
    """One experiment, with its binning and whitening folded into the theory's basis."""

    name: str = eqx.field(static=True)
    calibrations: tuple[str, ...] = eqx.field(static=True)
    powers: np.ndarray  # (calibrations, SPECTRA)
    templates: np.ndarray  # (SPECTRA x amplitudes, bands)
    data: np.ndarray

    def __init__(self, experiment: Experiment, basis: np.ndarray) -> None:
        self.name, bands, calibration = experiment
        self.calibrations = tuple(calibration)
        self.powers = np.array(list(calibration.values()), dtype=float)
        whiten = whitening(bands.covariance)
        chosen = [bands.spectra == index for index in range(len(SPECTRA))]
        self.templates = np.vstack(
            [basis[:, i] @ bands.windows[rows].T @ whiten.T[rows] for i, rows in enumerate(chosen)]
        )
        self.data = whiten @ bands.values

    def residuals(self, amplitudes: Array, params: Params) -> Array:
        gains = jnp.exp(-jnp.log(jnp.array([params[n] for n in self.calibrations])) @ self.powers)
        return self.data - jnp.outer(gains, amplitudes).ravel() @ self.templates


class CmbLikelihood(GaussianTerm):
    """Independent experiments, which share one evaluation of the spectra."""

    theory: CmbTheory
    experiments: tuple[_Whitened, ...]

    def __init__(self, name: str, experiments: Sequence[Experiment], theory: CmbTheory) -> None:
        basis = theory.basis()
        self.name, self.theory = name, theory
        self.experiments = tuple(_Whitened(experiment, basis) for experiment in experiments)
        self.n_data = sum(len(experiment.data) for experiment in self.experiments)

    def chi2_parts(self, params: Params) -> dict[str, Array]:
        amplitudes = self.theory.amplitudes(params)
        return {e.name: jnp.sum(e.residuals(amplitudes, params) ** 2) for e in self.experiments}

    def residuals(self, params: Params) -> Array:
        amplitudes = self.theory.amplitudes(params)
        return jnp.concatenate([each.residuals(amplitudes, params) for each in self.experiments])
