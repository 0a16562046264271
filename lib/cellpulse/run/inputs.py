"""Find the image files that a command was pointed at, and decide how many to work on at once."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from cellpulse.images.io import SUFFIXES, pixel_count
from cellpulse.threads import thread_count

_PIXELS_AT_ONCE = 32_000_000


def gather(inputs: Iterable[Path], suffixes: Collection[str] = SUFFIXES) -> tuple[list[Path], int]:
    """Each named file and the images in each named folder, once each; and how many other entries were skipped."""
    files: dict[str, Path] = {}
    skipped = 0
    for given in inputs:
        entries = sorted(given.iterdir()) if given.is_dir() else None
        images = [given] if entries is None else [entry for entry in entries if _is_image(entry, suffixes)]
        skipped += len(entries or images) - len(images)
        for path in images:
            files.setdefault(address(path), path)
    return list(files.values()), skipped


def address(path: Path) -> str:
    """The same text for every way of spelling the path to one folder entry."""
    return str(path.parent.resolve() / path.name)


def rounds(files: Sequence[Path], workers: int | None = None) -> Iterator[tuple[list[int], int]]:
    """Groups of indices into `files`, each with the number of its images to work on at once.

    Memory stays bounded: larger images get fewer workers, and leave the other cores to their kernels; and a group is
    small enough for its results to wait for a slow disk.
    """
    workers = min(workers or thread_count(), len(files))
    groups: dict[int, list[int]] = defaultdict(list)
    totals: Counter[int] = Counter()
    for index, path in enumerate(files):
        pixels = pixel_count(path) if workers > 1 else 1
        team = workers
        while team > 1 and team * pixels > _PIXELS_AT_ONCE:
            team //= 2
        groups[team].append(index)
        totals[team] += pixels
        if totals[team] > 8 * _PIXELS_AT_ONCE:
            del totals[team]
            yield groups.pop(team), team
    yield from ((group, team) for team, group in groups.items())


def _is_image(entry: Path, suffixes: Collection[str]) -> bool:
    """Hidden files are not: macOS leaves a ``._a.png`` beside every ``a.png`` on a foreign disk."""
    return entry.suffix.lower() in suffixes and not entry.name.startswith(".") and not entry.is_dir()
