"""``manifest.json``: what went into a notebook's results, and what came out."""

import hashlib
import json
import platform
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

from cellpulse.files import sha256
from cellpulse.paths import DATA
from cellpulse.run.plan import Run
from cellpulse.run.project import Notebook

NAME = "manifest.json"
_PACKAGES = ("cellpulse", "matplotlib", "numba", "numpy", "pandas", "pillow", "scikit-image", "scikit-learn", "scipy")


def describe(run: Run, record: dict[str, Any], outputs: dict[str, bytes]) -> bytes:
    """The manifest of a finished run. `record` is the notebook's own part: its chief finding and tolerances."""
    inputs = {"notebook": source_digest(run.notebook)}
    inputs |= {name: sha256(path) for name, path in run.image_files.items()}
    inputs |= {path.relative_to(DATA.parent).as_posix(): sha256(path) for path in _data_files()}
    versions = {name: metadata.version(name) for name in _PACKAGES}
    content = {
        "notebook": run.notebook.name,
        "title": run.notebook.cells[0]["source"].partition("\n")[0].lstrip("# "),
        **record,
        "seed": run.values.get("seed"),
        "parameters": run.values,
        "inputs": inputs,
        "versions": {"python": platform.python_version(), "opencv": import_module("cv2").__version__, **versions},
        "outputs": {name: _digest(content) for name, content in outputs.items()},
    }
    return f"{json.dumps(content, indent=1, ensure_ascii=False)}\n".encode()


def source_digest(notebook: Notebook) -> str:
    """A hash of the notebook's cells, which its outputs do not change."""
    return _digest(json.dumps(notebook.cells).encode())


def read(folder: Path) -> dict[str, Any]:
    """The manifest in `folder`; empty if there is none."""
    path = folder / NAME
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _data_files() -> list[Path]:
    return sorted(path for path in DATA.rglob("[!.]*.*") if path.is_file() and path.suffix != ".md")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
