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
from cellpulse.run.inputs import address, gather, rounds
from cellpulse.run.ledger import Entry, Ledger
from cellpulse.run.parallel import run_jobs
from cellpulse.run.progress import cause_of, complain, counted, with_progress
from cellpulse.run.tables import write_csv
from cellpulse.threads import thread_map

_COLUMNS = ("input", "output", "task", "method", "seconds", "notes", "error")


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
    recipe.rehearse()
    files, skipped = gather(inputs)
    ledger = _open(out, inputs, files)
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
        rows = [entry.row for entry in ledger.present()] + [failures[index] for index in sorted(failures)]
        write_csv(out / "results.csv", rows, _COLUMNS)

    if sheet and done:
        from cellpulse.run.sheets import write_sheets

        write_sheets([(files[index], out / done[index].output) for index in sorted(done)], out / "sheets")
    remarks = {
        "already up to date": reused,
        "renamed to avoid a clash": sum(stems[index] != files[index].stem for index in done),
        "with notes": sum(bool(entry.row["notes"]) for entry in done.values()),
        "failed": len(failures),
        "skipped (not images)": skipped,
    }
    counts = "".join(f", {number} {remark}" for remark, number in remarks.items() if number)
    print(f"{counted(len(done), 'result')} in {out}{counts}; see {out / 'results.csv'}")
    return len(failures)


def _open(out: Path, inputs: Sequence[Path], files: Sequence[Path]) -> Ledger:
    """The ledger of `out`, unless there is nothing to do or writing there could harm the user's files."""
    if not any(path.exists() for path in files):
        missing = [path for path in inputs if not path.exists()]
        raise ValueError(f"{missing[0]}: no such file or folder" if missing else f"no image files in {inputs[0]}")
    if out.exists() and not out.is_dir():
        raise ValueError(f"--out must be a folder, and {out} is a file")
    if any(path.resolve() in (out.resolve(), (out / "sheets").resolve()) for path in inputs):
        raise ValueError(f"--out {out} holds the inputs, and its results would become inputs too: choose another")
    ledger = Ledger(out)
    if not ledger.exists and (out / "results.csv").exists():
        raise ValueError(f"{out / 'results.csv'} is not from this command and would be replaced: choose another --out")
    ledger.open()
    return ledger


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
        yield from run_jobs(work, jobs(waiting[place] for place in group), workers=team)


def _digest(recipe: Recipe) -> str:
    """Differs whenever the method, a parameter, a tuned value or the code does."""
    return hashlib.sha256(json.dumps([recipe.task, recipe.method, recipe.described(), _code()]).encode()).hexdigest()


@cache
def _code() -> list[str]:
    return [sha256(path) for path in sorted([*Path(cellpulse.__file__).parent.rglob("*.py"), *DATA.rglob("*.yaml")])]
