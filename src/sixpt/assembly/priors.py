"""From the config to the joint prior."""

from collections.abc import Mapping, Set

import numpy as np

from sixpt.assembly.baryons import Baryons
from sixpt.assembly.model import alignment_priors
from sixpt.assembly.observation import Observation
from sixpt.assembly.parameters import check_names, survey_parameters
from sixpt.assembly.power_range import GAUSSIAN_REACH
from sixpt.config.parameters import CorrelatedPrior, Parameter
from sixpt.config.schema import Config
from sixpt.cosmology.table import Domain
from sixpt.likelihood.distributions import (
    BaryonDensityCut,
    Bounded,
    Distribution,
    Flat,
    Gaussian,
    TruncatedGaussian,
    narrowed,
)
from sixpt.likelihood.prior import Prior
from sixpt.runtime.errors import ConfigError
from sixpt.survey.rows import PROBES

# The first does nothing when the second is zero.
_SCALED_BY = {"eta_IA": "A_IA", "b_TA": "A_IA", "eta2_IA": "A2_IA"}


def default_alignment_priors(config: Config, fiducial: Mapping[str, float]) -> dict[str, Parameter]:
    """Those of the alignment model, for the parameters that can move it."""
    priors = {name: limits for name, limits in alignment_priors(config).items() if name in fiducial}

    def is_zero(name: str) -> bool:
        entry = config.parameters.get(name)
        sampled = entry.is_sampled if entry else name in (*priors, *config.correlated_names)
        return not sampled and fiducial[name] == 0

    return {
        name: Parameter(fiducial=fiducial[name], flat=limits)
        for name, limits in priors.items()
        if not (name in _SCALED_BY and is_zero(_SCALED_BY[name]))
    }


def build_prior(
    config: Config,
    observation: Observation,
    fiducial: Mapping[str, float],
    baryons: Baryons,
    domain: Domain,
    others: Set[str],
) -> Prior:
    """`others` are the parameters that move something other than the survey's own model."""
    correlated = config.correlated_names
    check_names(config.parameters, fiducial, "parameters.")
    check_names(correlated, fiducial, "correlated_priors: ")
    explicit = [name for name, entry in config.parameters.items() if entry.is_sampled]
    asked = [*explicit, *baryons.priors, *correlated]
    for name in correlated:
        if asked.count(name) > 1:
            raise ConfigError(
                f"correlated_priors: {name} has another prior too. Remove one, for example with "
                f"parameters.{name}: null."
            )
    relevant = _of_chosen_probes(config, observation, baryons) | others
    sampled = [name for name in fiducial if name in asked and name in relevant]
    _check_effective(config, sampled, others, observation, fiducial, baryons)

    single = {
        name: baryons.priors.get(name) or _single(name, config.parameters[name], domain)
        for name in sampled
        if name not in correlated
    }
    joint = [
        _correlated(prior, sampled, domain, f"correlated_priors.{index}")
        for index, prior in enumerate(config.correlated_priors)
        if set(prior.names) & set(sampled)
    ]
    if config.omega_b_h2_range:
        single = _with_baryon_density_cut(single, joint, fiducial, config.omega_b_h2_range)
    return Prior(sampled, [*single.values(), *joint])


def _of_chosen_probes(config: Config, observation: Observation, baryons: Baryons) -> set[str]:
    """The parameters of the chosen probes, whatever the cuts. The others are dropped."""
    probes = set(config.probe_names) & set(observation.whole.rows.probes)
    if not probes:
        return set()
    kinds = {kind for probe in probes for kind in (PROBES[probe].first, PROBES[probe].second)}
    tracers = [tracer for tracer in observation.whole.rows.tracers if tracer.kind in kinds]
    return {*survey_parameters(config, tracers), *(baryons.names if baryons.pcs.any() else ())}


def _check_effective(
    config: Config,
    sampled: list[str],
    others: Set[str],
    observation: Observation,
    fiducial: Mapping[str, float],
    baryons: Baryons,
) -> None:
    effective = set(survey_parameters(config, observation.survey.rows.tracers))
    effective |= {name for name, pc in zip(baryons.names, baryons.pcs, strict=True) if pc.any()}
    for name in sampled:
        amplitude = _SCALED_BY.get(name)
        if name in others:
            continue
        if name not in effective:
            reason = "the cuts keep none of its rows"
        elif amplitude and amplitude not in sampled and fiducial[amplitude] == 0:
            reason = f"{amplitude} is fixed at 0"
        else:
            continue
        raise ConfigError(
            f"parameters.{name}: is sampled but cannot move the model, because {reason}. "
            f"Fix it, as in {name}: {fiducial[name]:g}."
        )


def _single(name: str, entry: Parameter, domain: Domain) -> Distribution:
    field = f"parameters.{name}"
    if entry.gaussian is None:
        assert entry.flat is not None
        return Flat((name,), *_within(name, entry.flat, domain, field))
    mean, sd = entry.gaussian
    if entry.flat:
        return TruncatedGaussian((name,), *_within(name, entry.flat, domain, field), mean, sd)
    if name in domain:
        _within(name, (mean - GAUSSIAN_REACH * sd, mean + GAUSSIAN_REACH * sd), domain, field)
        return TruncatedGaussian((name,), *domain[name], mean, sd)
    return Gaussian((name,), np.array([mean]), np.array([[sd]]))


def _correlated(prior: CorrelatedPrior, sampled: list[str], domain: Domain, field: str) -> Gaussian:
    """Parameters of unused probes are marginalised out."""
    covariance = np.array(prior.covariance)
    if not np.allclose(covariance, covariance.T, atol=0) or np.linalg.eigvalsh(covariance)[0] <= 0:
        raise ConfigError(f"{field}.covariance: must be symmetric and positive definite.")
    keep = [i for i, name in enumerate(prior.names) if name in sampled]
    cholesky = np.linalg.cholesky(covariance[np.ix_(keep, keep)])
    gaussian = Gaussian(tuple(prior.names[i] for i in keep), np.array(prior.mean)[keep], cholesky)
    for name in gaussian.names:
        _within(name, _reach(gaussian, name), domain, field)
    return gaussian


def _reach(gaussian: Gaussian, name: str) -> tuple[float, float]:
    index = gaussian.names.index(name)
    spread = GAUSSIAN_REACH * float(np.linalg.norm(gaussian.cholesky[index]))
    return gaussian.mean[index] - spread, gaussian.mean[index] + spread


def _within(
    name: str, limits: tuple[float, float], domain: Domain, field: str
) -> tuple[float, float]:
    low, high = domain.get(name, (-np.inf, np.inf))
    if limits[0] < low or limits[1] > high:
        raise ConfigError(
            f"{field}: the prior on {name} reaches [{limits[0]:g}, {limits[1]:g}], beyond the "
            f"model's range. Keep it within flat: [{low:g}, {high:g}]."
        )
    return limits


def _with_baryon_density_cut(
    single: dict[str, Distribution],
    joint: list[Gaussian],
    fiducial: Mapping[str, float],
    limits: tuple[float, float],
) -> dict[str, Distribution]:
    def extent(name: str) -> np.ndarray:
        for gaussian in joint:
            if name in gaussian.names:
                return np.array(_reach(gaussian, name))
        return np.array(single[name].bounds if name in single else [fiducial[name]] * 2)

    least, most = extent("Omega_b") * (extent("H0") / 100) ** 2
    if limits[0] <= least and most <= limits[1]:
        return single
    if most <= limits[0] or least >= limits[1] or limits[0] >= limits[1]:
        raise ConfigError(
            f"omega_b_h2_range: excludes all of Omega_b h^2 = {least:g} to {most:g}, which is what "
            "Omega_b and H0 allow. Widen it, or set it to null."
        )
    if any({"H0", "Omega_b"} & set(gaussian.names) for gaussian in joint):
        raise ConfigError("omega_b_h2_range: cannot cut a correlated prior. Set it to null.")
    rest = dict(single)
    hubble, baryons = rest.pop("H0", None), rest.pop("Omega_b", None)
    if isinstance(hubble, Bounded) and isinstance(baryons, Bounded):
        return rest | {"H0": BaryonDensityCut(hubble, baryons, limits)}
    if isinstance(hubble, Bounded):
        return rest | {
            "H0": narrowed(hubble, *100 * np.sqrt(np.array(limits) / fiducial["Omega_b"]))
        }
    assert isinstance(baryons, Bounded)
    return rest | {"Omega_b": narrowed(baryons, *np.array(limits) / (fiducial["H0"] / 100) ** 2)}
