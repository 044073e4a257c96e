"""sixpt: fast, differentiable 6x2pt cosmology."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import jax

from sixpt.runtime.errors import SixptError

if TYPE_CHECKING:
    from sixpt.analysis import Analysis, load
    from sixpt.cosmology.tabulate import tabulate_power
    from sixpt.cosmology.tabulated import load_power_table
    from sixpt.covariance.labelled import Covariance
    from sixpt.inference.comparison import omega_m_s8_shift, tension
    from sixpt.inference.run import Run, load_run
    from sixpt.tasks.blinding import check_blind, unblind
    from sixpt.tasks.check import check
    from sixpt.tasks.covariance import covariance_terms, signal_to_noise
    from sixpt.tasks.datasets import convert, inspect, prediction_table, simulate
    from sixpt.tasks.emulator import train_emulator, validate_emulator
    from sixpt.tasks.fit import fit
    from sixpt.tasks.forecast import forecast
    from sixpt.tasks.measure import measure_catalogues
    from sixpt.tasks.mock import MockSurvey
    from sixpt.tasks.plot import plot
    from sixpt.tasks.power_check import power_delta_chi2
    from sixpt.tasks.profile import profile
    from sixpt.tasks.psf import fit_psf
    from sixpt.tasks.starter import starter_config
    from sixpt.theory.tabulated import Projector, project

jax.config.update("jax_enable_x64", True)

__all__ = [
    "Analysis",
    "Covariance",
    "MockSurvey",
    "Projector",
    "Run",
    "SixptError",
    "check",
    "check_blind",
    "convert",
    "covariance_terms",
    "fit",
    "fit_psf",
    "forecast",
    "inspect",
    "load",
    "load_power_table",
    "load_run",
    "measure_catalogues",
    "omega_m_s8_shift",
    "plot",
    "power_delta_chi2",
    "prediction_table",
    "profile",
    "project",
    "signal_to_noise",
    "simulate",
    "starter_config",
    "tabulate_power",
    "tension",
    "train_emulator",
    "unblind",
    "validate_emulator",
]

# Imported on first use, so that the command line answers quickly.
_HOMES = {
    "Analysis": "sixpt.analysis",
    "load": "sixpt.analysis",
    "Covariance": "sixpt.covariance.labelled",
    "check": "sixpt.tasks.check",
    "check_blind": "sixpt.tasks.blinding",
    "unblind": "sixpt.tasks.blinding",
    "train_emulator": "sixpt.tasks.emulator",
    "validate_emulator": "sixpt.tasks.emulator",
    "fit": "sixpt.tasks.fit",
    "forecast": "sixpt.tasks.forecast",
    "plot": "sixpt.tasks.plot",
    "profile": "sixpt.tasks.profile",
    "covariance_terms": "sixpt.tasks.covariance",
    "signal_to_noise": "sixpt.tasks.covariance",
    "convert": "sixpt.tasks.datasets",
    "inspect": "sixpt.tasks.datasets",
    "prediction_table": "sixpt.tasks.datasets",
    "simulate": "sixpt.tasks.datasets",
    "starter_config": "sixpt.tasks.starter",
    "load_power_table": "sixpt.cosmology.tabulated",
    "power_delta_chi2": "sixpt.tasks.power_check",
    "tabulate_power": "sixpt.cosmology.tabulate",
    "omega_m_s8_shift": "sixpt.inference.comparison",
    "tension": "sixpt.inference.comparison",
    "measure_catalogues": "sixpt.tasks.measure",
    "Projector": "sixpt.theory.tabulated",
    "project": "sixpt.theory.tabulated",
    "MockSurvey": "sixpt.tasks.mock",
    "fit_psf": "sixpt.tasks.psf",
    "run_campaign": "sixpt.campaign.pipeline",
    "reproduce": "sixpt.campaign.pipeline",
    "Run": "sixpt.inference.run",
    "load_run": "sixpt.inference.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sixpt' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
