"""The angular spectra of a survey's tracer pairs at one cosmology."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from sixpt.cosmology.halofit import Halofit
from sixpt.cosmology.linear import Cosmology
from sixpt.cosmology.nonlinear import NonlinearPower
from sixpt.survey.rows import Pair
from sixpt.survey.survey import Survey
from sixpt.theory.alignments import Tatt
from sixpt.theory.curves import Label
from sixpt.theory.multipoles import Multipoles
from sixpt.theory.projection import Projection
from sixpt.theory.tracers import Tracers, survey_profiles

# Multiplies the nonlinear power. Takes z (n,) and ln k [h/Mpc] (n, m); returns (n, m).
PowerRatio = Callable[[Array, Array], Array]


@dataclass(frozen=True)
class Physics:
    """What the spectra include beyond Limber's approximation and the linear alignment.

    The grids resolve each n(z) as it is shifted and stretched at the `fiducial` point, and down to
    the `least` value of each stretch.
    """

    non_limber: Collection[Pair] = ()
    redshift_space: Collection[Pair] = ()
    tatt: bool = False
    fiducial: Mapping[str, float] = field(default_factory=dict)
    least: Mapping[str, float] = field(default_factory=dict)


class Spectra(eqx.Module):
    """Convergence spectra of `pairs` at the multipole nodes, then the B modes of `b_pairs`."""

    pairs: tuple[Pair, ...] = eqx.field(static=True)
    b_pairs: tuple[Pair, ...] = eqx.field(static=True)
    log_nu: np.ndarray
    tracers: Tracers
    nonlinear: NonlinearPower
    projection: Projection
    tatt: Tatt | None

    def __init__(
        self,
        survey: Survey,
        pairs: Sequence[Pair],
        multipoles: Multipoles,
        precision: float,
        nonlinear: NonlinearPower | None = None,
        physics: Physics | None = None,
    ) -> None:
        physics, tracers = physics or Physics(), survey.rows.tracers

        def as_rows(some: Collection[Pair]) -> list[tuple[int, int]]:
            return [(tracers.index(a), tracers.index(b)) for a, b in some]

        self.pairs = tuple(pairs)
        self.log_nu = np.log(multipoles.nu)
        profiles = survey_profiles(survey, physics.fiducial, physics.least)
        self.tracers = Tracers(survey, profiles, precision)
        self.nonlinear = nonlinear or Halofit()
        self.projection = Projection(
            profiles,
            as_rows(pairs),
            self.tracers.grid.cells.z,
            multipoles.nu,
            precision,
            set(as_rows(physics.non_limber)),
            set(as_rows(physics.redshift_space)),
        )
        aligned = physics.tatt and any(t.kind == "source" for pair in pairs for t in pair)
        self.tatt = Tatt(tracers, profiles, pairs, multipoles.nu, precision) if aligned else None
        self.b_pairs = tuple(p for p in pairs if aligned and p[0].kind == p[1].kind == "source")

    @property
    def labels(self) -> list[Label]:
        """Like ("lens_1", "source_2"), and ("source_1_B", "source_2_B") for B modes."""
        e_modes = [(str(a), str(b)) for a, b in self.pairs]
        return e_modes + [(f"{a}_B", f"{b}_B") for a, b in self.b_pairs]

    def __call__(self, cosmology: Cosmology, power_ratio: PowerRatio | None = None) -> Array:
        """(labels, multipole nodes)."""
        grid, kernels = self.tracers.grid, self.tracers(cosmology)
        log_k = self.log_nu - jnp.log(cosmology.distance(grid.power_nodes))[:, None]
        power = self.nonlinear(cosmology, grid.power_nodes, log_k)
        if power_ratio is not None:
            power = power * power_ratio(jnp.asarray(grid.power_nodes.z), log_k)
        today = cosmology.linear_power_today()
        spectra = self.projection(
            kernels, grid.power_weights, power, lambda log_k: today.dimensionless(log_k)[0]
        )
        return self.tatt(spectra, cosmology, kernels) if self.tatt else spectra


def survey_multipoles(survey: Survey, ell_max: int, precision: float) -> Multipoles:
    lenses = [survey.redshifts(t).mean for t in survey.rows.tracers if t.kind == "lens"]
    return Multipoles(ell_max, lenses, precision)
