"""Progress bars and messages for work on many files or notebooks."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

Item = TypeVar("Item")


def with_progress(
    items: Iterable[Item], total: int, label: str, running: Callable[[], Mapping[str, float]] = dict
) -> Iterator[Item]:
    """Yield `items` under a bar on standard error, unless that is a log.

    `running` gives the share done of each job that is under way, by name; each gets a bar of its own.
    """
    if not sys.stderr.isatty():
        yield from items
        return

    from rich.console import Console, Group
    from rich.live import Live
    from rich.progress import MofNCompleteColumn, Progress, SpinnerColumn
    from rich.progress_bar import ProgressBar
    from rich.table import Table

    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    overall = Progress(SpinnerColumn(), *Progress.get_default_columns(), MofNCompleteColumn(), console=console)
    task = overall.add_task(label, total=total)

    def bars() -> Group:
        jobs = Table.grid(padding=(0, 2))
        for name, share in running().items():
            jobs.add_row(name, ProgressBar(1, share, width=30), f"{share:.0%}")
        return Group(jobs, overall) if jobs.rows else Group(overall)

    with Live(console=console, transient=True, get_renderable=bars):
        for item in items:
            yield item
            overall.advance(task)


def complain(message: str) -> None:
    """One line on standard error, above the bar."""
    print(message, file=sys.stderr)


def cause_of(error: Exception) -> str:
    """The error as one line, in the terms of the command line."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    text = " ".join((str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}").split())
    return re.sub(r"such as \((\d+), (\d+)\)", r"such as \1 \2", text.replace(" value_range", " --value-range"))


def counted(number: int, noun: str) -> str:
    """``1 image``, ``2 images``."""
    return f"{number} {noun}{'' if number == 1 else 's'}"
