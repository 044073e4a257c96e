"""From the config to the likelihoods of external data, which presets/external/ describes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jax.typing import ArrayLike
from ruamel.yaml import YAML

from sixpt.config.parameters import Parameter
from sixpt.config.schema import Config
from sixpt.cosmology.cmb import cmb_theory
from sixpt.cosmology.dark_energy import COSMOLOGICAL_CONSTANT
from sixpt.cosmology.rulers import DRAG_DOMAIN
from sixpt.cosmology.table import Domain
from sixpt.formats.external import BandPowers, read_distances, read_flat_bands, read_weighted_bands
from sixpt.formats.registry import PREFIX, fetch, locate
from sixpt.likelihood import cmb_region
from sixpt.likelihood.bao import BaoLikelihood, BaryonDensityLikelihood
from sixpt.likelihood.primary_cmb import CmbLikelihood, Experiment
from sixpt.likelihood.terms import Term
from sixpt.runtime.cache import fingerprint
from sixpt.runtime.errors import ConfigError

_FOLDER = Path(__file__).parents[1] / "presets" / "external"
_KINDS = ("bao", "baryon_density", "cmb")
_BAND_READERS: dict[str, Callable[..., BandPowers]] = {
    "flat_bands": read_flat_bands,
    "weighted_bands": read_weighted_bands,
}


@dataclass
class ExternalData:
    """With no external data, everything here is empty and the methods do nothing."""

    terms: list[Term] = field(default_factory=list)
    parameters: dict[str, Parameter] = field(default_factory=dict)  # added, with default priors
    depends_on: set[str] = field(default_factory=set)  # every parameter that moves a term
    domain: dict[str, tuple[float, float]] = field(default_factory=dict)  # limits on the priors
    data_sets: dict[str, list[str]] = field(default_factory=dict)  # fingerprints, by name

    @property
    def has_cmb(self) -> bool:
        return any(isinstance(term, CmbLikelihood) for term in self.terms)

    def starting_point(self, fiducial: Mapping[str, float], bounds: Domain) -> dict[str, float]:
        """A point where every term is finite. `bounds` holds the sampled parameters' priors."""
        return cmb_region.starting_point(fiducial, bounds) if self.has_cmb else dict(fiducial)

    def check_point(self, params: Mapping[str, float]) -> None:
        """Raises where a term would be NaN although each parameter is within `domain`."""
        if self.has_cmb:
            cmb_region.check_point(params)

    def check_chain(self, samples: Mapping[str, ArrayLike]) -> None:
        """Raises if the chain reaches a table's edge. `samples` holds the fixed values too."""
        if self.has_cmb:
            cmb_region.check_chain(samples)


def build_external(config: Config) -> ExternalData:
    fetch(external_files(config))
    external = ExternalData()
    for name in config.external:
        described = _description(name)
        for key, entry in described.get("parameters", {}).items():
            external.parameters[key] = Parameter.model_validate(entry)
            external.depends_on.add(key)
        for label, entry in described.get("bao", {}).items():
            external.terms.append(BaoLikelihood(label, read_distances(**_located(entry))))
            external.depends_on |= {*DRAG_DOMAIN, *COSMOLOGICAL_CONSTANT}
            external.domain |= DRAG_DOMAIN
        for label, entry in described.get("baryon_density", {}).items():
            external.terms.append(BaryonDensityLikelihood(label, 1, **entry))
            external.depends_on |= {"Omega_b", "H0"}
        if "cmb" in described:
            _refuse_dark_energy(config, name)
            external.terms.append(CmbLikelihood(name, cmb_experiments(name), cmb_theory()))
            external.depends_on |= set(cmb_region.CMB_PARAMETERS)
            external.domain |= cmb_region.CMB_DOMAIN
        external.data_sets[name] = [fingerprint(entry)[:12] for entry in _measurements(described)]
    return external


def cmb_experiments(name: str) -> list[Experiment]:
    return [_experiment(label, **entry) for label, entry in _description(name)["cmb"].items()]


def external_files(config: Config) -> list[str]:
    """The `data:NAME` of each published file that the external data need."""
    entries = [entry for name in config.external for entry in _measurements(_description(name))]
    return [value for entry in entries for value in entry.values() if _is_file(value)]


def _description(name: str) -> dict[str, Any]:
    return YAML(typ="safe", pure=True).load(_FOLDER / f"{name}.yaml")


def _measurements(described: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [entry for kind in _KINDS for entry in described.get(kind, {}).values()]


def _is_file(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(PREFIX)


def _located(entry: Mapping[str, Any]) -> dict[str, Any]:
    return {key: locate(value) if _is_file(value) else value for key, value in entry.items()}


def _experiment(label: str, format: str, calibration: dict, **entry: Any) -> Experiment:
    return Experiment(label, _BAND_READERS[format](**_located(entry)), calibration)


def _refuse_dark_energy(config: Config, name: str) -> None:
    for key, value in COSMOLOGICAL_CONSTANT.items():
        entry = config.parameters.get(key)
        if key in config.correlated_names or (entry and (entry.is_sampled or entry.value != value)):
            raise ConfigError(
                f"parameters.{key}: the CMB table of {name} has only a cosmological constant. "
                f"Fix it, as in {key}: {value:g}, or remove {name} from `external`."
            )
