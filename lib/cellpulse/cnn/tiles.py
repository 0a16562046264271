"""Cut an image into tiles, and find the part of each that the next steps can change."""

from functools import lru_cache
from itertools import product

import numpy as np
from numba import njit


@lru_cache(maxsize=32)
def cut(shape: tuple[int, int], size: tuple[int, int]) -> np.ndarray:
    """A (rows, columns, 4) array of (top, bottom, left, right): even tiles, of at most `size` and over half of it."""
    counts = [-(-length // side) for length, side in zip(shape, size, strict=True)]
    edges = [np.arange(count + 1) * length // count for length, count in zip(shape, counts, strict=True)]
    tiles = np.empty((*counts, 4), np.int64)
    for axis, end in product((0, 1), (0, 1)):
        tiles[..., 2 * axis + end] = np.expand_dims(edges[axis][end : end + counts[axis]], 1 - axis)
    return tiles


@njit(cache=True, nogil=True, _nrt=False)
def wake(tiles: np.ndarray, jobs: np.ndarray, boxes: np.ndarray, down: int, across: int, periodic: bool) -> int:
    """Grow each job's box of busy cells by the distance that a change can travel, and return the area of them all.

    A change travels no further than the next tile. In a periodic network it wakes that tile whole. `boxes` is scratch.
    """
    rows, columns = tiles.shape[:2]
    for t in range(rows * columns):
        for side in range(4):
            boxes[t, side] = jobs[t, 0, side]
            jobs[t, 0, side] = tiles[t // columns, t % columns, side ^ 1]  # inside out, so empty
    for t in range(rows * columns):
        if boxes[t, 0] >= boxes[t, 1]:
            continue
        for near in range(9):
            i, j = (t // columns + near // 3 - 1) % rows, (t % columns + near % 3 - 1) % columns
            top, bottom, left, right = tiles[i, j, 0], tiles[i, j, 1], tiles[i, j, 2], tiles[i, j, 3]
            if not periodic:
                top, bottom = max(top, boxes[t, 0] - down), min(bottom, boxes[t, 1] + down)
                left, right = max(left, boxes[t, 2] - across), min(right, boxes[t, 3] + across)
            if top < bottom and left < right:
                job = jobs[i * columns + j, 0]
                job[0], job[1] = min(job[0], top), max(job[1], bottom)
                job[2], job[3] = min(job[2], left), max(job[3], right)
    area = 0
    for t in range(rows * columns):
        area += max(jobs[t, 0, 1] - jobs[t, 0, 0], 0) * (jobs[t, 0, 3] - jobs[t, 0, 2])
    return area
