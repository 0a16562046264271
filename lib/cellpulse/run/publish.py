"""Put finished runs' files in their places: the results, a sweep's table, and the README's scorecard."""

import re
import signal
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cellpulse.files import write_atomically
from cellpulse.run import manifest
from cellpulse.run.check import Table, read_table
from cellpulse.run.execute import Outcome
from cellpulse.run.plan import Run
from cellpulse.run.project import VERDICTS, Notebook, Project
from cellpulse.run.tables import write_csv

_SCORECARD = re.compile(r"(?<=<!-- scorecard -->\n).*?(?=<!-- /scorecard -->)", re.DOTALL)


def publish(outcome: Outcome, out: Path, *, in_place: bool) -> None:
    """Write a run's folder. Of what was there, only outputs that the earlier manifest lists are removed.

    With `in_place` the executed notebook replaces its source, unless that was edited during the run.
    """
    source, folder = outcome.run.notebook, out / outcome.run.label
    folder.mkdir(parents=True, exist_ok=True)
    stale = manifest.read(folder).get("outputs", {}).keys() - outcome.files.keys()
    replace_source = in_place and Notebook(source.path).cells == source.cells
    with _uninterrupted():
        for name, content in outcome.files.items():
            write_atomically(folder / name, content)
        write_atomically(source.path if replace_source else folder / source.path.name, outcome.executed)
        for path in folder.iterdir():
            if path.name in stale:
                path.unlink()


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C for the moment that it takes to replace a folder's files, so that none is left mixed."""
    caught: list[int] = []
    signals = (signal.SIGINT, signal.SIGTERM)
    handlers = {number: signal.signal(number, lambda number, _: caught.append(number)) for number in signals}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if caught:
        raise KeyboardInterrupt


def write_sweep_table(runs: list[Run], out: Path) -> None:
    """``sweep.csv``: every claim of every finished run, beside that run's swept values."""
    rows = [
        {"run": run.folder, "notebook": run.notebook.name, **run.swept, **claim}
        for run in runs
        for claim in _claims(out / run.label)
    ]
    swept = dict.fromkeys(name for run in runs for name in run.swept)
    write_csv(out / "sweep.csv", rows, ["run", "notebook", *swept, "id", "claim", "paper", "measured", "verdict"])


def scorecard(project: Project) -> str:
    """A Markdown table with a row for each paper that has results in the project's ``figures``."""
    lines = [f"| Paper | {' | '.join(map(str.capitalize, VERDICTS))} | Chief finding |", "|---|--:|--:|--:|--:|---|"]
    for notebook in project.notebooks():
        folder = project.root / "figures" / notebook.name
        if record := manifest.read(folder):
            counts = Counter(claim["verdict"] for claim in _claims(folder))
            link = f"[{record['title']}](notebooks/{notebook.path.name})"
            cells = [link, *(str(counts[verdict]) for verdict in VERDICTS), record["chief_finding"]]
            lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    return "\n".join(lines) + "\n"


def update_readme(project: Project) -> None:
    """Rewrite the scorecard in the project's README, if it has one."""
    readme = project.root / "README.md"
    if readme.is_file() and _SCORECARD.search(text := readme.read_text("utf-8")):
        write_atomically(readme, _SCORECARD.sub(lambda _: scorecard(project), text))


def _claims(folder: Path) -> Table:
    return read_table((folder / "claims.csv").read_bytes())
