"""Two colour edge detectors that rank the colours of a window: paper 2's first two rivals.

Both compare every pair of pixels in every window. The kernels do so for a strip of neighbouring windows at once, so
that their inner loops run along plain rows.
"""

import math
from collections.abc import Callable
from functools import partial
from numbers import Integral

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from cellpulse.images.ranges import to_unit
from cellpulse.threads import in_bands

_LARGEST = 15  # window side; the work grows with its fourth power
_STRIP = 128  # windows at a time
_SUM_STEPS = 2.0**30  # sums of distances are compared on this grid, so that rounding cannot break a tie
_SQUARE_STEPS = 16 * 65535.0**2  # likewise squared distances, which for 8- and 16-bit colours lie on the grid


def vector_dispersion(image: ArrayLike, *, k: int = 7, central: int = 10, size: int = 5) -> np.ndarray:
    """Edge strength by minimum vector dispersion (Trahanias and Venetsanopoulos, 1993).

    A window's colours are ranked by their summed distance to all the others; ties keep reading order. The strength is
    the least distance from any of the `k` most outlying colours to the mean of the `central` most central ones. It
    ignores up to ``k - 1`` outliers, and with them lines one pixel wide.

    Parameters
    ----------
    image : array_like, shape (H, W, 3) or (H, W)
        RGB in [0, 1], or any other image that `cellpulse.images.to_unit` takes. It is continued by its own border.
    k, central : int
        The authors' k and l, from 1 to the window's pixel count. The defaults are paper 2's.
    size : int
        The window's side: odd, from 3 to 15.

    Returns
    -------
    (H, W) float64 array
        An RGB distance. A sharp step gives its full contrast on both sides.

    Examples
    --------
    >>> black, red = [0.0, 0.0, 0.0], [1.0, 0.0, 0.0]
    >>> vector_dispersion([3 * [black] + 3 * [red]]).tolist()
    [[0.0, 0.0, 1.0, 1.0, 0.0, 0.0]]
    """
    size = _checked_size(size)
    k, central = whole_number(k, "k", 1, size**2), whole_number(central, "central", 1, size**2)
    return _over_windows(partial(_dispersion_rows, k, central), image, size)


def robust_gradient(image: ArrayLike, *, s: int = 8, size: int = 5) -> np.ndarray:
    """Edge strength by the robust colour morphological gradient (Evans, 2004; Evans and Liu, 2006).

    The two colours of a window that lie furthest apart are removed, `s` times over; of equal pairs, the first in
    reading order goes. The strength is the largest distance that remains. Lines one pixel wide vanish.

    Parameters
    ----------
    image, size
        As for `vector_dispersion`.
    s : int
        Pairs to remove; at least three pixels must stay. The default is paper 2's, and 0 gives the plain gradient.

    Returns
    -------
    (H, W) float64 array
        An RGB distance. A sharp step gives its full contrast on both sides.

    Examples
    --------
    >>> black, red = [0.0, 0.0, 0.0], [1.0, 0.0, 0.0]
    >>> robust_gradient([3 * [black] + 3 * [red]]).tolist()
    [[0.0, 0.0, 1.0, 1.0, 0.0, 0.0]]
    """
    size = _checked_size(size)
    return _over_windows(partial(_gradient_rows, whole_number(s, "s", 0, (size**2 - 3) // 2)), image, size)


def unit_rgb(image: ArrayLike) -> np.ndarray:
    """Any image as (H, W, 3) float64 in [0, 1]; grey becomes three equal channels."""
    unit = to_unit(image)
    return unit if unit.ndim == 3 else np.dstack([unit] * 3)


def whole_number(value: int, name: str, least: int, most: int) -> int:
    """`value` as a plain int, or ValueError."""
    if not isinstance(value, Integral) or isinstance(value, bool) or not least <= value <= most:
        raise ValueError(f"{name} must be a whole number from {least} to {most}, not {value!r}")
    return int(value)


def _checked_size(size: int) -> int:
    if whole_number(size, "size", 3, _LARGEST) % 2 == 0:
        raise ValueError(f"size must be odd, not {size}")
    return int(size)


def _over_windows(kernel: Callable[..., None], image: ArrayLike, size: int) -> np.ndarray:
    unit = unit_rgb(image)
    strength = np.empty(unit.shape[:2])
    in_bands(partial(kernel, unit, size, strength), len(unit), nanoseconds=size**4 * strength.size / 2)
    return strength


@njit(cache=True, nogil=True)
def _gather(unit: np.ndarray, size: int, i: int, left: int, colours: np.ndarray) -> int:
    """Fill ``colours[place, channel, j]`` from the windows centred on ``(i, left + j)``; returns how many."""
    height, width, _ = unit.shape
    count = min(_STRIP, width - left)
    for place in range(size * size):
        row = min(max(i + place // size - size // 2, 0), height - 1)
        for j in range(count):
            column = min(max(left + j + place % size - size // 2, 0), width - 1)
            for channel in range(3):
                colours[place, channel, j] = unit[row, column, channel]
    return count


@njit(cache=True, nogil=True)
def _squared(colours: np.ndarray, a: int, b: int, j: int) -> float:
    red, green = colours[a, 0, j] - colours[b, 0, j], colours[a, 1, j] - colours[b, 1, j]
    blue = colours[a, 2, j] - colours[b, 2, j]
    return red * red + green * green + blue * blue


@njit(cache=True, nogil=True)
def _dispersion_rows(
    k: int, central: int, unit: np.ndarray, size: int, strength: np.ndarray, start: int, stop: int
) -> None:
    n = size * size
    colours = np.empty((n + 1, 3, _STRIP))  # the extra place holds the mean
    sums, ranks = np.empty((n, _STRIP)), np.empty((n, _STRIP))
    for i in range(start, stop):
        for left in range(0, unit.shape[1], _STRIP):
            count = _gather(unit, size, i, left, colours)
            for a in range(n):
                for j in range(count):
                    sums[a, j] = ranks[a, j] = 0.0
                for b in range(a):
                    for j in range(count):
                        distance = math.sqrt(_squared(colours, a, b, j))
                        sums[a, j] += distance
                        sums[b, j] += distance
            for a in range(n):
                for j in range(count):
                    sums[a, j] = np.rint(sums[a, j] * _SUM_STEPS)
                for b in range(a):
                    for j in range(count):
                        later = 1.0 if sums[a, j] >= sums[b, j] else 0.0
                        ranks[a, j] += later
                        ranks[b, j] += 1.0 - later
            for j in range(count):
                for channel in range(3):
                    total = 0.0
                    for a in range(n):
                        total += colours[a, channel, j] * (ranks[a, j] < central)
                    colours[n, channel, j] = total / central
                least = np.inf
                for a in range(n):
                    least = min(least, _squared(colours, a, n, j) if ranks[a, j] >= n - k else np.inf)
                strength[i, left + j] = math.sqrt(least)


@njit(cache=True, nogil=True)
def _gradient_rows(s: int, unit: np.ndarray, size: int, strength: np.ndarray, start: int, stop: int) -> None:
    """A pair's key is its squared distance followed by its two places, inverted: the largest key is the pair to go."""
    n = size * size
    colours = np.empty((n, 3, _STRIP))
    keys, kept = np.empty((n * (n - 1) // 2, _STRIP), np.int64), np.empty((n, _STRIP), np.int64)
    largest = np.empty(_STRIP, np.int64)
    for i in range(start, stop):
        for left in range(0, unit.shape[1], _STRIP):
            count = _gather(unit, size, i, left, colours)
            for b in range(n):
                for j in range(count):
                    kept[b, j] = ~0
                for a in range(b):
                    pair, places = b * (b - 1) // 2 + a, 0xFFFF - (a << 8 | b)
                    for j in range(count):
                        keys[pair, j] = int(_squared(colours, a, b, j) * _SQUARE_STEPS + 0.5) << 16 | places
            for _ in range(s + 1):
                for j in range(count):
                    largest[j] = 0
                for b in range(n):
                    for a in range(b):
                        pair = b * (b - 1) // 2 + a
                        for j in range(count):
                            largest[j] = max(largest[j], keys[pair, j] & kept[a, j] & kept[b, j])
                for j in range(count):
                    a, b = ~largest[j] >> 8 & 0xFF, ~largest[j] & 0xFF
                    kept[a, j] = kept[b, j] = 0
                    strength[i, left + j] = math.sqrt(_squared(colours, a, b, j))
