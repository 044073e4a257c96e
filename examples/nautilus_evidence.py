"""The evidence and the posterior by nested sampling, with nautilus.

    pip install nautilus-sampler
    python examples/nautilus_evidence.py [CONFIG]

sixpt's log-likelihood is minus half of chi^2, with no determinant. So compare evidences only
between analyses of the same rows and covariance.
"""

import sys

import jax
import numpy as np
from nautilus import Sampler

import sixpt


def nested(analysis, n_live=1000, n_eff=5000, n_networks=2, seed=0, verbose=False):
    """ln Z, the samples by name, and their weights."""

    def log_likelihood(unit):
        return analysis.log_likelihood(analysis.prior_transform(unit))

    def every_parameter(unit):
        params = analysis.prior_transform(unit)
        return params | analysis.derived(params)

    # One compiled call for each batch. Within it, a loop is quicker on a CPU than jax.vmap.
    batch = jax.jit(lambda units: jax.lax.map(log_likelihood, units))
    sampler = Sampler(
        prior=lambda units: units,  # the unit cube, which `log_likelihood` transforms
        likelihood=lambda units: np.nan_to_num(np.array(batch(units)), nan=-np.inf, neginf=-np.inf),
        n_dim=len(analysis.sampled),
        n_live=n_live,
        n_networks=n_networks,
        vectorized=True,
        seed=seed,
    )
    sampler.run(n_eff=n_eff, discard_exploration=True, verbose=verbose)
    units, log_weights, _ = sampler.posterior()
    samples = jax.lax.map(every_parameter, units, batch_size=64)
    return sampler.log_z, {name: np.asarray(x) for name, x in samples.items()}, np.exp(log_weights)


if __name__ == "__main__":
    analysis = sixpt.load(sys.argv[1] if sys.argv[1:] else "demo")
    log_z, samples, weights = nested(analysis, verbose=True)
    print(f"ln Z = {log_z:.2f}")
    for name, values in samples.items():
        if name not in analysis.hidden:
            mean, sd = np.average(values, weights=weights), np.cov(values, aweights=weights) ** 0.5
            print(f"{name:16}{mean:10.4f} +- {sd:.4f}")
