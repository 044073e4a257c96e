"""sixpt: fast, differentiable 6x2pt cosmology.

__init__.pyi lists the public names. Each is imported on first use, and JAX with it, so that the
command line answers quickly.
"""

import os
import sys

import lazy_loader

if "jax" in sys.modules:
    sys.modules["jax"].config.update("jax_enable_x64", True)
else:
    os.environ["JAX_ENABLE_X64"] = "1"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
