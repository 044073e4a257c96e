"""Angular spectra from a user's own kernels, background and power, through the one projection."""

from collections.abc import Collection, Sequence
from functools import partial
from itertools import combinations_with_replacement, pairwise

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from sixpt.numerics.interpolation import cubic_lookup
from sixpt.runtime.cache import keep_compiled_programs
from sixpt.runtime.errors import DataError, suggest
from sixpt.survey.redshifts import Z_LIMIT
from sixpt.theory.curves import Curves, Label
from sixpt.theory.kernels import Kernels
from sixpt.theory.multipoles import Multipoles, shear_factor
from sixpt.theory.projection import Projection
from sixpt.theory.radial import RadialGrid, cell_fractions
from sixpt.theory.resolution import LARGE_SKY_FRACTION, Profile, cell_refinement, precision_for
from sixpt.theory.tables import (
    KernelTables,
    Tables,
    check_coverage,
    checked_tables,
    continued_spline,
    kernel_profile,
    slot,
    spline_weights,
)

_MOST_MULTIPOLE = 1e6
_K_STEP = 0.03  # in ln k


class Projector:
    """Projects tables of kernels, distance and power. Lengths are in any one unit.

    ell: the multipoles, from 1.
    z, kernels: {tracer: {part: values at z}}, per unit of comoving distance and zero beyond z.
        The parts are `density` (b n), `velocity` (f n), `convergence` and `shear`.
    background: (z, chi) of a flat universe.
    power: (z, k, P), with P as (z, k).
    linear_power: on the same axes. Only `non_limber` pairs need it.
    pairs: of tracer names; every pair by default.
    non_limber: True, False or some of the pairs. Those pairs include any `velocity` kernels.

    Calling it gives the spectra. It takes new values on the same axes, and works under jax.jit,
    grad and vmap; its grids stay those that resolve the first tables.
    """

    def __init__(
        self,
        ell: ArrayLike,
        *,
        z: ArrayLike,
        kernels: KernelTables,
        background: tuple[ArrayLike, ArrayLike],
        power: tuple[ArrayLike, ArrayLike, ArrayLike],
        linear_power: ArrayLike | None = None,
        pairs: Sequence[Label] | None = None,
        non_limber: bool | Collection[Label] = True,
        precision: float = 1.0,
    ) -> None:
        self.ell = np.atleast_1d(np.asarray(ell, dtype=float))
        if (
            self.ell.ndim > 1
            or not self.ell.size
            or not np.all((self.ell >= 1) & (self.ell <= _MOST_MULTIPOLE))
        ):
            raise DataError(f"ell: must list multipoles between 1 and {_MOST_MULTIPOLE:g}.")
        if not 0.5 <= precision <= 4:
            raise DataError("precision: must lie between 0.5 and 4.")
        tables = checked_tables(z, kernels, background, power, linear_power)
        self._parts = {name: tuple(parts) for name, parts in kernels.items()}
        names = list(kernels)
        every = list(combinations_with_replacement(names, 2))
        self.pairs = _known_pairs(every if pairs is None else pairs, names, "pairs")
        exact = self._exact_pairs(non_limber, linear_power is not None)
        profiles = [
            kernel_profile(name, tables.z, tables.kernels[:, row]) for row, name in enumerate(names)
        ]
        check_coverage(tables, profiles, self.ell + 0.5)
        every_ell = np.geomspace(1, self.ell.max() + 1, 200)
        bands = [
            (p.z_mean, *band) for p in profiles if p.has_density for band in pairwise(every_ell)
        ]
        precision *= precision_for(bands, LARGE_SKY_FRACTION)
        keep_compiled_programs()
        spins = [sum("shear" in kernels[name] for name in pair) for pair in self.pairs]
        self._program = jax.device_put(
            _Program(tables, profiles, self.pairs, exact, spins, self.ell, precision)
        )
        self._values = jax.device_put(
            [tables.kernels, tables.chi, tables.power, tables.linear_power]
        )

    def __call__(
        self,
        kernels: KernelTables | None = None,
        chi: ArrayLike | None = None,
        power: ArrayLike | None = None,
        linear_power: ArrayLike | None = None,
    ) -> Curves:
        """The spectra at `.ell`, indexed by pair. What is left out keeps its first value."""
        values: list[Array | np.ndarray] = [self._with_kernels(kernels or {})]
        given = {"chi": chi, "power": power, "linear_power": linear_power}
        for (name, new), first in zip(given.items(), self._values[1:], strict=True):
            values.append(first if new is None else _like(first.shape, new, name))
        return Curves({"ell": self.ell}, self.pairs, _evaluate(self._program, *values))

    def _with_kernels(self, kernels: KernelTables) -> Array:
        first, names, places, values = self._values[0], list(self._parts), [], []
        for name, parts in kernels.items():
            for part, new in parts.items():
                if part not in self._parts.get(name, ()):
                    raise DataError(f"kernels: this Projector has no {part} kernel of {name}.")
                places.append((slot(part), names.index(name)))
                values.append(_like(first.shape[2:], new, f"kernels: {name}, {part}"))
        return _replace_rows(first, np.array(places), values) if places else first

    def _exact_pairs(self, non_limber: bool | Collection[Label], has_linear: bool) -> list[Label]:
        if isinstance(non_limber, bool | np.bool_):
            exact = self.pairs if non_limber else []
        else:
            asked = set(map(frozenset, _known_pairs(non_limber, list(self._parts), "non_limber")))
            if not asked <= set(map(frozenset, self.pairs)):
                raise DataError("non_limber: lists a pair that is not among `pairs`. Add it there.")
            exact = [pair for pair in self.pairs if frozenset(pair) in asked]
        if exact and not has_linear:
            raise DataError("linear_power: is needed beyond Limber. Give it, or non_limber=False.")
        for name, parts in self._parts.items():
            used = any(name in pair for pair in self.pairs)
            if used and "velocity" in parts and not any(name in pair for pair in exact):
                raise DataError(
                    f"kernels: the velocity of {name} has no effect in the Limber approximation. "
                    "Remove it, or list its pairs in non_limber."
                )
        return exact


def project(ell: ArrayLike, **tables: object) -> Curves:
    """Angular spectra from tables, in one call. The arguments are those of `Projector`."""
    return Projector(ell, **tables)()  # type: ignore[arg-type]


class _Program(eqx.Module):
    """Constant matrices from the tables' axes to the projection's grids, and the projection."""

    z: np.ndarray
    kernel_weights: np.ndarray  # (the kernels' z, cells)
    distance_weights: np.ndarray  # (chi and d_chi of the cells, then chi of the power nodes; z)
    growth_weights: np.ndarray  # (cells, the power's z)
    node_weights: np.ndarray  # (z = 0 and the power nodes, the power's z)
    peak: np.ndarray  # (k,): picks the wavenumber at which growth is measured
    k_weights: np.ndarray  # (k, equal steps of ln k)
    log_k_start: np.ndarray
    log_nu: np.ndarray
    power_weights: np.ndarray
    projection: Projection
    to_ell: np.ndarray  # (multipole nodes, ell)
    spin_factor: np.ndarray  # (pairs, ell)

    def __init__(
        self,
        tables: Tables,
        profiles: list[Profile],
        pairs: Sequence[Label],
        exact: Sequence[Label],
        spins: Sequence[int],
        ell: np.ndarray,
        precision: float,
    ) -> None:
        z_end, refinement = max(p.z_max for p in profiles), cell_refinement(profiles)
        lenses = [p.z_mean for p in profiles if p.has_density]
        grid = RadialGrid(min(z_end, Z_LIMIT), z_end, refinement, precision, lenses)
        self.z, self.power_weights = grid.cells.z, grid.power_weights
        edges = np.clip(grid.edges, tables.z[0], tables.z[-1])
        cumulative = spline_weights(tables.z, edges, integral=True).T
        self.kernel_weights = cell_fractions(cumulative) / grid.widths

        distance = partial(spline_weights, np.log1p(tables.z_background), degree=5)
        x, x_nodes = np.log1p(self.z), np.log1p(grid.power_nodes.z)
        half = 0.01 * grid.widths / (1 + self.z)
        d_chi = (distance(x + half) - distance(x - half)) / 0.02
        self.distance_weights = np.vstack([distance(x), d_chi, distance(x_nodes)])
        evolution = partial(spline_weights, np.log1p(tables.z_power))
        self.growth_weights = (evolution(x) - evolution(np.zeros(1))) / 2
        self.node_weights = evolution(np.r_[0, x_nodes])
        self.peak = np.eye(len(tables.k))[np.argmax(tables.linear_power[0])]

        multipoles = Multipoles(max(int(1.1 * ell.max()), 30), lenses, precision)
        self.log_nu, chi = np.log(multipoles.nu), self.distance_weights[: len(x)] @ tables.chi
        if not chi[0] > 0:
            raise DataError("background: chi must be 0 at z = 0. Sample low redshifts more finely.")
        log_k = np.arange(-np.log(chi[-1]) - 2, self.log_nu[-1] - np.log(chi[0]) + 1, _K_STEP)
        self.log_k_start = np.array(log_k[0])
        self.k_weights = continued_spline(np.log(tables.k), log_k).T

        names = [profile.name for profile in profiles]
        rows, exact_rows = (
            [(names.index(a), names.index(b)) for a, b in some] for some in (pairs, exact)
        )
        self.projection = Projection(
            profiles, rows, self.z, multipoles.nu, precision, set(exact_rows), set(exact_rows)
        )
        self.to_ell = multipoles.interpolation(ell).T
        self.spin_factor = shear_factor(ell) ** np.array(spins)[:, None]

    def __call__(self, parts: Array, chi: Array, power: Array, linear_power: Array) -> Array:
        chi, d_chi, chi_nodes = jnp.split(
            self.distance_weights @ chi, [len(self.z), 2 * len(self.z)]
        )
        growth = jnp.exp(self.growth_weights @ jnp.log(linear_power @ self.peak))
        density, velocity, lensing = parts @ self.kernel_weights
        kernels = Kernels((), self.z, chi, d_chi, growth, density, density, velocity, lensing)
        today = self.node_weights[:1] @ jnp.log(linear_power)
        at_nodes = self._dimensionless(
            self.node_weights[1:] @ jnp.log(power), self.log_nu - jnp.log(chi_nodes)[:, None]
        )
        spectra = self.projection(
            kernels,
            self.power_weights,
            at_nodes,
            lambda log_k: self._dimensionless(today, log_k)[0],
        )
        return spectra @ self.to_ell * self.spin_factor

    def _dimensionless(self, log_power: Array, log_k: Array) -> Array:
        found = cubic_lookup(log_power @ self.k_weights, (log_k - self.log_k_start) / _K_STEP)
        return jnp.exp(found + 3 * log_k) / (2 * np.pi**2)


_evaluate = jax.jit(_Program.__call__)


@jax.jit
def _replace_rows(kernels: Array, places: Array, values: list[Array]) -> Array:
    return kernels.at[places[:, 0], places[:, 1]].set(jnp.stack(values))


def _like(shape: tuple[int, ...], values: ArrayLike, name: str) -> Array | np.ndarray:
    array = values if isinstance(values, Array) else np.asarray(values, dtype=float)
    if array.shape != shape:
        raise DataError(f"{name}: has shape {array.shape}, but this Projector takes {shape}.")
    return array


def _known_pairs(pairs: Collection[Label], names: list[str], field: str) -> list[Label]:
    for pair in pairs:
        if isinstance(pair, str) or len(pair) != 2:
            raise DataError(f"{field}: must list pairs of names, like [{(names[0], names[-1])}].")
        for name in pair:
            if name not in names:
                raise DataError(
                    f"{field}: no tracer is named '{name}'. {suggest(str(name), map(str, names))}"
                )
    if field == "pairs" and not pairs:
        raise DataError("pairs: is empty. Leave it out for every pair.")
    return list(dict.fromkeys((a, b) for a, b in pairs))
