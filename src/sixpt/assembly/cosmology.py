"""From the config to the cosmological parameters, their range and the nonlinear power."""

from dataclasses import replace

from sixpt.config.cosmology import OwnPower
from sixpt.config.schema import Config
from sixpt.cosmology.dark_energy import COSMOLOGICAL_CONSTANT, DARK_ENERGY_DOMAIN
from sixpt.cosmology.euclid import EUCLID_DOMAIN, euclid_table
from sixpt.cosmology.halofit import Halofit
from sixpt.cosmology.hmcode import FEEDBACK, hmcode_domain, hmcode_table
from sixpt.cosmology.linear import LINEAR_DOMAIN
from sixpt.cosmology.nonlinear import NonlinearPower
from sixpt.cosmology.table import Domain
from sixpt.cosmology.tabulated import STAND_INS, PowerTable, load_power_table
from sixpt.formats.registry import locate

HALOFIT_DOMAIN: Domain = {**LINEAR_DOMAIN, **DARK_ENERGY_DOMAIN}


def cosmology_parameters(config: Config) -> dict[str, float | None]:
    """With their defaults; None if there is none."""
    return dict.fromkeys(cosmology_domain(config)) | COSMOLOGICAL_CONSTANT


def cosmology_domain(config: Config) -> Domain:
    return {
        **HALOFIT_DOMAIN,
        **{n: v for n, v in power_limits(config).items() if n not in STAND_INS},
    }


def power_limits(config: Config) -> Domain:
    """The nonlinear model's own limits. Those of a user's table may be on stand-ins."""
    if isinstance(config.nonlinear, OwnPower):
        return _own_table(config.nonlinear).power.ranges.limits
    if config.nonlinear == "hmcode2020":
        return hmcode_domain(has_feedback(config))
    return EUCLID_DOMAIN if config.nonlinear == "euclid_emulator2" else {}


def has_feedback(config: Config) -> bool:
    """HMcode has feedback if the config gives its temperature."""
    return FEEDBACK in config.parameters or FEEDBACK in config.correlated_names


def build_nonlinear(config: Config) -> NonlinearPower:
    if isinstance(config.nonlinear, OwnPower):
        return replace(_own_table(config.nonlinear).power, hold=config.nonlinear.hold_at_edge)
    if config.nonlinear == "hmcode2020":
        return hmcode_table(has_feedback(config)).power
    return euclid_table().power if config.nonlinear == "euclid_emulator2" else Halofit()


def _own_table(section: OwnPower) -> PowerTable:
    return load_power_table(locate(section.table))
