"""The mean baryon fraction of groups from scaling relations (Xu et al. 2025, Eqs. 3 to 5)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sixpt.runtime.errors import ConfigError

# Y_b is a mean over log10 M500 from 13 to 14, with equal weight in log M.
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)
GROUP_LOG_MASSES, GROUP_WEIGHTS = 13.5 + _NODES / 2, _WEIGHTS / 2

_DRAWS = 100_000
_PIVOT_REDSHIFT = 0.3
_MOST_UNPHYSICAL = 1e-3

Normal = tuple[float, float]  # mean and sd


class MassRelation(NamedTuple):
    """Eq. 3: ln(M / 1e12) = alpha + beta ln(M500 / 1e14) + gamma ln[E(z) / E(0.3)]."""

    alpha: Normal
    beta: Normal
    gamma: Normal

    def mean_fraction(self, generator: np.random.Generator, ln_expansion: np.ndarray) -> np.ndarray:
        """Draws of M / M500, averaged over groups."""
        alpha, beta, gamma = (generator.normal(*normal, _DRAWS) for normal in self)
        shape = np.exp(np.outer(beta - 1, np.log(10) * (GROUP_LOG_MASSES - 14))) @ GROUP_WEIGHTS
        return np.exp(alpha + gamma * ln_expansion) * shape / 100


class GasPowerLaw(NamedTuple):
    """f_gas = amplitude (M500 / M_sun)^slope.

    The slope's error turns the line about 10^13.5 M_sun. Turning it about 1 M_sun, with no
    covariance to undo that, would give an error of 60% where the measurement has 8%.
    """

    amplitude: Normal
    slope: Normal

    def mean_fraction(self, generator: np.random.Generator, ln_expansion: np.ndarray) -> np.ndarray:
        amplitude, slope = (generator.normal(*normal, _DRAWS) for normal in self)
        shape = 10 ** np.outer(slope, GROUP_LOG_MASSES - 13.5) @ GROUP_WEIGHTS
        return amplitude * 10 ** (13.5 * self.slope[0]) * shape


class BaryonFraction(NamedTuple):
    """The mean and sd of log10 Y_b, and of the gas fraction M_gas / M500."""

    log_y_mean: float
    log_y_sd: float
    gas_mean: float
    gas_sd: float


@dataclass(frozen=True)
class Census:
    """The terms of Eq. 4, each with an independent Gaussian error."""

    gas: MassRelation | GasPowerLaw
    stars: MassRelation
    bcg: MassRelation
    blue_fraction: Normal
    icl_fraction: Normal
    stellar_mass_error: float
    omega_m: Normal
    omega_b: Normal
    redshift: float

    @np.errstate(all="ignore")
    def monte_carlo(self) -> BaryonFraction:
        generator = np.random.default_rng(0)
        omega_m, omega_b, blue, icl, calibration = (
            generator.normal(mean, sd, _DRAWS)
            for mean, sd in (
                self.omega_m,
                self.omega_b,
                self.blue_fraction,
                self.icl_fraction,
                (1, self.stellar_mass_error),
            )
        )
        here, pivot = (1 + omega_m * ((1 + z) ** 3 - 1) for z in (self.redshift, _PIVOT_REDSHIFT))
        stars, bcg, gas = (
            relation.mean_fraction(generator, np.log(here / pivot) / 2)
            for relation in (self.stars, self.bcg, self.gas)
        )
        log_y = np.log10((calibration * ((1 + blue) * stars + icl * bcg) + gas) * omega_m / omega_b)
        physical = np.isfinite(log_y)
        if 1 - physical.mean() > _MOST_UNPHYSICAL:
            raise ConfigError(
                f"baryons.scaling_relations: {1 - physical.mean():.1%} of the draws give no "
                "positive, finite Y_b. Check the coefficients, and that each is [mean, sd]."
            )
        log_y, gas = log_y[physical], gas[physical]
        return BaryonFraction(*map(float, (log_y.mean(), log_y.std(), gas.mean(), gas.std())))
