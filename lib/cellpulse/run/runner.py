"""Execute planned runs side by side, with progress."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from cellpulse.run.execute import Job, Outcome, execute
from cellpulse.run.parallel import run_jobs
from cellpulse.run.plan import Run


def run_all(
    runs: Sequence[Run],
    receive: Callable[[Outcome], list[str]],
    *,
    formats: tuple[str, ...] = (),
    scheduler: str | None = None,
    workers: int | None = None,
) -> list[Run]:
    """Hand each finished run to `receive`, which returns its complaints. Returns the runs that drew none."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    passed = set()
    with tempfile.TemporaryDirectory() as scratch:
        waiting = {run.label: Path(scratch, str(index)) for index, run in enumerate(runs)}
        jobs = [Job(run, formats, waiting[run.label]) for run in runs]
        try:
            with Live(console=console, transient=True, get_renderable=lambda: _bars(waiting, len(runs))):
                for outcome in run_jobs(execute, jobs, scheduler=scheduler, workers=workers, prefer="processes"):
                    label = outcome.run.label
                    complaints = [outcome.failure] if outcome.failure else receive(outcome)
                    del waiting[label]
                    for line in complaints or ["done"]:
                        console.print(f"[{len(runs) - len(waiting)}/{len(runs)}] {label}: {line}")
                    if not complaints:
                        passed.add(label)
        except KeyboardInterrupt:
            for label, (_, place) in _places(waiting).items():
                console.print(f"{label}: interrupted in {place}; its earlier results are unchanged")
            raise
    return [run for run in runs if run.label in passed]


def _places(waiting: dict[str, Path]) -> dict[str, tuple[float, str]]:
    """How far each running notebook has come, and the cell that it is in."""
    notes = {label: file.read_text("utf-8").partition(" ") for label, file in waiting.copy().items() if file.exists()}
    return {label: (float(share or 0), place) for label, (share, _, place) in notes.items()}


def _bars(waiting: dict[str, Path], total: int) -> Table:
    table = Table.grid(padding=(0, 2))
    for label, (share, _) in _places(waiting).items():
        table.add_row(label, ProgressBar(1, share, width=30), f"{share:.0%}")
    table.add_row("all runs", ProgressBar(total, total - len(waiting), width=30), f"{total - len(waiting)}/{total}")
    return table
