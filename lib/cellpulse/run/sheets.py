"""Contact sheets: each input beside its result."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from cellpulse.images.io import read_image, write_image
from cellpulse.images.ranges import KERNEL_TYPES

_SIDE, _GAP, _CAPTION = 256, 12, 24
_COLUMNS, _ROWS = 3, 8


def write_sheets(pairs: Sequence[tuple[Path, Path]], folder: Path, *, masks: bool) -> None:
    """Replace the sheets in `folder` by ones of these inputs and results, 24 pairs to a sheet."""
    folder.mkdir(exist_ok=True)
    stale = set(folder.glob("sheet_[0-9][0-9][0-9].png"))
    width, height = 2 * _SIDE + 3 * _GAP, _SIDE + _CAPTION + _GAP
    for number, start in enumerate(range(0, len(pairs), _COLUMNS * _ROWS), 1):
        page = pairs[start : start + _COLUMNS * _ROWS]
        shape = (-(-len(page) // _COLUMNS) * height + _GAP, min(len(page), _COLUMNS) * width, 3)
        sheet = np.full(shape, 225, np.uint8)
        for index, (source, result) in enumerate(page):
            top, left = _GAP + index // _COLUMNS * height, _GAP + index % _COLUMNS * width
            for offset, small in enumerate(_thumbnails(read_image(source), read_image(result), masks)):
                corner = sheet[top + _CAPTION :, left + offset * (_SIDE + _GAP // 2) :]
                corner[: small.shape[0], : small.shape[1]] = small
            sheet[top : top + _CAPTION, left : left + 2 * _SIDE] = _caption(result.name)
        target = folder / f"sheet_{number:03}.png"
        write_image(target, sheet)
        stale.discard(target)
    for path in stale:
        path.unlink()


def _thumbnails(source: np.ndarray, result: np.ndarray, mask: bool) -> list[np.ndarray]:
    """Both as (H, W, 1 or 3) uint8 within the square, such that what the method did survives the reduction.

    Averaging would hide impulses, so a cleaned pair is sampled, and it fades thin lines, so a mask is brightened.
    Types deeper than uint8 are stretched, or 12-bit data would be black.
    """
    scale = _SIDE / max(source.shape[:2])
    size = [max(1, round(side * scale)) for side in source.shape[1::-1]]
    how = cv2.INTER_AREA if mask and scale < 1 else cv2.INTER_NEAREST
    before, after = (
        cv2.resize(image if image.dtype in KERNEL_TYPES else image.astype(np.float32), size, interpolation=how)
        for image in (source, result)
    )
    shown = before if mask else after
    limits = (0, 255) if source.dtype == np.uint8 else (shown.min(), shown.max())
    after = 255 * np.sqrt(after / max(after.max(), 1)) if mask else np.interp(after, limits, (0, 255))
    return [np.atleast_3d(image.astype(np.uint8)) for image in (np.interp(before, limits, (0, 255)), after)]


def _caption(name: str) -> np.ndarray:
    strip = np.full((_CAPTION, 2 * _SIDE, 3), 225, np.uint8)
    cv2.putText(strip, name.encode(errors="replace").decode(), (0, 16), (0, 0, 0), cv2.FontFace("uni"), 15)
    return strip
