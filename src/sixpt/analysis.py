"""An analysis: one config's data, model, likelihood and prior."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from sixpt.assembly.baryons import Feedback
from sixpt.assembly.cosmology import cosmology_domain
from sixpt.assembly.covariance import Uncertainty
from sixpt.assembly.model import build_model
from sixpt.assembly.observation import apply_cuts, read_observation
from sixpt.assembly.parameters import (
    check_domain,
    check_names,
    declared_values,
    fiducial_values,
    point_from,
)
from sixpt.assembly.priors import build_prior
from sixpt.config.loading import load_config
from sixpt.config.schema import Config
from sixpt.formats.registry import fetch
from sixpt.likelihood.gaussian import GaussianLikelihood
from sixpt.likelihood.posterior import Posterior, Prediction
from sixpt.likelihood.prior import Prior
from sixpt.runtime.cache import keep_compiled_programs
from sixpt.runtime.errors import ConfigError, SixptError
from sixpt.theory import views
from sixpt.theory.model import TwoPointModel

if TYPE_CHECKING:
    from sixpt.inference.best_fit import BestFit
    from sixpt.inference.run import Run

Values = Mapping[str, Any]


def load(source: str | Path, overrides: Mapping[str, Any] | None = None) -> "Analysis":
    """The analysis of a preset or YAML file. `overrides` has dotted keys, like "baryons.prior"."""
    config = load_config(source, overrides)
    try:
        return Analysis(config)
    except ConfigError as error:
        raise ConfigError(f"{source}: {error}") from None


class Analysis:
    """Methods take a dict of parameters; absent ones are fiducial, and unknown ones raise.

    They work under jax.jit, grad and vmap. Outside the model's range they raise an error, or give
    NaN where JAX is tracing them; `log_posterior` is minus infinity outside the prior.
    """

    def __init__(self, config: Config) -> None:
        keep_compiled_programs()
        fetch(config.strings())
        self.config = config
        self.observation = apply_cuts(read_observation(config), config, declared_values(config))
        self.survey = self.observation.survey
        self.rows = self.survey.rows
        self.domain = cosmology_domain(config)
        self._gravity_fiducial = fiducial_values(config, self.observation.whole, self.survey)
        self.uncertainty = Uncertainty(config, self.observation, self._gravity_fiducial)
        self.baryons = Feedback(
            config, self.observation, self.uncertainty, self._gravity_fiducial, lambda: self.model
        )
        declared = self.baryons.section.fiducial | declared_values(config)
        amplitudes = {name: declared.get(name, 0.0) for name in self.baryons.names}
        self._fiducial = self._gravity_fiducial | amplitudes
        self._wide_prior = build_prior(
            config, self.observation, self._fiducial, self.baryons.outline, self.domain
        )
        self.sampled = self._wide_prior.names
        self._compiled: dict[str, Callable] = {}

    @property
    def fiducial(self) -> dict[str, float]:
        return dict(self._fiducial)

    @cached_property
    def prior(self) -> Prior:
        """Made on first use, because the prior on Q1 may need the PCs."""
        return self.baryons.inform(self._wide_prior)

    @cached_property
    def covariance(self) -> np.ndarray:
        """Of the kept rows, without the point mass."""
        return _read_only(self.uncertainty.covariance)

    @cached_property
    def point_mass(self) -> np.ndarray:
        """U, as (rows, templates). The likelihood's covariance is `covariance` + U U^T."""
        return _read_only(self.uncertainty.point_mass)

    @cached_property
    def data(self) -> np.ndarray:
        if self.observation.values is not None:
            return _read_only(self.observation.values[self.observation.kept])
        assert self.truth is not None and self.config.data.simulate is not None
        if (scenario := self.baryons.data_scenario) is None:
            data = np.array(self.predict(self.truth))
        else:
            data = self.baryons.vectors([scenario], self.truth)[1]
        if (seed := self.config.data.simulate.noise_seed) is not None:
            normal = np.random.default_rng(seed).standard_normal(len(data))
            data += np.linalg.cholesky(self.covariance) @ normal
        return _read_only(data)

    @cached_property
    def truth(self) -> dict[str, float] | None:
        """The parameters of simulated data. The Q are the scenario's own, if they hold one."""
        if (simulate := self.config.data.simulate) is None:
            return None
        at = point_from(self.config, simulate.at, self._fiducial, self.survey, "data.simulate.at")
        if (scenario := self.baryons.data_scenario) and self.baryons.model_pcs.any():
            amplitudes = self.baryons.amplitudes(self.baryons.changes([scenario], at))[0]
            at |= zip(self.baryons.names, amplitudes.tolist(), strict=True)
        return at

    @cached_property
    def model(self) -> TwoPointModel:
        """The gravity-only model of the kept rows."""
        return jax.device_put(
            build_model(
                self.config, self.survey, self._gravity_fiducial, self.uncertainty.delta_chi2
            )
        )

    @cached_property
    def prediction(self) -> Prediction:
        scenario = self.baryons.model_scenario
        ratio = scenario.log10_ratio if scenario else None
        return jax.device_put(Prediction(self.model, self.baryons.model_pcs, ratio))

    @cached_property
    def posterior(self) -> Posterior:
        likelihood = GaussianLikelihood(self.data, self.uncertainty.precision)
        fiducial = tuple(self._fiducial.items())
        return jax.device_put(Posterior(self.prior, fiducial, self.prediction, likelihood))

    def predict(self, params: Values | None = None) -> Array:
        """The model on `rows`."""
        return self._call("prediction", Prediction.__call__, params)

    def derived(self, params: Values | None = None) -> dict[str, Array]:
        """sigma8 and S8."""
        return self._call("_gravity_only", Prediction.derived, params)

    def log_likelihood(self, params: Values | None = None) -> Array:
        """Minus half of chi^2."""
        return self._call("posterior", Posterior.log_likelihood, params)

    def log_prior(self, params: Values | None = None) -> Array:
        """The normalised prior density of the sampled parameters."""
        return self._call("prior", Prior.log_density, params, in_range=False)

    def log_posterior(self, params: Values | None = None) -> Array:
        fixed = {name: value for name, value in (params or {}).items() if name not in self.sampled}
        self._check_range(fixed)
        return self._call("posterior", Posterior.log_posterior, params, in_range=False)

    def prior_transform(self, unit: ArrayLike) -> dict[str, Array]:
        """Maps the unit cube, in the order of `sampled`, to parameters that follow the prior."""
        if jnp.shape(unit := jnp.asarray(unit)) != (len(self.sampled),):
            raise SixptError(
                f"prior_transform takes {len(self.sampled)} numbers, one for each of `sampled`."
            )
        params = self._from_unit_cube(unit)
        return {name: params[name] for name in self.sampled}

    def spectra(self, params: Values | None = None, ell: ArrayLike | None = None) -> views.Curves:
        """Angular spectra (E modes, for shear) of the pairs in `rows`, before baryons.

        The result has the multipoles as `.ell`, and is indexed as ["lens_1", "source_2"].
        """
        return views.angular_spectra(self.model, self._complete(params), ell)

    def kernels(self, params: Values | None = None) -> views.Curves:
        """Radial kernels at `.z` and `.chi`, indexed as ["source_1", "lensing"]."""
        return views.radial_kernels(self.model, self._complete(params))

    def power(
        self, k: ArrayLike, z: ArrayLike, params: Values | None = None, *, linear: bool = False
    ) -> Array:
        """Total-matter P [(Mpc/h)^3] before baryons, as (z, k), with k in h/Mpc."""
        return views.matter_power(self.model, self._complete(params), k, z, linear)

    def best_fit(self) -> "BestFit":
        """The maximum of the posterior."""
        from sixpt.inference.best_fit import best_fit
        from sixpt.inference.target import Target

        return best_fit(Target(self.posterior))

    def sample(
        self, out: str | Path | None = None, *, overwrite: bool = False, progress: bool = True
    ) -> "Run":
        """Sample until converged. With `out`, keep the run there, resuming an interrupted one."""
        from sixpt.pipeline import run_analysis

        return run_analysis(self, None if out is None else Path(out), overwrite, progress)

    @cached_property
    def _gravity_only(self) -> Prediction:
        return Prediction(self.model, np.zeros((0, len(self.rows))))

    @cached_property
    def _from_unit_cube(self) -> Callable:
        with jax.core.eval_context():
            return jax.jit(self.prior.from_unit_cube)

    def _complete(self, params: Values | None, in_range: bool = True) -> dict[str, Any]:
        complete = self._fiducial | dict(params or {})
        if len(complete) > len(self._fiducial):
            check_names(complete, self._fiducial)
        if in_range:
            self._check_range(complete)
        return complete

    def _check_range(self, params: Values) -> None:
        known = {name: params[name] for name in self.domain if _is_number(params.get(name))}
        check_domain(known, self.domain)

    def _call(
        self, part: str, method: Callable, params: Values | None, in_range: bool = True
    ) -> Any:
        """Run `method` of one part, compiled once, with the parameters packed in one vector."""
        values = list(self._complete(params, in_range).values())
        traced = any(isinstance(value, jax.core.Tracer) for value in values)
        try:
            vector = (jnp if traced else np).array(values, dtype=float).reshape(len(values))
        except (TypeError, ValueError):
            raise SixptError("Each parameter must be one number; use jax.vmap for many.") from None
        if method.__qualname__ not in self._compiled:
            with jax.core.eval_context():  # outside any trace that the caller is in
                pytree = getattr(self, part)
            self._compiled[method.__qualname__] = _compile(method, pytree, tuple(self._fiducial))
        return self._compiled[method.__qualname__](vector)


def _compile(method: Callable, pytree: Any, names: tuple[str, ...]) -> Callable:
    """The pytree is flattened once here, not at each call."""
    leaves, structure = jax.tree.flatten(pytree)

    def run(leaves: list, vector: Array) -> Any:
        return method(jax.tree.unflatten(structure, leaves), dict(zip(names, vector, strict=True)))

    return partial(jax.jit(run), leaves)


def _is_number(value: Any) -> bool:
    return (
        value is not None and not isinstance(value, jax.core.Tracer | str) and np.ndim(value) == 0
    )


def _read_only(array: np.ndarray) -> np.ndarray:
    """The likelihood keeps its own copy, so an edit in place would be silently ignored."""
    array.flags.writeable = False
    return array
