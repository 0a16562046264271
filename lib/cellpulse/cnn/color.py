"""Paper 2's colour edge network: a cell fires if enough of its neighbours differ from it in colour.

Each of the eight neighbours adds c to a cell's drive if its RGB distance exceeds g, and -1 otherwise. With p such
neighbours the drive is ``w = z - 8 + (1 + c) p``, and the cell, which obeys ``dx/dt = -x + a y + w`` from x = 0,
ends on the side of w.
"""

import numpy as np
from numpy.typing import ArrayLike

from cellpulse.cnn.piecewise import Piecewise
from cellpulse.cnn.template import BOUNDARIES, Difference, Template, number_or
from cellpulse.cnn.vectors import entry, inline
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
    counts, kinds = unlike_neighbours(image, g=g, boundary=boundary), int(fires.sum())
    return counts > 8 - kinds if fires[8] else counts < kinds  # the drive rises or falls with p


def unlike_neighbours(image: ArrayLike, *, g: float = 0.1, boundary: str = "zero-flux") -> np.ndarray:
    """The paper's p, as (H, W) uint8: how many of a pixel's eight neighbours lie further than `g` from its colour.

    The arguments are those of `color_edges`.

    Examples
    --------
    >>> unlike_neighbours([[0.2, 0.2, 0.8]]).tolist()
    [[0, 3, 3]]
    """
    g = _checked(g, boundary)
    if not isinstance(image, np.ndarray) or not _is_plain(image):
        image = as_picture(image)
        image = to_unit(image, dtype=np.float64 if image.dtype == np.float64 else np.float32)
    real = np.result_type(image, np.float32).type
    limit, white = _square_limit(real(min(g, 2))), real(255 if image.dtype == np.uint8 else 1)
    height, width = image.shape[:2]
    lines, counts = image.reshape(height, -1), np.empty((height, width), np.uint8)

    def band(start: int, stop: int) -> None:
        rows, links = np.zeros((2, 3, width + 2), real), np.zeros((2, width + 1), np.uint8)
        _count_rows(lines, white, limit, boundary == "periodic", rows, links, counts, start, stop)

    in_bands(band, height, nanoseconds=counts.size)
    return counts


def _checked(g: float, boundary: str) -> float:
    if not isinstance(boundary, str) or boundary not in BOUNDARIES:
        raise ValueError(f"boundary must be one of {', '.join(BOUNDARIES)}, not {boundary!r}")
    if number_or(g, "g") < 0:
        raise ValueError(f"g is a distance and cannot be negative, not {g!r}")
    return float(g)


def _is_plain(image: np.ndarray) -> bool:
    """Whether this is a valid picture that the kernel can read as it lies."""
    shaped = type(image) is np.ndarray and image.size > 0 and image.ndim >= 2 and image.shape[2:] in ((), (3,))
    if not (shaped and image.flags.carray and image.dtype in ("u1", "f4", "f8")):
        return False
    bits = f"u{image.itemsize}"  # read as whole numbers, negative floats and NaN lie above 1 too
    return image.dtype == np.uint8 or image.view(bits).max() <= image.dtype.type(1).view(bits)


def _square_limit(distance: np.floating) -> np.floating:
    """The largest number whose rounded root is within `distance`, so that the kernel need take no root."""
    limit = distance * distance
    while np.sqrt(above := np.nextafter(limit, type(limit)(np.inf))) <= distance:
        limit = above
    return limit


@inline
def _unlike(rows: np.ndarray, a: int, i: int, b: int, j: int, limit: float) -> bool:
    red, green, blue = rows[a, 0, i] - rows[b, 0, j], rows[a, 1, i] - rows[b, 1, j], rows[a, 2, i] - rows[b, 2, j]
    return red * red + green * green + blue * blue > limit


@entry
def _count_rows(
    lines: np.ndarray, white: float, limit: float, periodic: bool, rows: np.ndarray, links: np.ndarray,
    counts: np.ndarray, start: int, stop: int,
) -> None:  # fmt: skip
    """Slide two padded rows, split into channels, down the image.

    Each pair of neighbours is compared once. For each 2x2 block, the bits of `links` say whether its top side, right
    side, falling diagonal and rising diagonal join unlike pixels.
    """
    height, width = counts.shape
    for i in range(start - 1, stop + 1):
        line = i if 0 <= i < height else height - 1 if (i < 0) == periodic else 0
        low, top = i & 1, ~i & 1
        if lines.shape[1] == width:
            for j in range(width):
                rows[low, 0, j + 1] = rows[low, 1, j + 1] = rows[low, 2, j + 1] = lines[line, j] / white
        else:
            for j in range(width):
                for channel in range(3):  # an unsigned index needs no check for wrapping, so the loop vectorises
                    rows[low, channel, j + 1] = lines[line, np.uint64(3 * j + channel)] / white
        for channel in range(3):
            rows[low, channel, 0] = rows[low, channel, width if periodic else 1]
            rows[low, channel, width + 1] = rows[low, channel, 1 if periodic else width]
        for j in range(width + 1):
            links[low, j] = (
                _unlike(rows, top, j, top, j + 1, limit)
                | _unlike(rows, top, j + 1, low, j + 1, limit) << 1
                | _unlike(rows, top, j, low, j + 1, limit) << 2
                | _unlike(rows, top, j + 1, low, j, limit) << 3
            )
        if i > start:
            for j in range(width):
                left, right, up_left, up_right = links[low, j], links[low, j + 1], links[top, j], links[top, j + 1]
                below = (left & 1) + (left >> 1 & 1) + (left >> 3) + (right & 1) + (right >> 2 & 1)
                counts[i - 1, j] = below + (up_left >> 1 & 1) + (up_left >> 2 & 1) + (up_right >> 3)
