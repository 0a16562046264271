"""What the default methods share: their tuned values, and tiling that bounds their memory."""

from collections.abc import Callable, Mapping
from functools import cache
from itertools import pairwise, product
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from cellpulse.files import read_mapping
from cellpulse.paths import DATA
from cellpulse.threads import thread_map


@cache
def tuned(method: str) -> Mapping[str, Any]:
    """The values that the swarm found for `method`."""
    return MappingProxyType(read_mapping(DATA / "tuned" / f"{method}.yaml"))


def in_tiles(
    function: Callable[[np.ndarray], np.ndarray],
    image: np.ndarray,
    halo: int,
    *,
    dtype: DTypeLike = np.float32,
    side: int = 1024,
    align: int = 1,
) -> np.ndarray:
    """``function(image)`` as an (H, W) array, computed on tiles of at most about `side` pixels a side.

    The result is exact if no output pixel depends on input further than `halo` away. Tiles start at multiples of
    `align`, for a function that subsamples.
    """
    halo = -(-halo // align) * align
    result = np.empty(image.shape[:2], dtype)

    def spans(length: int) -> list[tuple[int, int]]:
        count = -(-length // side)
        return list(pairwise([*(length * i // count // align * align for i in range(count)), length]))

    def fill(tile: tuple[tuple[int, int], ...]) -> None:
        (top, bottom), (left, right) = tile
        above, before = min(halo, top), min(halo, left)
        part = function(np.ascontiguousarray(image[top - above : bottom + halo, left - before : right + halo]))
        result[top:bottom, left:right] = part[above : above + bottom - top, before : before + right - left]

    thread_map(fill, product(*map(spans, result.shape)))
    return result
