"""The manual's `sh` and `python` blocks work, in order. `console` blocks need an install, a GPU or a cluster."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"(?:In `([\w.]+)`:\n\n)?^```(\w+)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
PAGES = [
    page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/how-to/*.md"))) if "```sh" in page.read_text("utf-8")
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_commands_run(page, tmp_path):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    env["OMP_NUM_THREADS"] = "1"  # PyTorch's threads crawl when other checks have the cores
    for file, language, code in BLOCK.findall(page.read_text("utf-8")):
        if "import torch" in code or "--to onnx" in code:
            pytest.importorskip("onnxruntime" if "onnx" in code else "torch")
        if file:
            (tmp_path / file).write_text(code, "utf-8")
        elif language in ("sh", "python"):
            runner = ["bash", "-ec"] if language == "sh" else [sys.executable, "-c"]
            done = subprocess.run([*runner, code], cwd=tmp_path, env=env, capture_output=True, text=True)
            assert done.returncode == 0, f"{code}\n{done.stderr}"


def test_every_file_that_the_manual_names_exists():
    pages = "".join(page.read_text("utf-8") for page in (ROOT / "README.md", *ROOT.glob("docs/**/*.md")))
    named = re.findall(r"[`(]((?:arch|datasets|reports|seqlab|tests|docs|\.ci)/[\w./-]*)[`)]", pages)
    assert len(named) > 30 and [name for name in named if not (ROOT / name).exists()] == []
