"""The edges that a template leaves in a grey image, with paper 1's template as the default.

A cell that is not coupled to its neighbours obeys ``dx/dt = -x + a y + w`` with a constant drive ``w = B*u + z``.
It ends on the side of ``w + max(a - 1, 0) y(0)``, so its end state needs no integration.
"""

from functools import partial

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from cellpulse.cnn.piecewise import SATURATION
from cellpulse.cnn.simulator import derivative, simulate
from cellpulse.cnn.template import Template
from cellpulse.images.ranges import to_grey, to_signed, to_unit
from cellpulse.methods import in_tiles
from cellpulse.threads import in_bands

PUBLISHED = Template(
    A=6,
    B=[[-1, -1.3, -1], [-1.3, 8.75, -1.2], [-1, -1.2, -1]],
    z=-0.5,
    name="sa-pso-edges",
    description="Equation 17 of Zhang, Tian and Deng (2016); +1 marks an edge.",
)

_ROUNDING = 8  # machine epsilons, times the sum of the weights, within which a drive counts as zero
_CHUNK = 8192  # pixels
# Read as unsigned integers, the floats in [0, 1] are those up to 1.0, which makes checking them almost free.
_ONE: dict[int, np.ndarray] = {4: np.ones(1, np.float32).view(np.uint32), 8: np.ones(1).view(np.uint64)}


def template_edges(image: ArrayLike, template: Template = PUBLISHED) -> np.ndarray:
    """Where the network's settled output is positive.

    The published template is a thresholded Laplacian: it marks the bright side of a sharp step, misses blurred
    edges, and takes noise for edges.

    Parameters
    ----------
    image : array_like, shape (H, W)
        Grey levels in [0, 1], or any other image that `cellpulse.images.to_unit` takes. The network's input is -1
        for black and +1 for white.
    template : Template
        Any template, run from its own initial state and with its own boundary. An uncoupled one is solved in closed
        form, in which a drive within rounding error of zero leaves the cell where it began. Others are simulated.

    Returns
    -------
    (H, W) bool array

    Raises
    ------
    NotSettledError
        If a simulated network oscillates or diverges.

    Examples
    --------
    >>> template_edges([[0.2, 0.2, 0.8, 0.8]]).tolist()
    [[False, False, True, False]]
    """
    if not isinstance(template, Template):
        raise ValueError(f"template must be a Template, not {type(template).__name__}: read a file with Template.load")
    uncoupled = _is_uncoupled(template)
    plain = uncoupled and _fits_the_kernel(template)
    if plain and _is_float_plane(image):
        edges = _mark(np.asarray(image), template)
        if edges is not None:
            return edges
    if template.x0 == "required":
        raise ValueError("this template needs a second image as its initial state, so it cannot run on one image")

    grey = to_grey(to_unit(image, dtype=np.float32 if getattr(image, "dtype", None) == np.float32 else np.float64))
    if plain and (edges := _mark(grey, template)) is not None:
        return edges
    if not uncoupled:
        u = to_signed(grey)
        del grey
        return simulate(template, u).output > 0
    if _input_boundary(template) == "periodic":
        return _end_state(template, grey)
    halo = max(max(weights.shape) // 2 for weights in (template.B, *(term.weights for term in template.differences)))
    return in_tiles(partial(_end_state, template), grey, halo, dtype=bool)


def _self_feedback(template: Template) -> float:
    return template.A.item(template.A.size // 2)


def _input_boundary(template: Template) -> float | str:
    return template.boundary if template.input_boundary is None else template.input_boundary


def _is_uncoupled(template: Template) -> bool:
    """Whether each cell follows the equation at the top of this module."""
    return (
        np.count_nonzero(template.A) == (_self_feedback(template) != 0)
        and (template.output is SATURATION or template.output == SATURATION)
        and (not template.differences or all(term.constant for term in template.differences))
    )


def _fits_the_kernel(template: Template) -> bool:
    return (
        template.B.shape == (3, 3)
        and template.x0 == 0
        and not template.differences
        and _input_boundary(template) == "zero-flux"
    )


def _is_float_plane(image: ArrayLike) -> bool:
    """Whether the kernel can read `image` as it is. The kernel checks the values."""
    return (
        type(image) is np.ndarray
        and image.ndim == 2
        and image.size > 0
        and image.dtype.char in "fd"
        and image.flags.carray
        and image.dtype.isnative
    )


def _end_state(template: Template, grey: np.ndarray) -> np.ndarray:
    """The closed form, for any uncoupled template."""
    u = to_signed(grey)
    start = u if template.x0 == "input" else min(max(float(template.x0), -1), 1)
    excess = _self_feedback(template) - 1
    push = derivative(template, u, 0.0) + max(excess, 0) * start
    tie = _ROUNDING * np.finfo(u.dtype).eps * (np.abs(template.B).sum() + abs(template.z))
    return (push > tie) | ((push >= -tie) & (start > 0) & (excess >= 0))


def _mark(grey: np.ndarray, template: Template) -> np.ndarray | None:
    """The closed form in one pass, or None if a pixel lies outside [0, 1]."""
    edges = np.empty(grey.shape, np.bool_)
    band = partial(_mark_rows, grey, _ONE[grey.itemsize], template.B, template.z, edges)
    return edges if all(in_bands(band, len(grey), nanoseconds=0.04 * grey.nbytes)) else None


@njit(cache=True, nogil=True)
def _window(b: tuple, up: np.ndarray, row: np.ndarray, down: np.ndarray, left: int, mid: int, right: int) -> float:
    return (
        (b[0] * up[left] + b[1] * up[mid] + b[2] * up[right])
        + (b[3] * row[left] + b[4] * row[mid] + b[5] * row[right])
        + (b[6] * down[left] + b[7] * down[mid] + b[8] * down[right])
    )


@njit(cache=True, nogil=True)
def _mark_rows(
    grey: np.ndarray, one: np.ndarray, B: np.ndarray, z: float, edges: np.ndarray, start: int, stop: int
) -> bool:
    """With u = 2 grey - 1, the drive is positive where B*grey exceeds (sum B - z) / 2."""
    real = grey.dtype.type
    b = (
        real(B[0, 0]), real(B[0, 1]), real(B[0, 2]),
        real(B[1, 0]), real(B[1, 1]), real(B[1, 2]),
        real(B[2, 0]), real(B[2, 1]), real(B[2, 2]),
    )  # fmt: skip
    offset, scale = -z, abs(z)
    for weight in B.flat:
        offset, scale = offset + weight, scale + abs(weight)
    level = real((offset + _ROUNDING * np.finfo(grey.dtype).eps * scale) / 2)

    height, width = grey.shape
    flat, marks = grey.reshape(-1), edges.reshape(-1)
    bits, largest = flat.view(one.dtype), one[0]
    top = start
    while top < stop:
        # Inner rows run on as one long row, which suits the vector unit; their ends are put right afterwards.
        rows = 1 if top == 0 else max(1, min(_CHUNK // width, min(stop, height - 1) - top))
        up, down = flat[max(top - 1, 0) * width :], flat[min(top + 1, height - 1) * width :]
        row, out, raw = flat[top * width :], marks[top * width :], bits[top * width :]
        for j in range(rows * width - 2):
            out[j + 1] = _window(b, up, row, down, j, j + 1, j + 2) > level
            largest = max(largest, raw[j + 1])
        for first in range(0, rows * width, width):
            last = first + width - 1
            for j in (first, last):
                out[j] = _window(b, up, row, down, max(j - 1, first), j, min(j + 1, last)) > level
                largest = max(largest, raw[j])
        top += rows
    return largest == one[0]
