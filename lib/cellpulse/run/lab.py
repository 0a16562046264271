"""``cellpulse lab``: editable copies of the notebooks, opened in JupyterLab."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from cellpulse.files import write_atomically
from cellpulse.paths import BUNDLE


def lab(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where your copies live.")] = Path(),
    launch: Annotated[bool, typer.Option(help="Open JupyterLab once the copies are there.")] = True,
    browser: Annotated[bool, typer.Option(help="Open it in a browser, or only print its address.")] = True,
    port: Annotated[int | None, typer.Option(min=0, max=65535, metavar="N", help="JupyterLab's port.")] = None,
    allow_root: Annotated[bool, typer.Option("--allow-root", help="Let JupyterLab run as root.")] = False,
) -> None:
    """Put editable copies of the notebooks and parameters in DIR, and open JupyterLab.

    A file that is already there is kept as it is; delete it to get a fresh copy.

    Run in DIR, `cellpulse reproduce` uses these copies.
    """
    copied = kept = 0
    for source in [*sorted(BUNDLE.glob("notebooks/*.ipynb")), *sorted(BUNDLE.glob("params/*.yaml"))]:
        target = folder / source.relative_to(BUNDLE)
        if os.path.lexists(target):
            kept += 1
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(target, source.read_bytes())
            copied += 1
    print(f"{folder.resolve()}: {copied} copied, {kept} already there and kept", flush=True)
    if launch:
        from jupyterlab.labapp import main

        os.chdir(folder)
        asked = {"--no-browser": not browser, f"--port={port}": port is not None, "--allow-root": allow_root}
        sys.exit(main(["--LabApp.default_url=/lab/tree/notebooks", *(option for option in asked if asked[option])]))
