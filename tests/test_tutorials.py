"""Each tutorial runs as it is printed, in an empty folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

TUTORIALS = sorted((Path(__file__).parents[1] / "docs" / "tutorials").glob("*.md"))
BLOCK = re.compile(r'^```(bash|python|yaml)(?: title="(.+?)")?\n(.*?)^```', re.M | re.S)


@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.stem)
def test_tutorial(page, tmp_path, request):
    """Blocks fenced as `sh` are too slow to check, and those with a title are files."""
    text = page.read_text()
    data = request.getfixturevalue("data_folder") if page.stem == "paper" else tmp_path / "none"
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "SIXPT_DATA": str(data)}
    ran = 0
    for language, title, code in BLOCK.findall(text):
        if title:
            (tmp_path / title).write_text(code)
        elif language != "yaml":
            command = ["bash", "-ec", code] if language == "bash" else [sys.executable, "-c", code]
            done = subprocess.run(
                command, cwd=tmp_path, env=environment, capture_output=True, text=True
            )
            assert done.returncode == 0, f"{code}\n{done.stdout}\n{done.stderr}"
            ran += 1
    assert ran
