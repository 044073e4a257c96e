"""The exact projection of linear power, less its Limber approximation.

With separable power D(z1) D(z2) P(k, 0), the exact spectrum is (2/pi) int k^2 P X_a X_b dk, where
X(k) integrates a tracer's kernels against spherical Bessel functions (Fang et al. 2020,
arXiv:1911.11947). On grids that are equal in ln chi and ln k that integral is a convolution with a
constant, done by FFT. The multipoles share the same logarithmic steps, so that the subtracted
Limber term uses the very same power and kernels, and their errors cancel.
"""

from collections.abc import Callable, Collection, Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.fft import next_fast_len
from scipy.special import erfc

from sixpt.numerics.interpolation import spaced_nodes, spline_basis
from sixpt.theory.bessel import BAND, bessel_responses
from sixpt.theory.kernels import Kernels
from sixpt.theory.limber import RowPair
from sixpt.theory.lookup import fractional_index, lagrange_lookup, repeated, take_rows
from sixpt.theory.multipoles import between
from sixpt.theory.resolution import Profile, log_distance_step, rough_distance

_LOW_K = 0.6  # how far ln k reaches below the least of Limber's k = nu / chi
# The redshift below which Limber's result stands, for all but shallow surveys. The lowest
# multipoles of two lensing kernels come from very near.
_NEAREST, _NEAREST_LENSING = 0.02, 0.005


class BeyondLimber(eqx.Module):
    """The correction to the Limber spectra of `pairs`, in redshift space if among `distorted`.

    A field is a tracer with or without its velocity kernel. Distances run from far to near, so
    that Limber's wavenumber rises along them.
    """

    step: float = eqx.field(static=True)
    length: int = eqx.field(static=True)  # of the FFT
    n_low: int = eqx.field(static=True)
    farthest_cell: int = eqx.field(static=True)
    n_fields: int = eqx.field(static=True)
    selection: np.ndarray  # (parts, 3 x tracers): all lensing, then any density, then velocity
    fade: np.ndarray  # (distances, 1): takes the kernels smoothly to zero at the near end
    bessel: np.ndarray  # (3, multipoles, 1, frequencies)
    log_k_chi: np.ndarray  # ln(k x the farthest distance) of every wavenumber
    wavenumbers: np.ndarray  # (multipoles, wavenumbers of each): positions in `log_k_chi`
    sides: np.ndarray  # (2, pairs, parts): gives each pair's two Limber kernels
    products: np.ndarray  # (pairs,): positions among all products of two fields
    limber_factor: np.ndarray  # (pairs, multipoles)
    to_nodes: np.ndarray  # (multipoles, the model's multipole nodes)

    def __init__(
        self,
        profiles: Sequence[Profile],
        pairs: Sequence[RowPair],
        distorted: Collection[RowPair],
        z_cells: np.ndarray,
        nu_nodes: np.ndarray,
        precision: float,
    ) -> None:
        sides = [
            [(row, pair in distorted and profiles[row].has_density) for row in pair]
            for pair in pairs
        ]
        fields = sorted({field for pair in sides for field in pair})
        fields.sort(key=lambda field: not profiles[field[0]].has_density)
        rows = np.array([[fields.index(side) for side in pair] for pair in sides], np.int32).T
        self.n_fields, self.products = len(fields), rows[0] * len(fields) + rows[1]
        self.selection, limber_kernels = _parts(profiles, fields)
        self.sides = limber_kernels[rows]

        used = [profiles[row] for row, _ in fields]
        shallowest = min(profile.z_mean for profile in used)
        lensed = np.array([sum(not profiles[row].has_density for row in pair) for pair in pairs])
        nearest = _NEAREST_LENSING if 2 in lensed else _NEAREST
        nearest = min(nearest, shallowest / 15) / max(precision, 1)
        self.step = step = log_distance_step(used, nearest) / precision
        farthest = max(1.1 * profile.z_max + 0.1 for profile in used)
        self.farthest_cell = min(int(np.searchsorted(z_cells, farthest)), len(z_cells) - 1)
        depth = np.log(rough_distance(z_cells[self.farthest_cell]) / rough_distance(nearest))
        n_chi, self.n_low = int(depth / step), int(_LOW_K / step)
        self.fade = erfc((np.arange(n_chi)[:, None] * step - depth + 0.4) / 0.15) / 2

        # The lowest multipole must reach the radial wavenumbers that the kernels hold.
        frequency = BAND * np.pi / step
        high_k = max(np.log(frequency / 1.5 * nearest / shallowest), 0.2)
        n_k = self.n_low + n_chi + int(high_k / step)
        self.length = 2 * next_fast_len((n_chi + n_k) // 2, real=True)

        offsets = _multipole_offsets(used, step, nu_nodes[-1], precision)
        nu = 1.5 * np.exp(step * offsets)
        self.log_k_chi = np.log(1.5) + step * (np.arange(offsets[-1] + n_k) - self.n_low)
        self.wavenumbers = (offsets[:, None] + np.arange(n_k)).astype(np.int32)
        lags = np.arange(1 - n_chi, n_k)
        responses = np.zeros((3, len(nu), self.length))
        responses[..., lags] = bessel_responses(nu, lags - self.n_low, step)
        self.bessel = np.fft.rfft(responses)[:, :, None]

        self.limber_factor = (1 - 0.25 / nu**2) ** lensed[:, None]
        inside = np.minimum(nu_nodes, nu[-1])
        weights = spline_basis(np.log(nu), 3)(np.log(inside)) * (nu / inside[:, None]) ** 2
        self.to_nodes = (
            2 * np.pi**2 * step / nu[:, None] ** 3 * weights.T * (inside / nu_nodes) ** 4
        )

    def __call__(self, kernels: Kernels, linear_power: Callable[[Array], Array]) -> Array:
        """(pairs, the model's multipole nodes). `linear_power` is Delta^2(ln k) at z = 0."""
        n_chi, n_k = len(self.fade), self.wavenumbers.shape[1]
        farthest = kernels.chi[self.farthest_cell]
        position = fractional_index(kernels.chi, farthest * np.exp(-self.step * np.arange(n_chi)))
        parts = jnp.concatenate([kernels.density, kernels.velocity, kernels.lensing])
        parts = (self.selection @ parts) * (kernels.chi * kernels.growth)
        parts = (lagrange_lookup(parts.T, position, 6) * self.fade).T
        power = take_rows(linear_power(self.log_k_chi - jnp.log(farthest)), self.wavenumbers)

        mixed = self._with_bessel(jnp.fft.rfft(parts, self.length))
        transforms = jnp.fft.irfft(mixed, self.length)[..., :n_k]
        exact = _weighted_products(transforms, power).reshape(len(power), -1)

        first, second = (side @ parts for side in self.sides)
        limber = (first * second) @ power[:, self.n_low : self.n_low + n_chi].T
        return (take_rows(exact.T, self.products) - limber * self.limber_factor) @ self.to_nodes

    def _with_bessel(self, modes: Array) -> Array:
        """(multipoles, fields, frequencies), from the Fourier modes of the parts."""
        lensing, others = jnp.split(modes, [self.n_fields])
        count = self.bessel.shape[1]
        mixed = repeated(lensing, count, 0) * self.bessel[2]
        if not len(others):
            return mixed
        others = repeated(others.reshape(2, -1, modes.shape[1]), count, 1) * self.bessel[:2]
        missing = self.n_fields - others.shape[2]
        return mixed + jnp.pad(sum(jnp.unstack(others)), ((0, 0), (0, missing), (0, 0)))


def _parts(
    profiles: Sequence[Profile], fields: Sequence[tuple[int, bool]]
) -> tuple[np.ndarray, np.ndarray]:
    """Matrices from the kernels to the parts that are not zero, and on to each Limber kernel."""
    density, velocity, lensing = np.eye(3 * len(profiles)).reshape(3, len(profiles), -1)
    lenses = [(row, moving) for row, moving in fields if profiles[row].has_density]
    selection = [lensing[row] for row, _ in fields] + [density[row] for row, _ in lenses]
    selection += [velocity[row] * moving for row, moving in lenses]
    own = np.eye(len(fields), len(lenses))
    return np.array(selection), np.hstack([np.eye(len(fields)), own, 0 * own])


@jax.custom_jvp
def _weighted_products(transforms: Array, power: Array) -> Array:
    """(multipoles, fields, fields): sums over k, of (multipoles, fields, k) and (multipoles, k)."""
    return jnp.einsum("lak,lbk->lab", transforms * power[:, None], transforms)


@_weighted_products.defjvp
def _symmetric_derivative(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    """The result is symmetric, so its derivative takes one matrix product in place of two."""
    (transforms, power), (d_transforms, d_power) = primals, tangents
    change = d_transforms * power[:, None]
    change += transforms * repeated(d_power / 2, transforms.shape[1], 1)
    half = jnp.einsum("lak,lbk->lab", change, transforms)
    return _weighted_products(transforms, power), half + half.mT


def _multipole_offsets(
    profiles: Sequence[Profile], step: float, nu_max: float, precision: float
) -> np.ndarray:
    """Multipoles as whole steps of ln(nu / 1.5), closest where the lenses show baryon wiggles.

    They end past the wiggles, and where the correction, which falls as (frequency / nu)^2, is tiny.
    """
    distances = [float(rough_distance(p.z_mean)) for p in profiles if p.has_density]
    last = min(max(8 * BAND * np.pi / step, 0.37 * max(distances, default=0)), nu_max)

    def density(log_nu: np.ndarray) -> np.ndarray:
        wiggles = between(log_nu, 0.045 * min(distances), 0.24 * max(distances)) if distances else 0
        return np.broadcast_to(precision * (1.7 + 5.5 * wiggles), log_nu.shape)

    log_nu = spaced_nodes(np.log(1.5), np.log(max(last, 5)) + step, density)
    return np.unique(np.round((log_nu - log_nu[0]) / step).astype(int))
