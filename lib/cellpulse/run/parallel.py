"""Run independent jobs through joblib, on this machine's cores or on a Dask cluster."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any, Literal, TypeVar

from cellpulse.threads import thread_count

Job = TypeVar("Job")
Result = TypeVar("Result")

_PATIENCE = 10  # seconds to wait for a scheduler, and then for its first worker


def run_jobs(
    function: Callable[[Job], Result],
    jobs: Iterable[Job],
    *,
    scheduler: str | None = None,
    workers: int | None = None,
    prefer: Literal["threads", "processes"] = "threads",
) -> Iterator[Result]:
    """Yield ``function(job)`` for each job, in the order in which they finish.

    `jobs` is drawn only a little ahead of the workers, but results queue up until they are taken. The first
    exception stops the run; a job that may fail alone should return its error.

    Parameters
    ----------
    function : callable
        For processes or a cluster, a function that the workers can import.
    jobs : iterable
    scheduler : str, optional
        The address of a Dask scheduler. Its workers need cellpulse, and decide how many jobs run at once.
    workers : int, optional
        Local jobs at once; by default ``CELLPULSE_THREADS`` or every core. One worker is the calling thread.
    prefer : {"threads", "processes"}
        Threads start at once, and suit jobs that wait for kernels or subprocesses.
    """
    workers = workers or thread_count()
    if scheduler is None and workers == 1:
        yield from map(function, jobs)
        return

    from joblib import Parallel, delayed, parallel_config

    with ExitStack() as stack:
        if scheduler is None:
            stack.enter_context(parallel_config("threading" if prefer == "threads" else "loky", n_jobs=workers))
        else:
            stack.enter_context(parallel_config("dask", n_jobs=-1, client=_connect(scheduler, stack)))
        results = Parallel(return_as="generator_unordered", batch_size=1)(delayed(function)(job) for job in jobs)
        try:
            for result in results:  # noqa: UP028 (`yield from` would close `results` before the filter below is set)
                yield result
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib warns of the jobs that an interruption cancels
                results.close()


def _connect(scheduler: str, stack: ExitStack) -> Any:
    """A client of a cluster that has a worker; `stack` closes it."""
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("--scheduler needs Dask: pip install 'cellpulse[dask]'") from None
    try:
        client = stack.enter_context(Client(scheduler, timeout=_PATIENCE, set_as_default=False))
    except (OSError, ValueError):
        raise ValueError(f"no Dask scheduler answers at {scheduler}") from None
    try:
        client.wait_for_workers(1, timeout=_PATIENCE)
    except TimeoutError:
        raise ValueError(f"the Dask scheduler at {scheduler} has no workers") from None
    return client
