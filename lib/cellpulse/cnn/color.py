"""Paper 2's colour edge network: a cell fires if enough of its neighbours differ from it in colour.

Each of the eight neighbours adds c to a cell's drive if its RGB distance exceeds g, and -1 otherwise. With p such
neighbours the drive is ``w = z - 8 + (1 + c) p``, and the cell, which obeys ``dx/dt = -x + a y + w`` from x = 0,
ends on the side of w.
"""

import math
from functools import partial

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from cellpulse.cnn.piecewise import Piecewise
from cellpulse.cnn.template import BOUNDARIES, Difference, Template, number_or
from cellpulse.images.ranges import as_picture, to_unit
from cellpulse.threads import in_bands

_RING = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]])


def color_template(
    *, a: float = 2.0, c: float = 2.0, z: float = 1.0, g: float = 0.1, boundary: str = "periodic"
) -> Template:
    """The network, for `simulate`. Its input is an (H, W, 3) RGB image in [0, 1], and +1 marks an edge.

    Parameters
    ----------
    a : float
        Self-feedback, above 1. It sets the pace and not the result.
    c, z, g, boundary
        As for `color_edges`. Every default is the paper's, its periodic boundary included.

    Examples
    --------
    >>> from cellpulse.cnn import simulate
    >>> red, blue = [1.0, 0.0, 0.0], [0.0, 0.0, 1.0]
    >>> simulate(color_template(), [[red, red, red, blue, blue]]).output.tolist()
    [[1.0, -1.0, 1.0, 1.0, 1.0]]
    """
    if number_or(a, "a") <= 1:
        raise ValueError(f"a must be above 1, not {a!r}")
    weight = Piecewise.step(_checked(g, boundary), below=-1, above=number_or(c, "c"))
    return Template(
        A=a,
        z=z,
        differences=[Difference(_RING, weight)],
        boundary=boundary,
        name="color-edges",
        description="The colour edge network of Jiang (2013); +1 marks an edge.",
    )


def drive(p: ArrayLike, c: ArrayLike = 2.0, z: ArrayLike = 1.0) -> np.ndarray:
    """The drive of a cell with `p` unlike neighbours out of eight. The arguments broadcast.

    Examples
    --------
    >>> drive([2, 3]).tolist()
    [-1.0, 2.0]
    """
    return np.subtract(z, 8.0) + np.add(c, 1.0) * np.asarray(p)


def color_edges(
    image: ArrayLike, *, c: float = 2.0, z: float = 1.0, g: float = 0.1, boundary: str = "zero-flux"
) -> np.ndarray:
    """Where the network's settled output is +1, found without integrating it.

    It marks both sides of a sharp step, misses a step that is blurred over several pixels, and takes every noisy
    pixel for an edge.

    Parameters
    ----------
    image : array_like, shape (H, W, 3) or (H, W)
        RGB in [0, 1], or any other image that `cellpulse.images.to_unit` takes. Grey counts as three equal channels.
    c, z : float
        The weight of an unlike neighbour, and the bias. All pairs with ``z + 3c > 5`` and ``z + 2c < 6`` give the
        same map: the pixels with at least three unlike neighbours. A drive within rounding error of zero is no edge.
    g : float
        The RGB distance beyond which a neighbour is unlike. Black and white lie 1.73 apart.
    boundary : {"zero-flux", "periodic"}
        The paper's is periodic. That compares opposite sides of the picture and draws a false frame wherever they
        differ, so by default the picture is continued by its own border.

    Returns
    -------
    (H, W) bool array

    Examples
    --------
    >>> color_edges([[0.2, 0.2, 0.8, 0.8]]).tolist()
    [[False, True, True, False]]
    """
    c, z = number_or(c, "c"), number_or(z, "z")
    fires = drive(np.arange(9), c, z) > 8 * np.finfo(float).eps * (abs(z) + 8 * abs(c) + 8)
    return _by_count(image, g, boundary, fires.view(np.uint8)).view(np.bool_)


def unlike_neighbours(image: ArrayLike, *, g: float = 0.1, boundary: str = "zero-flux") -> np.ndarray:
    """The paper's p, as (H, W) uint8: how many of a pixel's eight neighbours lie further than `g` from its colour.

    The arguments are those of `color_edges`.

    Examples
    --------
    >>> unlike_neighbours([[0.2, 0.2, 0.8]]).tolist()
    [[0, 3, 3]]
    """
    return _by_count(image, g, boundary, np.arange(9, dtype=np.uint8))


def _checked(g: float, boundary: str) -> float:
    if not isinstance(boundary, str) or boundary not in BOUNDARIES:
        raise ValueError(f"boundary must be one of {', '.join(BOUNDARIES)}, not {boundary!r}")
    if number_or(g, "g") < 0:
        raise ValueError(f"g is a distance and cannot be negative, not {g!r}")
    return float(g)


def _by_count(image: ArrayLike, g: float, boundary: str, table: np.ndarray) -> np.ndarray:
    """``table[p]`` at every pixel."""
    g = _checked(g, boundary)
    unit = as_picture(image)
    if unit.dtype.char not in "fd" or not unit.flags.carray or unit.min() < 0 or unit.max() > 1:
        unit = to_unit(unit, dtype=np.float64 if unit.dtype == np.float64 else np.float32)
    height, width = unit.shape[:2]
    result = np.empty((height, width), np.uint8)
    band = partial(_count_rows, unit.reshape(height, width, -1), g, boundary == "periodic", table, result)
    in_bands(band, height, nanoseconds=3 * result.size)
    return result


@njit(cache=True, nogil=True)
def _count_rows(
    unit: np.ndarray, g: float, periodic: bool, table: np.ndarray, result: np.ndarray, start: int, stop: int
) -> None:
    """Slide three padded rows, split into channels, down the image; the comparisons then run along plain rows."""
    height, width, channels = unit.shape
    limit = unit.dtype.type(g)
    rows = np.empty((3, 3, width + 2), unit.dtype)
    count = np.empty(width, np.uint8)
    for i in range(start - 1, stop + 1):
        source = unit[i % height if periodic else min(max(i, 0), height - 1)]
        for channel in range(3):
            row, k = rows[i % 3, channel], channel % channels
            for j in range(width):
                row[j + 1] = source[j, k]
            row[0], row[width + 1] = (row[width], row[1]) if periodic else (row[1], row[width])
        if i <= start:
            continue
        centre = rows[(i - 1) % 3]
        count[:] = 0
        for place in (0, 1, 2, 3, 5, 6, 7, 8):
            other, shift = rows[(i - 2 + place // 3) % 3], place % 3
            reds, greens, blues = other[0, shift:], other[1, shift:], other[2, shift:]
            for j in range(width):
                red, green, blue = reds[j] - centre[0, j + 1], greens[j] - centre[1, j + 1], blues[j] - centre[2, j + 1]
                count[j] += math.sqrt(red * red + green * green + blue * blue) > limit
        for j in range(width):
            result[i - 1, j] = table[count[j]]
