"""Fisher matrices."""

import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from sixpt.analysis import Analysis
from sixpt.assembly.parameters import check_domain, point_from
from sixpt.config.loading import checked
from sixpt.config.survey import Simulation
from sixpt.cosmology.linear import LinearTheory
from sixpt.likelihood.distributions import Tabulated
from sixpt.likelihood.prediction import DERIVED, Prediction, derived_parameters
from sixpt.likelihood.prior import Prior
from sixpt.likelihood.terms import GaussianTerm, Term
from sixpt.runtime.compiled import bind, jit_once
from sixpt.runtime.errors import SixptError

Point = dict[str, float]

_STEP = 1e-4  # of each prior's sd
_ANY = (-np.inf, np.inf)
# A direction that nothing constrains gets this many times the prior's variance, so that the others
# can still be found.
_LOOSE = 1e8


@dataclass(frozen=True)
class Forecast:
    """`fisher` is of `sampled`. The covariances are of `names`: those, then the derived ones."""

    sampled: tuple[str, ...]
    point: dict[str, float]  # of `names`
    fisher: np.ndarray  # of the data alone
    covariance: np.ndarray  # with every prior, each as a Gaussian of the same variance
    unbounded_covariance: np.ndarray  # with the Gaussian priors; flat ones add nothing

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.point)

    @property
    def sd(self) -> dict[str, float]:
        return dict(zip(self.names, np.sqrt(np.diag(self.covariance)).tolist(), strict=True))

    @property
    def unbounded_sd(self) -> dict[str, float]:
        """Infinite where only a flat prior limits the parameter."""
        variances, bounded = np.diag(self.unbounded_covariance), np.diag(self.covariance)
        errors = np.where(variances > 1e-3 * _LOOSE * bounded, np.inf, np.sqrt(variances))
        return dict(zip(self.names, errors.tolist(), strict=True))

    def covmat(self) -> str:
        """`covariance` of the sampled parameters, as the text that Cobaya reads."""
        size, text = len(self.sampled), io.StringIO()
        np.savetxt(text, self.covariance[:size, :size], header=" ".join(self.sampled))
        return text.getvalue()


def forecast(analysis: Analysis, at: Mapping[str, float] | None = None) -> Forecast:
    """At the simulated data's input, or else the fiducial point, with the changes in `at`."""
    analysis.require_sampled()
    point = working_point(analysis, at)
    analysis.external.check_point(point)
    spread = np.atleast_2d(np.cov(analysis.prior.draws(4096).T))
    scale = np.sqrt(np.diag(spread))
    outer, steps = np.outer(scale, scale), _STEP * scale
    fisher = _fisher(analysis, point, steps)

    def derived(params: Point) -> Point:
        if not (analysis.rows or "As_1e9" in analysis.sampled):
            return {}
        values = bind(derived_parameters, analysis.linear, "once")(params)
        return {name: float(values[name]) for name in DERIVED}

    slopes = _slopes(lambda params: list(derived(params).values()), analysis, point, steps)
    to_names = np.vstack([np.eye(len(scale)), slopes.T]) * scale

    def covariance(prior_precision: np.ndarray) -> np.ndarray:
        stiffness, axes = np.linalg.eigh(fisher * outer + prior_precision)
        if stiffness[0] < -1e-6 * max(stiffness[-1], 1):
            raise SixptError(
                "A likelihood that you added curves upward at this point, so it has no Fisher "
                "matrix here. Move the point nearer to its peak."
            )
        root = to_names @ axes / np.sqrt(np.maximum(stiffness, 1 / _LOOSE))
        return root @ root.T

    return Forecast(
        sampled=analysis.sampled,
        point={name: point[name] for name in analysis.sampled} | derived(point),
        fisher=fisher,
        covariance=covariance(np.linalg.inv(spread / outer)),
        unbounded_covariance=covariance(_prior_curvature(analysis.prior, scale) * outer),
    )


def working_point(analysis: Analysis, at: Mapping[str, float] | None) -> dict[str, float]:
    """A point that does not depend on measured data, nor on the input of a blind simulation."""
    usual = analysis.start if analysis.hidden else analysis.truth or analysis.start
    changes = checked(Simulation, {"at": dict(at or {})}, "The point").at
    point = point_from(analysis.config, changes, usual, analysis.survey, "at")
    check_domain(point, analysis.domain, "at.")
    return {name: float(value) for name, value in point.items()}


def _slopes(
    function: Callable[[Point], ArrayLike], analysis: Analysis, point: Point, steps: np.ndarray
) -> np.ndarray:
    """(sampled, outputs), by central differences that stay within the model's range.

    They are as good as JAX's derivatives here, and take under half as long to compile.
    """
    rows = []
    for name, step in zip(analysis.sampled, steps, strict=True):
        ends = np.clip(point[name] + np.array([-step, step]), *analysis.domain.get(name, _ANY))
        below, above = (np.asarray(function(point | {name: float(end)})) for end in ends)
        rows.append((above - below) / np.ptp(ends))
    return np.array(rows)


def _fisher(analysis: Analysis, point: Point, steps: np.ndarray) -> np.ndarray:
    fisher = np.zeros((len(steps),) * 2)
    if analysis.rows:
        exact = bind(Prediction.__call__, analysis.prediction, "once")
        model = _slopes(exact, analysis, point, steps)
        fisher += model @ analysis.uncertainty.precision @ model.T
    for term in analysis.terms:
        if isinstance(term, GaussianTerm):
            residuals = _slopes(bind(type(term).residuals, term, "once"), analysis, point, steps)
            fisher += residuals @ residuals.T
        else:
            fisher += _slopes(_cost_gradient(term, analysis), analysis, point, steps)
    if not np.isfinite(fisher).all():
        raise SixptError("The model has no finite derivative at this point. Choose another.")
    return (fisher + fisher.T) / 2


def _cost_gradient(term: Term, analysis: Analysis) -> Callable[[Point], Array]:
    """Of minus a user's log-likelihood, whose curvature stands for its Fisher matrix."""

    def gradient(linear: LinearTheory, point: dict) -> Array:
        slopes = jax.grad(lambda p: term.chi2(p | derived_parameters(linear, p)) / 2)(point)
        return jnp.array([slopes[name] for name in analysis.sampled])

    return bind(gradient, analysis.linear, "once")


def _prior_curvature(prior: Prior, sd: np.ndarray) -> np.ndarray:
    """Exact for flat and Gaussian priors. A skewed one counts as a Gaussian of its variance."""

    def cost(vector: Array) -> Array:
        return -prior.log_density(dict(zip(prior.names, vector, strict=True)))

    def at_median(normal: Array) -> Array:
        return jax.hessian(cost)(jnp.array(list(prior.from_normal(normal).values())))

    matrix = np.array(jit_once(at_median)(np.zeros(len(sd))))
    for part in prior.distributions:
        if isinstance(part, Tabulated):
            index = prior.names.index(part.names[0])
            matrix[index, index] = sd[index] ** -2
    return matrix
