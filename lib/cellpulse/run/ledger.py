"""An output folder's record of which input each result came from, and how it was made.

The record is a hidden file with a line of JSON per result. A line is appended before its result is written, so after
any interruption the folder holds no result that the record does not own.
"""

import json
import os
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from typing import Any

from cellpulse.files import sha256, write_atomically
from cellpulse.run.inputs import address

_RECORD = ".cellpulse.jsonl"


@dataclass(frozen=True)
class Entry:
    """One result. `source` is the input's address, and `recipe` a digest of the method, parameters and code."""

    task: str
    source: str
    source_sha256: str
    recipe: str
    output: str
    output_sha256: str
    row: dict[str, Any]


class Ledger:
    """The results in `folder`, by their stem."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.entries: dict[str, Entry] = {}
        self.exists = (folder / _RECORD).exists()
        for line in (folder / _RECORD).read_bytes().splitlines() if self.exists else ():
            with suppress(ValueError, TypeError):  # a line that was cut short
                entry = Entry(**json.loads(line))
                self.entries[_key(Path(entry.output).stem)] = entry

    def open(self) -> None:
        """Make the folder and its record, without the lines that later ones replaced."""
        self.folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self.folder / _RECORD, "".join(map(_line, self.entries.values())))

    def stems(self, task: str, files: Sequence[Path]) -> list[str]:
        """For each input, a stem that no other input, other task or file of the user's has in this folder.

        An input keeps the stem of its earlier result, also after it was moved.
        """
        inputs = {path.resolve() for path in files} | {Path(address(path)) for path in files}
        home = self.folder.resolve()
        reusable = [e for e in self.entries.values() if e.task == task and home / e.output not in inputs]
        by_source = {entry.source: entry for entry in reusable}
        moved = {(Path(e.source).name, e.source_sha256): e for e in reusable if not os.path.lexists(e.source)}
        moved_names = {name for name, _ in moved}
        taken = {_key(path.stem) for path in home.iterdir() if path.suffix.lower() in (".png", ".tif")}
        shared = Counter(_key(path.stem) for path in files)

        kept = {}
        for path in files:
            entry = by_source.get(address(path))
            if entry is None and path.name in moved_names and path.is_file():
                entry = moved.pop((path.name, sha256(path)), None)
            if entry is not None:
                kept[path] = Path(entry.output).stem
        taken.update(map(_key, kept.values()))

        namesakes = Counter(_key(path.name) for path in files)
        for path in sorted(files, key=lambda path: shared[_key(path.stem)] > 1):  # a unique name has first call
            if path not in kept:
                choices = _choices(path, task, shared[_key(path.stem)] > 1, namesakes[_key(path.name)] > 1)
                kept[path] = next(stem for stem in choices if _key(stem) not in taken)
                taken.add(_key(kept[path]))
        return [kept[path] for path in files]

    def finished(self, stem: str, path: Path, recipe: str) -> Entry | None:
        """The result under `stem`, if it is whole and `recipe` made it from what `path` holds now."""
        entry = self.entries.get(_key(stem))
        if entry is None or entry.recipe != recipe:
            return None
        with suppress(OSError):
            if (sha256(path), sha256(self.folder / entry.output)) == (entry.source_sha256, entry.output_sha256):
                return entry
        return None

    def add(self, entry: Entry, content: bytes | None = None) -> None:
        """Record a result, and write its `content` if it is new."""
        key, target = _key(Path(entry.output).stem), self.folder / entry.output
        earlier = self.entries.get(key)
        if os.path.lexists(target) and (earlier is None or earlier.output != entry.output):
            raise ValueError(f"{target} is in the way, and is not a result of this input")
        with (self.folder / _RECORD).open("a", encoding="ascii") as record:
            record.write(_line(entry))
        if content is not None:
            write_atomically(target, content)
        if earlier is not None and earlier.output != entry.output:  # the input changed between floats and integers
            (self.folder / earlier.output).unlink(missing_ok=True)
        self.entries[key] = entry

    def present(self) -> list[Entry]:
        """The results that are still in the folder, by name."""
        return [entry for _, entry in sorted(self.entries.items()) if (self.folder / entry.output).exists()]


def _choices(path: Path, task: str, stem_is_shared: bool, name_is_shared: bool) -> Iterator[str]:
    """Stems for the result of `path`, best first."""
    folder, kind = path.absolute().parent.resolve().name, path.suffix[1:]
    if name_is_shared:
        yield from (f"{folder}_{path.stem}", f"{folder}_{path.stem}_{kind}")
    elif stem_is_shared:
        yield f"{path.stem}_{kind}"
    else:
        yield from (path.stem, f"{path.stem}_{task}")
    yield from (f"{path.stem}_{task}_{number}" for number in count(2))


def _key(name: str) -> str:
    """Names that macOS or Windows would take for one file have one key."""
    return unicodedata.normalize("NFC", name).casefold()


def _line(entry: Entry) -> str:
    return json.dumps(asdict(entry)) + "\n"
