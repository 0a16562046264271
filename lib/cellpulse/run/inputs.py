"""Find the image files that a command was pointed at."""

from collections.abc import Collection, Iterable
from pathlib import Path

from cellpulse.images.io import SUFFIXES, pixel_count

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


def is_small(path: Path, workers: int) -> bool:
    """Whether so many images of this size may be in memory at once. A larger one runs alone, on all the cores."""
    return workers <= 1 or pixel_count(path) * workers <= _PIXELS_AT_ONCE


def _is_image(entry: Path, suffixes: Collection[str]) -> bool:
    """Hidden files are not: macOS leaves a ``._a.png`` beside every ``a.png`` on a foreign disk."""
    return entry.suffix.lower() in suffixes and not entry.name.startswith(".") and not entry.is_dir()
