"""Whether chains have converged."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sixpt.formats.chains import to_getdist

WATCHED = ("S8", "Omega_m", "Q1")


class Convergence(NamedTuple):
    r_minus_1: float  # GetDist's: the worst over all combinations of the sampled parameters
    ess: float  # the least among the watched parameters, for their means or sd

    def shortfall(self, r_minus_1: float, ess: float) -> float:
        """About how many times longer the chains must be to meet these goals."""
        return max(self.r_minus_1 / r_minus_1, ess / self.ess)


def convergence(chains: Mapping[str, np.ndarray], sampled: Sequence[str]) -> Convergence:
    """`chains` maps each name to (chains, draws). With none of WATCHED, all names are watched."""
    watched = [name for name in WATCHED if name in chains and np.ptp(chains[name]) > 0] or sampled
    ess = min(_for_mean_and_sd(chains[name]) for name in watched)
    stuck = any(np.ptp(chains[name], axis=1).min() == 0 for name in sampled)
    worst = (
        None if stuck else to_getdist({n: chains[n] for n in sampled}).getGelmanRubinEigenvalues()
    )
    return Convergence(np.inf if worst is None else float(np.max(worst)), ess)


def _for_mean_and_sd(chains: np.ndarray) -> float:
    """Long trajectories swing across the mean, which is then known better than the sd.

    n squared deviations give the sd as well as 2 n draws give the mean.
    """
    return min(effective_size(chains), 2 * effective_size((chains - chains.mean()) ** 2))


def effective_size(chains: np.ndarray) -> float:
    """Of (chains, draws), split in halves, by Geyer's initial monotone sequence.

    See Vehtari et al. 2021 (arXiv:1903.08008), Sec. 3.2. It is capped at the number of draws.
    """
    length = chains.shape[1] // 2
    halves = np.concatenate([chains[:, :length], chains[:, -length:]])
    means = halves.mean(axis=1, keepdims=True)
    power = np.abs(np.fft.rfft(halves - means, 2 * length)) ** 2
    autocovariance = np.fft.irfft(power.mean(axis=0))[: length // 2 * 2] / length
    variance = autocovariance[0] + means.var(ddof=1)
    if not variance > 0:
        return 1.0
    correlation = 1 - (autocovariance[0] - autocovariance) / variance
    pairs = np.minimum.accumulate(correlation.reshape(-1, 2).sum(axis=1)).clip(min=0)
    return float(halves.size / max(2 * pairs.sum() - 1, 1))
