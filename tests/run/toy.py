"""A project of one tiny notebook, for testing the runner."""

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

PARAMETERS = """\
seed = 0  # in [0, 100]
image = "camera"  # image
value_range = None  # none or 2 rising in [-1e9, 1e9]
gain = 1.0  # in (0, 10]
fault = "none"  # one of none, raise, exit, die, hang"""

CELLS = [
    """\
import os, sys, time
import numpy as np, pandas as pd
from cellpulse.report import Report, Slider, panels
report = Report("6_toy", globals())
report.open_findings()
photo = report.photograph(image, stands_for="Lena", longest=64)""",
    """\
level = gain * photo.pixels.mean() + np.random.default_rng(seed).normal(0, 0.01)
report.figure(panels({"Input": photo.pixels})[0], "fig01_input", photo.label)
report.table(pd.DataFrame({"name": ["=50% of a_b"], "level": [level]}), "table1_level", "The level.")""",
    """\
# the fault
if fault == "raise": raise RuntimeError("on purpose")
if fault == "exit": sys.exit()
if fault == "die": os._exit(1)
if fault == "hang": open(os.environ["TOY_HANGS"], "w").write(str(os.getpid())); time.sleep(120)""",
    """\
report.claim("6.1", "It is dim", paper="under 1", measured=f"{level:.2f}", checks={"under 1": level < 1})
report.close(chief=f"The level is {level:.1f}.", findings=["A toy."])""",
]


def make(folder):
    """Lay the project out in `folder`."""
    cells = [new_markdown_cell("# Toy"), new_code_cell(PARAMETERS, metadata={"tags": ["parameters"]})]
    for part in ("notebooks", "params"):
        (folder / part).mkdir(parents=True)
    nbformat.write(new_notebook(cells=cells + list(map(new_code_cell, CELLS))), folder / "notebooks" / "6_toy.ipynb")
    (folder / "params" / "6_toy.yaml").write_text("seed: 0\ngain: 1\n")
    (folder / "README.md").write_text("Above\n<!-- scorecard -->\n<!-- /scorecard -->\nBelow\n")
    return folder


def snapshot(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
