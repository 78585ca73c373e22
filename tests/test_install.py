"""The package as a user installs it: outside the checkout, from a wheel or a git URL, with no extras."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("version", ["3.12", "3.14"])
def test_an_installed_package_trains_and_chats(version, source, tmp_path):
    def run(*command, lines="", status=0):
        result = subprocess.run(command, cwd=tmp_path, input=lines, capture_output=True, text=True)
        assert result.returncode == status, result.stderr
        return result.stdout + result.stderr

    if not (python := shutil.which(f"python{version}")):
        pytest.skip(f"no python{version} on PATH")
    uv, scripts = (sys.executable, "-m", "uv"), tmp_path / "venv" / "bin"
    requirement = f"git+{ROOT.as_uri()}"  # The last commit.
    if source == "wheel":
        run(*uv, "build", "--wheel", "--python", python, "--out-dir", tmp_path, ROOT)
        (requirement,) = tmp_path.glob("*.whl")
    run(*uv, "venv", "--python", python, scripts.parent)
    run(*uv, "pip", "install", "--python", scripts / "python", requirement)

    (package,) = scripts.parent.glob("lib/*/site-packages/dst_jax")
    assert all((package / name).is_file() for name in ("py.typed", "serving/page/index.html"))
    run(scripts / "dst-jax", "--config=htsi", "--config.max_steps=3", "--config.eval_dialogues=3", "--workdir=run")
    assert (tmp_path / "run" / "model" / "README.md").is_file()
    assert "north" in run(scripts / "dst-jax", "chat", lines="I need a cheap hotel in the north.\n")
    assert "`serve` extra" in run(scripts / "dst-jax", "serve", status=1)
