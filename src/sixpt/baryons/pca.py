"""Principal components of feedback in the data vector, and the P(k) modes that go with them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sixpt.baryons.scenario import Grid, Scenario

# Xu et al. 2025 scale each PC so that Q^2 sums to 1 over their 400 simulations. Keeping that rms
# for a library of any size keeps the meaning of Q.
RMS_AMPLITUDE = 0.05
_NULL = 1e-12  # of the first eigenvalue: the rounding error of the Gram matrix

MODE_SCALE_FACTORS = np.linspace(0.1, 1, 46)
MODE_LOG10_K = np.linspace(-3, 2, 201)


@dataclass(frozen=True)
class Calibration:
    """Where a library's scenarios lie on a set of PCs, and what each PC does to the power."""

    library: str
    names: list[str]
    baryon_fractions: np.ndarray  # (scenarios,), NaN where unknown
    amplitudes: np.ndarray  # (scenarios, components)
    modes: np.ndarray  # (components, scale factors, k): the change of P_hydro / P_gravity per Q

    def mode(self, index: int) -> Grid:
        return Grid(MODE_SCALE_FACTORS, MODE_LOG10_K, self.modes[index])


def principal_components(
    changes: np.ndarray, precision: np.ndarray, scenarios: Sequence[Scenario], count: int
) -> np.ndarray:
    """(count, rows) PCs of the (scenarios, rows) changes, with no mean subtracted.

    With C = L L^T and L^-1 d = U S V^T, PC_i = s_i L u_i = sum of v_si d_s, so the eigenvectors of
    d C^-1 d^T are enough. Q > 0 lowers the power at k = 0.5 to 5 h/Mpc. PCs past the rank are zero.
    """
    variances, mixtures = np.linalg.eigh(changes @ precision @ changes.T)
    variances, mixtures = variances[::-1][:count], mixtures.T[::-1][:count]
    excess = [np.mean(s.ratio(np.geomspace(0.5, 5, 9), 0.3) - 1) for s in scenarios]
    signs = np.where(mixtures @ excess > 0, -1, 1) * (variances > _NULL * variances[0])
    return signs[:, None] * mixtures @ changes / (RMS_AMPLITUDE * np.sqrt(len(changes)))


def amplitudes(
    changes: np.ndarray, pcs: np.ndarray, precision: np.ndarray, together: int = 1
) -> np.ndarray:
    """(scenarios, components) Q_i = PC_i C^-1 d / PC_i C^-1 PC_i, for orthogonal PCs.

    PCs made for other cuts or another covariance are not quite orthogonal. So Q_i comes from a
    least-squares fit of PCs 1 to i, or of 1 to `together` if more, as a chain would find it.
    """
    weighted = pcs @ precision
    norms = np.sqrt(np.einsum("ir,ir->i", weighted, pcs))
    norms[norms == 0] = np.inf
    gram = weighted @ pcs.T / np.outer(norms, norms)
    overlaps = weighted @ changes.T / norms[:, None]
    sizes = np.maximum(np.arange(len(pcs)) + 1, together)
    fits = [np.linalg.lstsq(gram[:n, :n], overlaps[:n])[0][i] for i, n in enumerate(sizes)]
    return np.transpose(fits) / norms


def calibrate(
    title: str, scenarios: Sequence[Scenario], q: np.ndarray, together: int
) -> Calibration:
    """The modes are the least-squares slopes of the scenarios' ratios against their amplitudes `q`.

    For PCs built from these scenarios, that is the very mixture of ratios that made each PC.
    """
    sizes = np.maximum(np.arange(q.shape[1]) + 1, together)
    weights = np.array([np.linalg.pinv(q[:, :n])[i] for i, n in enumerate(sizes)])
    z = 1 / MODE_SCALE_FACTORS[:, None] - 1
    modes = np.zeros((len(weights), len(z), len(MODE_LOG10_K)))
    for scenario, weight in zip(scenarios, weights.T, strict=True):
        modes += weight[:, None, None] * (10 ** scenario.log10_ratio.at(z, MODE_LOG10_K) - 1)
    fractions = np.array([scenario.baryon_fraction for scenario in scenarios])
    return Calibration(title, [scenario.name for scenario in scenarios], fractions, q, modes)
