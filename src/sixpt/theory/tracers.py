"""Radial kernels of sources, lenses and CMB lensing."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from sixpt.cosmology.background import Redshifts
from sixpt.cosmology.constants import HUBBLE_DISTANCE, Z_LAST_SCATTERING
from sixpt.cosmology.linear import Cosmology
from sixpt.cosmology.table import Params
from sixpt.numerics.interpolation import cubic_lookup
from sixpt.survey.rows import CMB, Tracer
from sixpt.survey.survey import Survey
from sixpt.theory.alignments import linear_alignment
from sixpt.theory.radial import RadialGrid, cell_fractions, refinement_for

# The parameters that each bin has, with the values at which they do nothing, if any.
BIN_PARAMETERS: dict[str, dict[str, float | None]] = {
    "source": {"dz_source": 0.0, "m": 0.0},
    "lens": {"dz_lens": 0.0, "stretch_lens": 1.0, "bias": None, "magnification": 0.0},
}


class Kernels(eqx.Module):
    """Kernels per unit comoving distance [h/Mpc], as (tracers, cells) arrays.

    A tracer's harmonic coefficient is the integral over chi of the matter field times
    density j_l - velocity j_l'' + lensing l (l+1) j_l / (k chi)^2. A source's `lensing` holds its
    linear alignment and shear calibration, and a lens's its magnification.
    """

    tracers: tuple[Tracer, ...] = eqx.field(static=True)
    z: np.ndarray
    chi: Array
    d_chi: Array  # the quadrature weight of each cell
    growth: Array
    galaxies: Array  # the normalised n(z) dz/dchi
    density: Array
    velocity: Array
    lensing: Array


class Tracers(eqx.Module):
    """Turns a cosmology and the nuisance parameters into `Kernels`."""

    tracers: tuple[Tracer, ...] = eqx.field(static=True)
    refinement: float = eqx.field(static=True)
    grid: RadialGrid
    last_scattering: Redshifts
    cumulative: np.ndarray  # (galaxy bins, points): N(<z) at equal steps from `z_start`
    z_start: np.ndarray
    z_step: np.ndarray
    z_mean: np.ndarray

    def __init__(self, survey: Survey, precision: float) -> None:
        self.tracers = survey.rows.tracers
        galaxies = {t: survey.redshifts(t) for t in self.tracers if t != CMB}
        # Clustering is the square of n(z); for sources only the alignment term is.
        self.refinement = precision * max(
            refinement_for([(str(t), n) for t, n in galaxies.items() if t.kind == kind], tolerance)
            for kind, tolerance in (("lens", 1e-3), ("source", 1e-2))
        )
        supports = np.array([n.support for n in galaxies.values()]).reshape(-1, 2)
        self.grid = RadialGrid(supports.max(initial=1.0), CMB in self.tracers, self.refinement)
        self.last_scattering = Redshifts(np.array([Z_LAST_SCATTERING]))
        z, self.z_step = np.linspace(*supports.T, int(1024 * self.refinement), retstep=True)
        columns = [n.cumulative(points) for n, points in zip(galaxies.values(), z.T, strict=True)]
        self.cumulative = np.reshape(columns, z.T.shape)
        self.z_start = supports[:, 0]
        self.z_mean = np.array([n.mean for n in galaxies.values()])

    def __call__(self, cosmology: Cosmology) -> Kernels:
        params, cells = cosmology.params, self.grid.cells
        chi, growth = cosmology.distance(cells), cosmology.growth(cells)
        d_chi = cosmology.hubble_distance(cells) * self.grid.widths
        prefactor = 1.5 * params["Omega_m"] / HUBBLE_DISTANCE**2 * chi * (1 + cells.z)

        fractions = self._fractions(params)
        galaxies = fractions / d_chi
        efficiency = prefactor * _fraction_lensed(fractions, chi, d_chi)
        sources = sum(tracer.kind == "source" for tracer in self.tracers)

        lensing = [self._per_bin(params, "lens", "magnification") * efficiency[sources:]]
        if sources:
            aligned = linear_alignment(params, cells.z, growth) * galaxies[:sources]
            calibration = 1 + self._per_bin(params, "source", "m")
            lensing.insert(0, calibration * (efficiency[:sources] + aligned))
        if CMB in self.tracers:
            lensing.append(prefactor * (1 - chi / cosmology.distance(self.last_scattering))[None])

        def from_row(first: int, values: Array) -> Array:
            return jnp.pad(values, ((first, len(self.tracers) - first - len(values)), (0, 0)))

        lenses = galaxies[sources:]
        return Kernels(
            tracers=self.tracers,
            z=cells.z,
            chi=chi,
            d_chi=d_chi,
            growth=growth,
            galaxies=from_row(0, galaxies),
            density=from_row(sources, self._per_bin(params, "lens", "bias") * lenses),
            velocity=from_row(sources, cosmology.growth_rate(cells) * lenses),
            lensing=jnp.concatenate(lensing),
        )

    def _per_bin(self, params: Params, kind: str, family: str) -> Array:
        values = [params[f"{family}_{t.bin}"] for t in self.tracers if t.kind == kind]
        return jnp.array(values, dtype=float).reshape(-1, 1)

    def _fractions(self, params: Params) -> Array:
        """(galaxy bins, cells): n0(mean + (z - shift - mean) / stretch), cut at z = 0."""
        source_shift = self._per_bin(params, "source", "dz_source")
        shift = jnp.concatenate([source_shift, self._per_bin(params, "lens", "dz_lens")])
        stretch = jnp.concatenate(
            [jnp.ones_like(source_shift), self._per_bin(params, "lens", "stretch_lens")]
        )
        mean = self.z_mean[:, None]
        unshifted = mean + (self.grid.edges - shift - mean) / stretch
        position = (unshifted - self.z_start[:, None]) / self.z_step[:, None]
        cumulative = cubic_lookup(self.cumulative, position)
        fractions = cell_fractions(cumulative)
        on_grid = cumulative[:, -2:-1] > 0.999  # else NaN: moved too far to be integrated
        return fractions / jnp.where(on_grid, fractions.sum(axis=1, keepdims=True), jnp.nan)


def _fraction_lensed(fractions: Array, chi: Array, d_chi: Array) -> Array:
    """The integral of n(z') (1 - chi / chi') over z' > z, with its Euler-Maclaurin end term."""
    behind = jnp.cumsum(jnp.stack([fractions, fractions / chi])[..., ::-1], axis=-1)[..., ::-1]
    return behind[0] - chi * behind[1] + fractions * d_chi / (12 * chi)
