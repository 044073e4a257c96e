"""From the config to the gravity-only model."""

from collections.abc import Mapping

from sixpt.assembly.cosmology import build_nonlinear
from sixpt.config.model import pair_kind
from sixpt.config.schema import Config
from sixpt.survey.footprint import FULL_SKY_DEG2
from sixpt.survey.rows import Pair
from sixpt.survey.survey import Survey
from sixpt.theory.alignments import NLA_PARAMETERS, TATT_PARAMETERS
from sixpt.theory.model import TwoPointModel
from sixpt.theory.resolution import LARGE_SKY_FRACTION
from sixpt.theory.spectra import Physics

_TATT_PRIORS = {"A2_IA": (-5.0, 5.0), "eta2_IA": (-5.0, 5.0), "b_TA": (0.0, 2.0)}


def alignment_parameters(config: Config) -> dict[str, float]:
    """With their defaults."""
    return TATT_PARAMETERS if config.intrinsic_alignment == "tatt" else NLA_PARAMETERS


def alignment_priors(config: Config) -> dict[str, tuple[float, float]]:
    """The flat priors of the alignment parameters that are sampled unless the config gives them."""
    return _TATT_PRIORS if config.intrinsic_alignment == "tatt" else {}


def build_model(config: Config, survey: Survey, fiducial: Mapping[str, float]) -> TwoPointModel:
    def pairs_of(kinds: list[str]) -> set[Pair]:
        pairs = {pair for _, pair in survey.rows.segments}
        return {(a, b) for a, b in pairs if pair_kind(a.kind, b.kind) in kinds}

    physics = Physics(
        non_limber=pairs_of(config.projection.non_limber),
        redshift_space=pairs_of(config.projection.distorted),
        tatt=config.intrinsic_alignment == "tatt",
        fiducial=fiducial,
        least=_low_values(config),
    )
    nonlinear = build_nonlinear(config)
    return TwoPointModel(survey, config.precision, nonlinear, physics, _sky_fraction(config))


def _low_values(config: Config) -> dict[str, float]:
    """The lower end of each flat prior, or 2 sd below the mean of a Gaussian."""
    low = {
        name: prior.mean[index] - 2 * abs(prior.covariance[index][index]) ** 0.5
        for prior in config.correlated_priors
        for index, name in enumerate(prior.names)
    }
    for name, entry in config.parameters.items():
        ends = [entry.flat[0]] if entry.flat else []
        ends += [entry.gaussian[0] - 2 * entry.gaussian[1]] if entry.gaussian else []
        if ends:
            low[name] = max(ends)
    return low


def _sky_fraction(config: Config) -> float:
    """As the config states it. It only sets the sampling, so no mask is read for it."""
    footprint = config.covariance.footprint
    if footprint and footprint.area_deg2:
        return footprint.area_deg2 / FULL_SKY_DEG2
    return (footprint and footprint.f_sky) or LARGE_SKY_FRACTION
