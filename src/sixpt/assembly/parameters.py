"""From the config to the parameters that the model has, and their fiducial values."""

from collections.abc import Collection, Mapping

from sixpt.assembly.cosmology import HALOFIT_DOMAIN, cosmology_parameters
from sixpt.assembly.model import alignment_parameters
from sixpt.assembly.power_range import check_power_range
from sixpt.config.schema import Config
from sixpt.cosmology.dark_energy import MOST_EARLY_W
from sixpt.cosmology.linear import linear_theory
from sixpt.cosmology.table import Domain
from sixpt.runtime.errors import ConfigError, suggest
from sixpt.survey.rows import Tracer
from sixpt.survey.survey import Survey
from sixpt.theory.tracers import BIN_PARAMETERS


def declared_values(config: Config) -> dict[str, float]:
    """The fiducial values that the config states, with every cosmological parameter among them."""
    values = {name: entry.value for name, entry in config.parameters.items()}
    for prior in config.correlated_priors:
        values = dict(zip(prior.names, prior.mean, strict=True)) | values
    for name, default in cosmology_parameters(config).items():
        if default is not None:
            values.setdefault(name, default)
        elif name not in values:
            raise ConfigError(f"parameters.{name}: is missing. Give it a value or a prior.")
    check_domain(values, HALOFIT_DOMAIN, "parameters.")
    check_power_range(config, values)
    return values


def survey_parameters(config: Config, tracers: Collection[Tracer]) -> dict[str, float | None]:
    """The model's parameters for these tracers, with their defaults; None if there is none."""
    defaults = cosmology_parameters(config)
    if any(tracer.kind == "source" for tracer in tracers):
        defaults |= alignment_parameters(config)
    for kind, families in BIN_PARAMETERS.items():
        for family, default in families.items():
            defaults |= {f"{family}_{t.bin}": default for t in tracers if t.kind == kind}
    return defaults


def fiducial_values(config: Config, whole: Survey, kept: Survey) -> dict[str, float]:
    """Every parameter but the baryon amplitudes, which depend on the PCs."""
    declared = declared_values(config)
    known = survey_parameters(config, whole.rows.tracers)
    values = {name: declared.get(name, default) for name, default in known.items()}
    for name in survey_parameters(config, kept.rows.tracers):
        if values[name] is None:
            raise ConfigError(f"parameters.{name}: is missing. Give it a value or a prior.")
    return {name: value for name, value in values.items() if value is not None}


def point_from(
    config: Config,
    changes: Mapping[str, float],
    fiducial: Mapping[str, float],
    survey: Survey,
    field: str,
) -> dict[str, float]:
    """The fiducial point with `changes`, in which sigma8 may stand in for As_1e9.

    It may lie outside the nonlinear model's range, because covariances always use Halofit.
    """
    check_names(
        changes, [*fiducial, *survey_parameters(config, survey.rows.tracers), "sigma8"], f"{field}."
    )
    params = {**fiducial, **changes}
    check_domain(params, HALOFIT_DOMAIN, f"{field}.")
    if (sigma8 := params.pop("sigma8", None)) is not None:
        if "As_1e9" in changes:
            raise ConfigError(f"{field}: give sigma8 or As_1e9, not both.")
        params["As_1e9"] *= (sigma8 / linear_theory().sigma8(params)) ** 2
    check_domain(params, HALOFIT_DOMAIN, f"{field}.")
    return params


def check_names(names: Collection[str], known: Collection[str], prefix: str = "") -> None:
    for name in names:
        if name not in known:
            raise ConfigError(
                f"{prefix}{name}: this analysis has no such parameter. {suggest(str(name), known)}"
            )


def check_domain(values: Mapping[str, float], domain: Domain, prefix: str = "") -> None:
    for name, (low, high) in domain.items():
        if name in values and not low <= values[name] <= high:
            raise ConfigError(
                f"{prefix}{name}: {values[name]:g} is outside the model's range, "
                f"[{low:g}, {high:g}]."
            )
    if "w0" in values and "wa" in values and values["w0"] + values["wa"] > MOST_EARLY_W + 1e-12:
        raise ConfigError(
            f"{prefix}wa: w0 + wa = {values['w0'] + values['wa']:g} is above the model's range, "
            f"which ends at {MOST_EARLY_W:g}."
        )
