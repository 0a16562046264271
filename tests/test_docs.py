"""The manual's examples run, and its links lead somewhere."""

import doctest
import pkgutil
import re
import shutil
from importlib import import_module

import pytest

import cellpulse
from cellpulse.paths import BUNDLE, bundled_images

PAGES = [BUNDLE / "README.md", *sorted((BUNDLE / "docs").glob("*.md"))]
EXAMPLES = {page.name: re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S) for page in PAGES}


@pytest.fixture
def folder_with_a_photo(tmp_path, monkeypatch):
    shutil.copy(bundled_images()["chelsea"], tmp_path / "photo.png")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [name for name, blocks in EXAMPLES.items() if blocks])
def test_a_pages_examples_run(page, folder_with_a_photo):
    namespace = {}
    for block in EXAMPLES[page]:
        exec(compile(block, page, "exec"), namespace)


def test_the_docstrings_examples_hold(folder_with_a_photo):
    names = [module.name for module in pkgutil.walk_packages(cellpulse.__path__, "cellpulse.")]
    outcomes = [doctest.testmod(import_module(name)) for name in names if not name.endswith("__main__")]
    assert sum(outcome.attempted for outcome in outcomes) > 0
    assert sum(outcome.failed for outcome in outcomes) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_local_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
