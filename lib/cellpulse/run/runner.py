"""Execute planned runs side by side, with progress."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from cellpulse.run.execute import Job, Outcome, execute
from cellpulse.run.parallel import run_jobs
from cellpulse.run.plan import Run
from cellpulse.run.progress import complain, with_progress


def run_all(
    runs: Sequence[Run],
    receive: Callable[[Outcome], list[str]],
    *,
    formats: tuple[str, ...] = (),
    scheduler: str | None = None,
    workers: int | None = None,
) -> list[Run]:
    """Hand each finished run to `receive`, which returns its complaints. Returns the runs that drew none."""
    passed = set()
    with tempfile.TemporaryDirectory() as scratch:
        waiting = {run.label: Path(scratch, str(index)) for index, run in enumerate(runs)}
        jobs = [Job(run, formats, waiting[run.label]) for run in runs]

        def running() -> dict[str, float]:
            return {label: share for label, (share, _) in _places(waiting).items()}

        try:
            for outcome in with_progress(
                run_jobs(execute, jobs, scheduler=scheduler, workers=workers, prefer="processes"),
                len(runs),
                "all runs",
                running,
            ):
                label = outcome.run.label
                complaints = [outcome.failure] if outcome.failure else receive(outcome)
                del waiting[label]
                for line in complaints or ["done"]:
                    complain(f"[{len(runs) - len(waiting)}/{len(runs)}] {label}: {line}")
                if not complaints:
                    passed.add(label)
        except KeyboardInterrupt:
            for label, (_, place) in _places(waiting).items():
                complain(f"{label}: interrupted in {place}; its earlier results are unchanged")
            raise
    return [run for run in runs if run.label in passed]


def _places(waiting: dict[str, Path]) -> dict[str, tuple[float, str]]:
    """How far each running notebook has come, and the cell that it is in."""
    notes = {label: file.read_text("utf-8").partition(" ") for label, file in waiting.copy().items() if file.exists()}
    return {label: (float(share or 0), place) for label, (share, _, place) in notes.items()}
