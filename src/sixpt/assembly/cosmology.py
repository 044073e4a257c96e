"""From the config to the cosmological parameters, their range and the nonlinear power."""

from sixpt.config.schema import Config
from sixpt.cosmology.halofit import Halofit
from sixpt.cosmology.linear import LINEAR_DOMAIN
from sixpt.cosmology.nonlinear import NonlinearPower
from sixpt.cosmology.table import Domain


def cosmology_parameters(config: Config) -> dict[str, float | None]:
    """With their defaults; None if there is none."""
    return dict.fromkeys(LINEAR_DOMAIN)


def cosmology_domain(config: Config) -> Domain:
    return LINEAR_DOMAIN


def build_nonlinear(config: Config) -> NonlinearPower:
    return Halofit()
