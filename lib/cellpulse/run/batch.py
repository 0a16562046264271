"""Apply one method to many files, losing nothing and repeating nothing.

Workers turn bytes into bytes. Only the calling process touches files, so a cluster needs no shared disk.
"""

import hashlib
import json
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import cellpulse
from cellpulse.cnn import NotSettledError
from cellpulse.files import sha256
from cellpulse.images import io
from cellpulse.paths import DATA
from cellpulse.recipes import Recipe
from cellpulse.run.inputs import address, gather, kinds_of, rounds
from cellpulse.run.ledger import Entry, Ledger
from cellpulse.run.parallel import run_jobs
from cellpulse.run.progress import cause_of, complain, counted, with_progress
from cellpulse.run.tables import write_csv
from cellpulse.threads import thread_map

_COLUMNS = ("input", "output", "task", "method", "seconds", "notes", "error")
_LONG = 100  # images, from which a batch times its first few to choose its workers
_WORTH_PROCESSES = 2.0  # seconds of work that repay starting processes
_WORTH_THREADS = 0.005  # seconds an image; a quicker one is mostly Python, over which threads only contend


@dataclass(frozen=True)
class Job:
    """One file's bytes, or why they could not be read."""

    index: int
    recipe: Recipe
    content: bytes | OSError


@dataclass(frozen=True)
class Outcome:
    """The encoded result of a job, or its error."""

    index: int
    error: str = ""
    source_sha256: str = ""
    suffix: str = ""
    content: bytes = b""
    row: dict[str, Any] = field(default_factory=dict)


def work(job: Job) -> Outcome:
    """Decode, process and encode one file."""
    if isinstance(job.content, OSError):
        return Outcome(job.index, cause_of(job.content))
    start = time.perf_counter()
    try:
        result = job.recipe.apply(io.decode(job.content))
        suffix = io.lossless_suffix(result.pixels.dtype)
        content = io.encode(result.pixels, suffix)
    except Exception as error:  # whatever one file does, the others go on
        note = "did not settle" if isinstance(error, NotSettledError) else ""
        return Outcome(job.index, cause_of(error), row={"notes": note})
    row = {"seconds": round(time.perf_counter() - start, 4), "notes": "; ".join(result.notes), **result.found}
    return Outcome(job.index, "", hashlib.sha256(job.content).hexdigest(), suffix, content, row)


def run_batch(
    recipe: Recipe,
    inputs: Sequence[Path],
    out: Path,
    *,
    sheet: bool = False,
    scheduler: str | None = None,
    workers: int | None = None,
) -> int:
    """Write each image's result and ``results.csv`` into `out`, and return the number of files that failed."""
    files, skipped = gather(inputs)
    ledger = _open(out, inputs)
    stems, digest = ledger.stems(recipe.task, files), _digest(recipe)
    settings = {"task": recipe.task, "method": recipe.method, **recipe.described()}
    done: dict[int, Entry] = {}
    failures: dict[int, dict[str, Any]] = {}

    def keep(index: int, source_sha256: str, name: str, name_sha256: str, row: dict, content: bytes | None) -> None:
        row = {**row, "input": str(files[index]), "output": name}
        entry = Entry(recipe.task, address(files[index]), source_sha256, digest, name, name_sha256, row)
        ledger.add(entry, content)
        done[index] = entry

    for index, old in enumerate(thread_map(lambda i: ledger.finished(stems[i], files[i], digest), range(len(files)))):
        if old:
            keep(index, old.source_sha256, old.output, old.output_sha256, old.row, None)
    reused, waiting = len(done), [index for index in range(len(files)) if index not in done]

    try:
        for outcome in with_progress(_outcomes(recipe, files, waiting, scheduler, workers), len(waiting), recipe.task):
            index, error = outcome.index, outcome.error
            if not error:
                name, fingerprint = stems[index] + outcome.suffix, hashlib.sha256(outcome.content).hexdigest()
                try:
                    keep(index, outcome.source_sha256, name, fingerprint, settings | outcome.row, outcome.content)
                except (OSError, ValueError) as cause:
                    error = f"cannot write {name}: {cause_of(cause)}"
            if error:
                failures[index] = {"input": str(files[index]), **settings, **outcome.row, "error": error}
                complain(f"error: {files[index]}: {error}")
    except KeyboardInterrupt:
        complain(f"interrupted after {len(done)} of {len(files)}; the same command resumes")
        raise
    finally:
        write_csv(out / "results.csv", _rows(ledger, {stems[i]: failures[i] for i in sorted(failures)}), _COLUMNS)

    if sheet and done:
        from cellpulse.run.sheets import write_sheets

        pairs = [(files[index], out / done[index].output) for index in sorted(done)]
        write_sheets(pairs, out / "sheets", masks=recipe.task != "denoise")
    remarks = {
        "already up to date": reused,
        "renamed to avoid a clash": sum(stems[index] != files[index].stem for index in done),
        "with notes": sum(bool(entry.row["notes"]) for entry in done.values()),
        "failed": len(failures),
        f"skipped ({kinds_of(skipped)})": len(skipped),
    }
    counts = "".join(f", {number} {remark}" for remark, number in remarks.items() if number)
    print(f"{counted(len(done), 'result')} in {out}{counts}; see {out / 'results.csv'}")
    return len(failures)


def _open(out: Path, inputs: Sequence[Path]) -> Ledger:
    """The ledger of `out`, unless writing there could harm the user's files."""
    if not out.is_dir() and (out.exists() or out.suffix.lower() in io.SUFFIXES):
        raise ValueError(f"--out must be a folder, and {out} names a file")
    if any(path.resolve() in (out.resolve(), (out / "sheets").resolve()) for path in inputs):
        raise ValueError(f"--out {out} holds the inputs, and its results would become inputs too: choose another")
    ledger = Ledger(out)
    if not ledger.exists and (out / "results.csv").exists():
        raise ValueError(f"{out / 'results.csv'} is not from this command and would be replaced: choose another --out")
    ledger.open()
    return ledger


def _rows(ledger: Ledger, failures: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    """A row for each result in the folder, then for each failure, by stem. A failure outdates an earlier result."""
    results = {Path(entry.output).stem: entry.row for entry in ledger.present()}
    for stem, row in failures.items():
        if earlier := results.pop(stem, None):
            row["notes"] = "; ".join(filter(None, [row.get("notes"), f"{earlier['output']} is from an earlier run"]))
    return [*results.values(), *failures.values()]


def _outcomes(
    recipe: Recipe, files: Sequence[Path], waiting: Sequence[int], scheduler: str | None, workers: int | None
) -> Iterator[Outcome]:
    """Work on the files at the indices `waiting`, reading each only when a worker is nearly ready for it."""

    def jobs(indices: Iterable[int]) -> Iterator[Job]:
        for index in indices:
            try:
                yield Job(index, recipe, files[index].read_bytes())
            except OSError as error:
                yield Job(index, recipe, error)

    if scheduler is not None:
        yield from run_jobs(work, jobs(waiting), scheduler=scheduler)
        return
    for group, team in rounds([files[index] for index in waiting], workers):
        indices, apart = [waiting[place] for place in group], False
        if team > 1 and len(indices) >= _LONG:
            trials, indices = list(map(work, jobs(indices[:3]))), indices[3:]
            yield from trials
            seconds = min(trial.row.get("seconds", _WORTH_THREADS) for trial in trials)
            apart = seconds * len(indices) > _WORTH_PROCESSES
            team = team if apart or seconds >= _WORTH_THREADS else 1
        yield from run_jobs(work, jobs(indices), workers=team, prefer="processes" if apart else "threads")


def _digest(recipe: Recipe) -> str:
    """Differs whenever the method, a parameter, a tuned value or the code does."""
    return hashlib.sha256(json.dumps([recipe.task, recipe.method, recipe.described(), _code()]).encode()).hexdigest()


@cache
def _code() -> list[str]:
    return [sha256(path) for path in sorted([*Path(cellpulse.__file__).parent.rglob("*.py"), *DATA.rglob("*.yaml")])]
