"""What the four quality benchmarks share: finding and splitting files, intervals, tables and the tuned values."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from cellpulse.files import write_atomically
from cellpulse.methods import tuned
from cellpulse.paths import DATA

Item = TypeVar("Item")


def find(folder: Path, pattern: str) -> list[Path]:
    """The files in `folder` that match the glob `pattern`, in order of name; there must be some."""
    paths = sorted(folder.glob(pattern))
    if not paths:
        raise ValueError(f"{folder} holds no {pattern}")
    return paths


def split(items: Sequence[Item], every: int = 2) -> tuple[list[Item], list[Item]]:
    """Items to tune on, and one in `every` to report on, for a data set with no split of its own."""
    return [item for i, item in enumerate(items, 1) if i % every], list(items[every - 1 :: every])


class Estimate(NamedTuple):
    """A figure and its 95% interval. ``f"{estimate:.2f}"`` gives ``0.70 [0.68, 0.72]``."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} [{self.low:{spec}}, {self.high:{spec}}]"


def bootstrap(rows: ArrayLike, statistic: Callable[[np.ndarray], Any] = np.mean) -> Estimate:
    """`statistic` of `rows`, one row per image, with its percentile interval over 2,000 resamplings of the images.

    To compare two methods, pass their differences, or rows that hold both, so that the resampling is paired.
    """
    rows = np.asarray(rows)
    draws = np.random.default_rng(0).integers(len(rows), size=(2000, len(rows)))
    low, high = np.percentile([statistic(rows[draw]) for draw in draws], [2.5, 97.5])
    return Estimate(float(statistic(rows)), float(low), float(high))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is known."""
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|", flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def write_tuned(method: str, values: Mapping[str, ArrayLike], comments: Mapping[str, str], *, source: str) -> None:
    """Write data/tuned/`method`.yaml to four significant digits; `source` names the images that were tuned on."""

    def rounded(value: Any) -> Any:
        if isinstance(value, list):
            return [rounded(item) for item in value]
        return float(f"{value:.4g}") if isinstance(value, float) else value

    lines = [f"# Tuned on {source}.", f"# Written by: python -m benchmarks.quality tune {method} DATA_DIR"]
    for name, value in values.items():
        comment = f"  # {comments[name]}" if name in comments else ""
        lines.append(f"{name}: {json.dumps(rounded(np.asarray(value).tolist()))}{comment}")
    path = DATA / "tuned" / f"{method}.yaml"
    path.parent.mkdir(exist_ok=True)
    write_atomically(path, "\n".join(lines) + "\n")
    tuned.cache_clear()
    print(*lines, sep="\n")
