"""Spread serial, GIL-free kernels over the cores.

Numba's own ``parallel=True`` is slow to start on busy cores and unsafe after a fork, so kernels stay serial and
their callers hand out bands of rows, particles or images here.
"""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_inside = threading.local()


@cache
def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count() -> int:
    """Threads that a kernel may use: ``CELLPULSE_THREADS`` or every core, and one inside `thread_map`."""
    if getattr(_inside, "busy", False):
        return 1
    text = os.environ.get("CELLPULSE_THREADS")
    if not text:
        return _cores()
    if not text.isdecimal() or int(text) < 1:
        raise ValueError(f"CELLPULSE_THREADS must be a positive whole number, not {text!r}")
    return int(text)


@cache
def _pool(process: int, workers: int) -> ThreadPoolExecutor:
    """Keyed by process id, because a forked child inherits the pool but none of its threads."""
    return ThreadPoolExecutor(workers, thread_name_prefix="cellpulse")


def thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """``[function(item) for item in items]``, shared between the calling thread and the pool."""
    jobs = list(items)
    threads = thread_count()
    if threads == 1 or len(jobs) <= 1:
        return [function(job) for job in jobs]

    results: dict[int, Result] = {}
    waiting = list(reversed(range(len(jobs))))

    def drain() -> None:
        _inside.busy = True
        try:
            while True:
                try:
                    index = waiting.pop()
                except IndexError:
                    return
                results[index] = function(jobs[index])
        finally:
            waiting.clear()  # after an error, the other threads stop too
            _inside.busy = False

    pool = _pool(os.getpid(), threads - 1)
    helpers = [pool.submit(drain) for _ in range(min(threads, len(jobs)) - 1)]
    try:
        drain()
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [results[index] for index in range(len(jobs))]


def in_bands(function: Callable[[int, int], Result], rows: int, *, nanoseconds: float) -> list[Result]:
    """Call ``function(start, stop)`` on bands that cover ``range(rows)``, one band per thread.

    `nanoseconds` is a rough cost of the whole job: one that would not repay waking a thread runs as one band.
    """
    if nanoseconds < 400_000:
        return [function(0, rows)]
    bands = max(1, min(thread_count(), rows))
    return thread_map(lambda band: function(rows * band // bands, rows * (band + 1) // bands), range(bands))
