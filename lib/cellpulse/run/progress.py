"""A progress bar and messages for work on many files."""

import re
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


def cause_of(error: Exception) -> str:
    """The error as one line, in the terms of the command line."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    text = " ".join((str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}").split())
    return re.sub(r"such as \((\d+), (\d+)\)", r"such as \1 \2", text.replace(" value_range", " --value-range"))


def counted(number: int, noun: str) -> str:
    """``1 image``, ``2 images``."""
    return f"{number} {noun}{'' if number == 1 else 's'}"
