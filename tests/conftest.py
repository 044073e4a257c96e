import json
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import sixpt

REFERENCE = Path(__file__).parent / "reference"

settings.register_profile("quick", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """One cache for all workers, away from the user's."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    os.environ.setdefault("SIXPT_CACHE", str(shared / "cache"))


@pytest.fixture(scope="session")
def data_folder():
    folder = Path(os.environ.get("SIXPT_DATA", "unset"))
    if not (folder / "des-y3-planck-pr4").is_dir():
        pytest.skip("needs the public data: set SIXPT_DATA to their folder")
    os.environ["SIXPT_DATA"] = str(folder.resolve())
    return folder.resolve()


@pytest.fixture(scope="session")
def reference_covariance(data_folder):
    """The independent Gaussian `covariance` and `point_mass` of the 738 baseline rows."""
    path = data_folder.parent / "reference" / "gaussian_covariance.npz"
    if not path.exists():
        pytest.skip("needs reference/gaussian_covariance.npz beside the data folder")
    return dict(np.load(path))


@pytest.fixture(scope="session")
def delta_chi2(reference_covariance):
    """The yardstick for a difference between two baseline vectors."""
    templates = reference_covariance["point_mass"]
    cholesky = np.linalg.cholesky(reference_covariance["covariance"] + templates @ templates.T)
    return lambda difference: float(np.sum(np.linalg.solve(cholesky, difference) ** 2))


@pytest.fixture(scope="session")
def references():
    """Each reference point by name, with its `vector`."""
    points = json.loads((REFERENCE / "points.json").read_text())
    vectors = np.load(REFERENCE / "vectors.npy")
    return {p["name"]: p | {"vector": v} for p, v in zip(points, vectors, strict=True)}


@pytest.fixture(scope="session")
def des(data_folder):
    return sixpt.load("des-y3-planck-pr4")


@pytest.fixture(scope="session")
def demo():
    return sixpt.load("demo")


def pytest_collection_modifyitems(items):
    """The tutorials are the slowest, so they start first."""
    items.sort(key=lambda item: item.path.stem != "test_tutorials")
