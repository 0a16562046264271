"""A progress bar for work on many files."""

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def with_progress(items: Iterable[Item], total: int, label: str) -> Iterator[Item]:
    """Yield `items` under a bar on standard error. A log gets no bar, and a single file needs none."""
    if total < 2 or not sys.stderr.isatty():
        yield from items
        return

    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True, soft_wrap=True), transient=True) as bar:
        yield from bar.track(items, total, description=label)


def complain(message: str) -> None:
    """One line on standard error, above the bar."""
    print(message, file=sys.stderr)


def counted(number: int, noun: str) -> str:
    """``1 image``, ``2 images``."""
    return f"{number} {noun}{'' if number == 1 else 's'}"
