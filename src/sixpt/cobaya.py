"""sixpt as a likelihood for Cobaya: `sixpt.cobaya.Sixpt`. It needs no theory code."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from cobaya.likelihood import Likelihood
from cobaya.log import LoggedError
from jax import Array

from sixpt.analysis import Analysis, load
from sixpt.formats.chains import latex
from sixpt.likelihood.distributions import Distribution, Flat, Gaussian, TruncatedGaussian
from sixpt.likelihood.prediction import DERIVED
from sixpt.runtime.cache import fingerprint
from sixpt.runtime.errors import ConfigError

_FIVE_SIGMA = 1 - 6e-7
# Cobaya reads a class's defaults before it makes an instance, and writes priors to its YAML files
# as text. These hand on what the defaults were made from.
_ANALYSES: dict[str, Analysis] = {}
JOINT_PRIORS: dict[str, Callable[..., Array]] = {}


class Sixpt(Likelihood):
    """Returns minus half of chi^2, with no prior in it.

    With `priors: sixpt`, the config's parameters and priors become Cobaya's defaults. With
    `priors: cobaya`, none does, and Cobaya's `params` must give each that the config samples.
    """

    config: str | None = None
    overrides: dict | None = None
    priors: str = "sixpt"
    stop_at_error: bool = True

    @classmethod
    def extend(cls, analysis: Analysis) -> Analysis:
        """A subclass may add its own systematic or likelihood here."""
        return analysis

    @classmethod
    def get_modified_defaults(cls, defaults: dict, input_options: Mapping = {}) -> dict:
        options = defaults | dict(input_options)
        if options["priors"] not in ("sixpt", "cobaya"):
            raise ConfigError(
                f"priors: say who supplies them, sixpt or cobaya, not {options['priors']!r}."
            )
        key = cls._key(options["config"], options["overrides"])
        analysis = _ANALYSES[key] = cls._load(options["config"], options["overrides"])
        if options["priors"] == "cobaya":
            return defaults
        return defaults | _parameters_and_priors(analysis, key)

    def initialize(self) -> None:
        known = _ANALYSES.get(self._key(self.config, self.overrides))
        self.analysis = known or self._load(self.config, self.overrides)
        self.log.info("The priors are %s's.", self.priors)
        for note in self.analysis.notes:
            self.log.info("%s", note)

    def get_can_support_params(self) -> list[str]:
        return list(self.analysis.fiducial)

    def get_can_provide_params(self) -> list[str]:
        return list(DERIVED)

    def initialize_with_provider(self, provider: Any) -> None:
        super().initialize_with_provider(provider)
        if missing := [name for name in self.analysis.sampled if name not in self.input_params]:
            raise LoggedError(
                self.log, "params: give a prior or a value for %s.", ", ".join(missing)
            )
        model = provider.model
        reach = model.prior.bounds(confidence_for_unbounded=_FIVE_SIGMA)
        for name, (low, high) in zip(model.parameterization.sampled_params(), reach, strict=True):
            least, most = self.analysis.domain.get(name, (-np.inf, np.inf))
            if low < least - 1e-12 or high > most + 1e-12:
                message = "params.%s: its prior leaves the model's range. Keep it within [%g, %g]."
                raise LoggedError(self.log, message, name, least, most)

    def logp(self, _derived: dict | None = None, **params: float) -> float:
        try:
            self.analysis.external.check_point(self.analysis.fiducial | params)
        except ConfigError:  # outside the CMB table, and so far from the CMB's data
            return -np.inf
        if _derived is not None and self.output_params:
            derived = self.analysis.derived(params)
            _derived.update({name: float(derived[name]) for name in self.output_params})
        value = float(self.analysis.log_likelihood(params))
        return -np.inf if np.isnan(value) else value

    @classmethod
    def _key(cls, config: Any, overrides: Any) -> str:
        return fingerprint(cls.__qualname__, str(config), repr(overrides or {}))[:12]

    @classmethod
    def _load(cls, config: Any, overrides: Any) -> Analysis:
        if config is None:
            raise ConfigError("config: is missing. Give a sixpt preset or YAML file.")
        analysis = cls.extend(load(config, overrides))
        if analysis.hidden:
            raise ConfigError(
                f"{config}: is blind, but Cobaya's logs and chains show every value. Use "
                "`sixpt run` until it has been unblinded."
            )
        return analysis


def _parameters_and_priors(analysis: Analysis, key: str) -> dict[str, Any]:
    """Cobaya's `params`, and in its `prior` whatever a prior on each alone cannot express."""
    prior = analysis.prior
    spread = dict(zip(prior.names, prior.draws(1024).std(axis=0).tolist(), strict=True))
    single = {name: _marginal(part, name) for part in prior.distributions for name in part.names}
    params: dict[str, Any] = {
        name: {
            "prior": single[name],
            "ref": {"dist": "norm", "loc": analysis.start[name], "scale": spread[name] / 100},
            "proposal": spread[name] / 20,
            "latex": latex(name),
        }
        for name in prior.names
    }
    if analysis.rows or "As_1e9" in prior.names:
        params |= {name: {"derived": True, "latex": latex(name)} for name in DERIVED}
    joint = {}
    for part in prior.distributions:
        if len(part.names) > 1 or not isinstance(part, Flat | Gaussian | TruncatedGaussian):
            label, names = "_".join(["sixpt", *part.names]), ", ".join(part.names)
            JOINT_PRIORS[f"{key} {label}"] = jax.jit(partial(_beyond_marginals, part))
            lookup = f"import_module('sixpt.cobaya').JOINT_PRIORS['{key} {label}']"
            joint[label] = f"lambda {names}: float({lookup}({names}))"
    return {"params": params, "prior": joint}


def _marginal(part: Distribution, name: str) -> dict[str, Any]:
    """Exact for flat and Gaussian priors. Any other is flat here, within its bounds."""
    index = part.names.index(name)
    if isinstance(part, Gaussian):
        sd = float(np.linalg.norm(part.cholesky[index]))
        return {"dist": "norm", "loc": float(part.mean[index]), "scale": sd}
    low, high = (float(np.ravel(limit)[index]) for limit in part.bounds)
    if isinstance(part, TruncatedGaussian):
        a, b = (low - part.mean) / part.sd, (high - part.mean) / part.sd
        return {"dist": "truncnorm", "a": a, "b": b, "loc": part.mean, "scale": part.sd}
    return {"min": low, "max": high}


def _beyond_marginals(part: Distribution, *values: float) -> Array:
    """The log density, less that of each `_marginal`."""
    point, (low, high) = jnp.array(values, dtype=float), part.bounds
    if isinstance(part, Gaussian):
        sd = np.linalg.norm(part.cholesky, axis=1)
        marginals = Gaussian(part.names, part.mean, np.diag(sd)).log_density(point)
    else:
        marginals = Flat(part.names, low, high).log_density(point)
    density = part.log_density(point) - marginals
    inside = jnp.all((point >= low) & (point <= high)) & ~jnp.isnan(density)
    return jnp.where(inside, density, -jnp.inf)
