from functools import cache

import pytest

from tests.notebooks.support import reproduce


@pytest.fixture(scope="session")
def run_notebook(tmp_path_factory):
    return lambda number, parameters=None, sabotage="": reproduce(
        number, tmp_path_factory.mktemp("run"), parameters, sabotage
    )


@pytest.fixture(scope="session")
def results(run_notebook):
    """The folder of each notebook's one run with its released parameters."""
    return cache(run_notebook)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Send the tests of ``test_paper_N.py`` to the process that holds that notebook's run."""
    for item in items:
        if item.path.stem.startswith("test_paper_"):
            item.add_marker(pytest.mark.xdist_group(item.path.stem.removeprefix("test_")))
