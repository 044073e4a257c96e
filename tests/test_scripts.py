"""The scripts that fit the shipped tables."""

import runpy
import sys
from pathlib import Path

import numpy as np


def test_saved_runs_keep_their_order_and_are_not_repeated(tmp_path, monkeypatch):
    saved_runs = runpy.run_path(Path(__file__).parents[1] / "scripts/saved_runs.py")["saved_runs"]
    monkeypatch.setattr(sys, "argv", ["fit", str(tmp_path)])
    list(saved_runs(lambda job: {"value": job}, [1.0]))
    runs = saved_runs(lambda job: {"value": 10 * job}, np.array([1.0, 2.0]))
    assert [run["value"] for run in runs] == [1.0, 20.0]
