"""Time ours and a peer side by side."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

SHAPES = [(64, 64), (333, 517), (512, 512), (2001, 1499), (4000, 4000)]


@dataclass(frozen=True)
class Row:
    """One line of the results."""

    work: str
    shape: tuple[int, ...]
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    target_ratio: float | None = None  # least peer_seconds / seconds
    target_seconds: float | None = None  # most seconds
    least_bytes: int | None = None  # what the job must read and write at least once
    note: str = ""


def medians(*calls: Callable[[], object], seconds: float = 0.6, least: int = 3) -> list[float]:
    """The median time of each call, taken in turns for about `seconds` and at least `least` rounds.

    The caller has run each once already, to check that their outputs agree, so nothing compiles here.
    """
    times: list[list[float]] = [[] for _ in calls]
    end = time.perf_counter() + seconds
    while len(times[0]) < least or time.perf_counter() < end:
        for call, record in zip(calls, times, strict=True):
            start = time.perf_counter()
            call()
            record.append(time.perf_counter() - start)
    return [statistics.median(record) for record in times]


@cache
def copy_seconds(traffic: int) -> float:
    """The time of a plain copy that reads and writes `traffic` bytes in all."""
    source, target = np.ones(traffic // 2, np.uint8), np.ones(traffic // 2, np.uint8)
    return medians(lambda: np.copyto(target, source), seconds=0.1)[0]
