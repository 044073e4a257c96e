"""HMcode-2020 (Mead et al. 2021, arXiv:2009.01858), from tables fitted to CAMB's version of it."""

from functools import cache
from pathlib import Path

from sixpt.cosmology.table import Domain
from sixpt.cosmology.tabulated import PowerTable, load_power_table

FEEDBACK = "logT_AGN"  # log10 of the feedback temperature [K]

_GRAVITY_DOMAIN: Domain = {
    "Omega_m": (0.1, 0.9),
    "Omega_b": (0.025, 0.07),
    "H0": (55.0, 91.0),
    "As_1e9": (0.5, 5.0),
    "n_s": (0.84, 1.1),
    "mnu": (0.0, 0.6),
    "w0": (-2.0, -0.3),
    "wa": (-3.0, 1.7),
}


def hmcode_domain(feedback: bool) -> Domain:
    return {**_GRAVITY_DOMAIN, FEEDBACK: (7.0, 8.6)} if feedback else _GRAVITY_DOMAIN


def hmcode_version(feedback: bool) -> str:
    """CAMB's name for the model."""
    return "mead2020_feedback" if feedback else "mead2020"


def hmcode_path(feedback: bool) -> Path:
    return Path(__file__).parent / "tables" / f"{hmcode_version(feedback)}.npz"


@cache
def hmcode_table(feedback: bool) -> PowerTable:
    """Made by scripts/fit_hmcode.py."""
    return load_power_table(hmcode_path(feedback))
