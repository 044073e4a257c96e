"""The model vector and its gradient on one core, for each model of the power spectrum."""

from importlib.util import find_spec

from timing import best_of, use_one_core

use_one_core()

import jax  # noqa: E402
import numpy as np  # noqa: E402

import sixpt  # noqa: E402
from sixpt.runtime.compiled import bind  # noqa: E402

DARK = {
    "parameters.w0": {"fiducial": -1, "flat": [-2, -0.33]},
    "parameters.wa": {"fiducial": 0, "flat": [-3, 0]},
}
CASES = {
    "halofit": ("des-y3-planck-pr4", {}),
    "halofit, w0 and wa": ("des-y3-planck-pr4", DARK),
    "hmcode2020": ("des-y3-planck-pr4", {"nonlinear": "hmcode2020"}),
}
if find_spec("euclidemu2"):
    CASES["euclid_emulator2"] = ("des-y3-planck-pr4-ee2", {})


def gradient_seconds(analysis):
    fiducial, names = analysis.fiducial, analysis.sampled

    def gradient(model, vector):
        def total(vector):
            return (model(fiducial | dict(zip(names, vector, strict=True))) ** 2).sum()

        return jax.value_and_grad(total)(vector)

    compiled, vector = bind(gradient, analysis.model), np.array([fiducial[n] for n in names])
    jax.block_until_ready(compiled(vector))
    return best_of(lambda: jax.block_until_ready(compiled(vector)), calls=50)


if __name__ == "__main__":
    for name, case in CASES.items():
        print(f"{name:<20}{1e3 * gradient_seconds(sixpt.load(*case)):6.2f} ms", flush=True)
