"""The installed package works outside the checkout, from a wheel and from a git URL."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal
from uv import find_uv_bin

from cellpulse import denoise, detect_edges, read_image, segment
from cellpulse.paths import BUNDLE, bundled_images

pytestmark = pytest.mark.xdist_group("install")


def run(*command, cwd, **variables):
    inherited = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "NUMBA_CACHE_DIR")}
    done = subprocess.run(command, cwd=cwd, env=inherited | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A new git repository with the checkout's files as they stand, less those that git ignores."""
    root = tmp_path_factory.mktemp("repository")
    for name in "lib", "notebooks", "params", "data", "figures":
        if (BUNDLE / name).exists():
            shutil.copytree(BUNDLE / name, root / name)
    for name in ".gitignore", "pyproject.toml", "uv.lock", "README.md", "LICENSE":
        shutil.copy(BUNDLE / name, root)
    run("git", "init", cwd=root)
    run("git", "add", ".", cwd=root)
    author = "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"
    run("git", *author, "commit", "--no-verify", "-m", "Snapshot", cwd=root)
    return root


@pytest.fixture(scope="module")
def package(repository, tmp_path_factory):
    """The package's folder in a new environment that holds a wheel of it and its locked dependencies, and no more."""
    root, uv = tmp_path_factory.mktemp("installed"), find_uv_bin()
    run(uv, "build", "--out-dir", root, cwd=repository)  # the wheel is built from the source archive
    run(uv, "export", "--frozen", "--no-dev", "--no-emit-project", "--no-hashes", "-o", root / "pins", cwd=repository)
    run(uv, "venv", "--python", sys.executable, cwd=root)
    run(uv, "pip", "install", "--python", ".venv", "--constraints", "pins", *root.glob("*.whl"), cwd=root)
    (folder,) = root.glob(".venv/lib/*/site-packages/cellpulse")
    # Permissions do not stop root, so a file stands wherever Python and numba would keep a cache.
    for module in folder.rglob("__init__.py"):
        (module.parent / "__pycache__").touch()
    return folder


@pytest.fixture(scope="module")
def cellpulse(package, tmp_path_factory):
    """Runs the installed command, which must leave the package as it was."""
    before, cache = files(package), tmp_path_factory.mktemp("cache")

    def command(line, cwd):
        output = run(package.parents[3] / "bin/cellpulse", *line.split(), cwd=cwd, XDG_CACHE_HOME=str(cache))
        assert files(package) == before
        return output

    return command


def test_a_git_url_installs_what_the_wheel_does(repository, package, tmp_path):
    install = find_uv_bin(), "pip", "install", "--python", sys.executable, "--no-deps", "--target", tmp_path
    run(*install, f"git+{repository.as_uri()}", cwd=tmp_path)
    wheel = {name: content for name, content in files(package).items() if name.name != "__pycache__"}
    assert files(tmp_path / "cellpulse") == wheel
    assert Path("bundle/data/templates.yaml") in wheel


@pytest.mark.parametrize(("task", "function"), [("edges", detect_edges), ("denoise", denoise), ("segment", segment)])
def test_the_image_commands_work(cellpulse, task, function, tmp_path):
    image = read_image(shutil.copy(bundled_images()["text"], tmp_path))
    cellpulse(f"{task} text.png --out out", tmp_path)
    expected = function(image)
    assert_array_equal(read_image(tmp_path / "out/text.png").astype(expected.dtype), expected)
    assert cellpulse(f"score {task} out out", tmp_path).endswith("1.0000\n")


def test_a_notebook_runs(cellpulse, tmp_path):
    cellpulse("reproduce 5 --out out", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert len(list(tmp_path.glob("out/5_*/fig*.png"))) == 11


def test_lab_copies_every_notebook_with_its_parameters(cellpulse, repository, tmp_path):
    cellpulse("lab mine --no-launch", tmp_path)
    sources = [*repository.glob("notebooks/*.ipynb"), *repository.glob("params/*.yaml")]
    assert files(tmp_path / "mine") == {path.relative_to(repository): path.read_bytes() for path in sources}
