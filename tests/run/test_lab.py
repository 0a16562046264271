import sys
from pathlib import Path
from types import SimpleNamespace

from cellpulse.paths import BUNDLE
from cellpulse.run.project import Project
from tests.run.commands import command


def test_copies_are_made_and_edits_are_kept(tmp_path):
    command("lab --no-launch", tmp_path / "my lab")
    copies = sorted((tmp_path / "my lab").glob("*/*"))
    assert {path.suffix for path in copies} == {".ipynb", ".yaml"}
    copies[0].write_text("my edit")
    copies[-1].unlink()
    assert "1 copied" in command("lab --no-launch", tmp_path / "my lab")
    assert copies[0].read_text() == "my edit"
    assert copies[-1].read_bytes() == (BUNDLE / "params" / copies[-1].name).read_bytes()
    assert Project.around(tmp_path / "my lab").root == tmp_path / "my lab"


def test_jupyterlab_opens_in_the_folder(tmp_path, monkeypatch):
    opened = []
    monkeypatch.chdir(tmp_path)
    jupyterlab = SimpleNamespace(main=lambda options: opened.append((Path.cwd(), options[1:])))
    monkeypatch.setitem(sys.modules, "jupyterlab.labapp", jupyterlab)
    command("lab mine")
    command("lab --no-browser --port 8123 --allow-root")
    assert opened == [(tmp_path / "mine", []), (tmp_path / "mine", ["--no-browser", "--port=8123", "--allow-root"])]
