"""Refusing, up front, a cosmology or prior that the power spectrum's tables do not cover."""

import itertools
from collections.abc import Mapping

import numpy as np

from sixpt.assembly.cosmology import HALOFIT_DOMAIN, cosmology_domain, has_feedback, power_limits
from sixpt.config.cosmology import OwnPower
from sixpt.config.loading import presets
from sixpt.config.schema import Config
from sixpt.cosmology.dark_energy import MOST_EARLY_W
from sixpt.cosmology.hmcode import FEEDBACK
from sixpt.cosmology.power_source import with_derived
from sixpt.cosmology.table import Domain
from sixpt.cosmology.tabulated import STAND_INS
from sixpt.runtime.errors import ConfigError

GAUSSIAN_REACH = 5  # a Gaussian prior must lie within the model's range out to this many sd


def check_power_range(config: Config, values: Mapping[str, float]) -> None:
    """`values` has the fiducial value of every cosmological parameter."""
    domain = cosmology_domain(config)
    _check_feedback(config, domain)
    reach = {name: _reach(config, name, values[name]) for name in domain}
    _check_model_range(config, reach)
    _check_early_dark_energy(reach)
    if isinstance(config.nonlinear, OwnPower):
        _check_stand_ins(config.nonlinear, power_limits(config), reach)


def _reach(config: Config, name: str, fiducial: float) -> tuple[float, float]:
    """The least and most that the prior and the fiducial value take."""
    ends = [fiducial]
    normals = [
        (prior.mean[i], abs(prior.covariance[i][i]) ** 0.5)
        for prior in config.correlated_priors
        for i in np.flatnonzero(np.array(prior.names) == name)
    ]
    if (entry := config.parameters.get(name)) and entry.flat:
        ends += entry.flat
    elif entry and entry.gaussian:
        normals.append(entry.gaussian)
    ends += [mean + side * GAUSSIAN_REACH * sd for mean, sd in normals for side in (-1, 1)]
    return min(ends), max(ends)


def _check_feedback(config: Config, domain: Domain) -> None:
    if has_feedback(config) and FEEDBACK not in domain:
        raise ConfigError(
            f"parameters.{FEEDBACK}: is HMcode's feedback temperature. Set nonlinear: hmcode2020, "
            "or remove it."
        )
    if has_feedback(config) and config.baryons is not None:
        raise ConfigError(
            f"parameters.{FEEDBACK}: HMcode's feedback and the `baryons` section would count "
            f"feedback twice. Set baryons: null, or remove {FEEDBACK}."
        )


def _check_model_range(config: Config, reach: Domain) -> None:
    """One message for all parameters, because an emulator's range is often narrow in many."""
    fixes = [
        f"{name}: {low:g}" if low == high else f"{name} within flat: [{low:g}, {high:g}]"
        for name, (low, high) in power_limits(config).items()
        if name in reach and not low <= reach[name][0] <= reach[name][1] <= high
    ]
    if not fixes:
        return
    model = config.nonlinear.table if isinstance(config.nonlinear, OwnPower) else config.nonlinear
    narrowed = [name for name in presets() if model == "euclid_emulator2" and name.endswith("-ee2")]
    raise ConfigError(
        f"parameters: the values or priors reach beyond the range of {model}. Keep "
        f"{'; '.join(fixes)}." + "".join(f" The preset {name} does so." for name in narrowed)
    )


def _check_early_dark_energy(reach: Domain) -> None:
    most = reach["w0"][1] + reach["wa"][1]
    if most > MOST_EARLY_W + 1e-12:
        raise ConfigError(
            f"parameters: w0 + wa reaches {most:g}, and the model's range ends at "
            f"{MOST_EARLY_W:g}. Keep wa at or below {MOST_EARLY_W - reach['w0'][1]:g}, or lower w0."
        )


def _check_stand_ins(section: OwnPower, limits: Domain, reach: Domain) -> None:
    """Each stand-in is monotonic in each parameter, so it is extreme at the prior's corners."""
    names = [name for name in limits if name in STAND_INS]
    if section.hold_at_edge and not names:
        raise ConfigError(
            f"nonlinear.hold_at_edge: has no effect, because {section.table} has no limits on "
            f"{', '.join(STAND_INS)}. Remove it."
        )
    if section.hold_at_edge or not names:
        return
    ends = {name: set(reach[name]) for name in reach if name in HALOFIT_DOMAIN}
    corners = [
        with_derived(dict(zip(ends, corner, strict=True)))
        for corner in itertools.product(*ends.values())
    ]
    for name in names:
        taken, (low, high) = [corner[name] for corner in corners], limits[name]
        if np.nanmin(taken) < low or np.nanmax(taken) > high:
            raise ConfigError(
                f"parameters: {name} reaches [{np.nanmin(taken):.4g}, {np.nanmax(taken):.4g}], "
                f"and {section.table} covers [{low:g}, {high:g}]. Narrow the priors, or set "
                "nonlinear.hold_at_edge: true to keep the table's ratio to linear power at its "
                "edge value out there."
            )
