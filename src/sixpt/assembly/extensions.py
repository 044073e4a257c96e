"""What a user adds to an analysis in Python: systematics, likelihoods and their parameters."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import jax

from sixpt.config.loading import checked
from sixpt.config.parameters import Parameter
from sixpt.config.schema import Config
from sixpt.cosmology.table import Params
from sixpt.likelihood.prediction import DERIVED, Systematic
from sixpt.likelihood.terms import UserTerm
from sixpt.runtime.errors import ConfigError, suggest


@dataclass(frozen=True)
class Extensions:
    systematics: tuple[Systematic, ...] = ()
    terms: tuple[UserTerm, ...] = ()
    parameters: Mapping[str, Parameter] = field(default_factory=dict)

    def declaring(self, entries: Mapping[str, Any] | None, taken: Collection[str]) -> "Extensions":
        """With more parameters, written as in the config."""
        parameters = dict(self.parameters)
        for name, entry in (entries or {}).items():
            if name in (*taken, *DERIVED) or not (name.isidentifier() and name.isascii()):
                raise ConfigError(
                    f"parameters.{name}: needs a new name of letters, digits and underscores."
                )
            parameters[name] = checked(Parameter, entry, f"parameters.{name}")
        return replace(self, parameters=parameters)


class Recording(dict):
    """Parameters that note which of them are read."""

    def __init__(self, params: Params) -> None:
        super().__init__(params)
        self.read: set[str] = set()

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise ConfigError(f"{name}: this analysis has no such parameter. {suggest(name, self)}")
        self.read.add(name)
        return super().__getitem__(name)

    def get(self, name: str, default: Any = None) -> Any:
        self.read.add(name)
        return super().get(name, default)


def parameters_read(function: Any, fiducial: Mapping[str, float]) -> set[str]:
    """The names that `function(params)` looks up. It is traced once, and not run."""
    read: set[str] = set()

    def traced(params: Params) -> Any:
        result = function(recording := Recording(params))
        read.update(recording.read)
        return result

    jax.eval_shape(traced, dict(fiducial))
    return read


def with_default_priors(config: Config, defaults: Mapping[str, Parameter]) -> Config:
    """The config's own entries win."""
    stated = {*config.parameters, *(n for prior in config.correlated_priors for n in prior.names)}
    missing = {name: entry for name, entry in defaults.items() if name not in stated}
    return config.model_copy(update={"parameters": config.parameters | missing})
