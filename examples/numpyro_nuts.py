"""Sample sixpt's posterior with NumPyro's NUTS.

pip install numpyro
python examples/numpyro_nuts.py [CONFIG]
"""

import sys

import jax
import numpy as np
from jax.scipy.special import ndtr
from numpyro.infer import MCMC, NUTS

import sixpt


def sample(analysis, warm_up=500, draws=1000, seed=0):
    """Equally weighted samples, by name.

    NUTS does badly against the walls of a flat prior, so it moves in variables that are standard
    normal under the prior. There the log posterior is the log-likelihood less half their square.
    """

    def parameters(normal):
        return analysis.prior_transform(ndtr(normal))

    def potential(normal):
        return normal @ normal / 2 - analysis.log_likelihood(parameters(normal))

    kernel = NUTS(potential_fn=potential, dense_mass=True, max_tree_depth=8)
    mcmc = MCMC(kernel, num_warmup=warm_up, num_samples=draws, progress_bar=False)
    mcmc.run(jax.random.key(seed), init_params=np.zeros(len(analysis.sampled)))
    params = jax.vmap(parameters)(mcmc.get_samples())
    return params | jax.vmap(analysis.derived)(params)


if __name__ == "__main__":
    analysis = sixpt.load(sys.argv[1] if sys.argv[1:] else "demo")
    for name, values in sample(analysis).items():
        if name not in analysis.hidden:
            print(f"{name:16}{values.mean():10.4f} +- {values.std():.4f}")
