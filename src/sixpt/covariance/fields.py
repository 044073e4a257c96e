"""The model at one point, as NumPy arrays: all that the covariance needs from JAX."""

from collections.abc import Mapping
from itertools import combinations_with_replacement

import jax
import jax.numpy as jnp
import numpy as np
from scipy.interpolate import CubicSpline

from sixpt.cosmology.background import Z_NODES, Redshifts
from sixpt.cosmology.constants import CRITICAL_DENSITY
from sixpt.cosmology.linear import LinearTheory, linear_theory
from sixpt.cosmology.table import Params
from sixpt.runtime.compiled import jit_once
from sixpt.runtime.errors import ConfigError
from sixpt.survey.rows import Pair
from sixpt.survey.survey import Survey
from sixpt.theory.multipoles import e_mode_factor
from sixpt.theory.spectra import Physics, Spectra, survey_multipoles

LOG_K = np.arange(np.log(2e-5), np.log(3e3), 0.04)  # [h/Mpc]


class Fields:
    """Limber spectra with Halofit, radial kernels and linear power.

    Kernels are by tracer, on the cells at `chi`: `kernel` is the whole of one, `density` the part
    that galaxy bias multiplies, and `galaxies` the normalised n(z) dz/dchi.
    """

    def __init__(
        self, survey: Survey, params: Mapping[str, float], ell_max: int, precision: float
    ) -> None:
        tracers = survey.rows.tracers
        self._pairs = list(combinations_with_replacement(tracers, 2))
        self._multipoles = survey_multipoles(survey, ell_max, precision)
        point = {name: float(value) for name, value in params.items()}
        physics = Physics(fiducial=point)
        projection = Spectra(survey, self._pairs, self._multipoles, precision, physics=physics)
        self._spectra, kernels, distances, power = jax.device_get(
            _evaluate(projection, linear_theory(), Redshifts(Z_NODES), point)
        )
        if not np.all(np.isfinite(self._spectra)):
            raise ConfigError(
                "covariance.at: the model is not finite at this point. Check the redshift shifts "
                "and stretches."
            )
        self.chi, self.d_chi = kernels.chi, kernels.d_chi
        self.kernel = dict(zip(tracers, kernels.density + kernels.lensing, strict=True))
        self.density = dict(zip(tracers, kernels.density, strict=True))
        self.galaxies = dict(zip(tracers, kernels.galaxies, strict=True))
        self.bias = {t: point[f"bias_{t.bin}"] if t.kind == "lens" else 0.0 for t in tracers}
        self.mean_density = CRITICAL_DENSITY * point["Omega_m"]  # comoving [h^2 Msun / Mpc^3]
        self._log_expansion = CubicSpline(distances, np.log1p(Z_NODES))
        self._distance = CubicSpline(np.log1p(Z_NODES), distances)
        self._log_power = CubicSpline(np.log1p(Z_NODES), np.log(2 * np.pi**2 * power) - 3 * LOG_K)

    def spectra(self, ell: np.ndarray) -> dict[Pair, np.ndarray]:
        """E-mode spectra of every pair of tracers, in both orders."""
        spectra = {}
        at_ell = self._spectra @ self._multipoles.interpolation(ell).T
        for pair, spectrum in zip(self._pairs, at_ell, strict=True):
            spectra[pair] = spectra[pair[::-1]] = spectrum * e_mode_factor(pair, ell)
        return spectra

    def distance(self, z: float) -> float:
        return float(self._distance(np.log1p(z)))

    def redshift(self, chi: np.ndarray) -> np.ndarray:
        return np.expm1(self._log_expansion(chi))

    def log_linear_power(self, z: float) -> CubicSpline:
        """ln P [(Mpc/h)^3] as a function of ln k, within `LOG_K`."""
        return CubicSpline(LOG_K, self._log_power(np.log1p(z)))


@jit_once
def _evaluate(projection: Spectra, linear: LinearTheory, nodes: Redshifts, params: Params) -> tuple:
    cosmology = linear(params)
    power = cosmology.linear_power(nodes).dimensionless(jnp.asarray(LOG_K))
    return projection(cosmology), projection.tracers(cosmology), cosmology.distance(nodes), power
