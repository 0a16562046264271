"""The edges that a template leaves in a grey image, with paper 1's template as the default.

A cell that is not coupled to its neighbours obeys ``dx/dt = -x + a y + w`` with a constant drive ``w = B*u + z``.
It ends on the side of ``w + max(a - 1, 0) y(0)``, so its end state needs no integration.
"""

from functools import lru_cache, partial
from typing import Any, TypeGuard

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from cellpulse.cnn.piecewise import SATURATION
from cellpulse.cnn.simulator import derivative, simulate
from cellpulse.cnn.template import Template
from cellpulse.images.ranges import as_picture, levels, to_grey, to_signed, to_unit
from cellpulse.methods import in_tiles
from cellpulse.threads import in_bands

PUBLISHED = Template(
    A=6,
    B=[[-1, -1.3, -1], [-1.3, 8.75, -1.2], [-1, -1.2, -1]],
    z=-0.5,
    name="sa-pso-edges",
    description="Equation 17 of Zhang, Tian and Deng (2016); +1 marks an edge.",
)

_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))
_CHUNK = 8192  # pixels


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
    if _is_float_plane(image) and (edges := _mark(image, template)) is not None:
        return edges
    if template.x0 == "required":
        raise ValueError("this template needs a second image as its initial state, so it cannot run on one image")

    picture = as_picture(image)
    limits, real = levels(picture), np.float64 if picture.itemsize > 4 else np.float32

    def grey_of(part: np.ndarray) -> np.ndarray:
        return to_grey(to_unit(part, limits, real))

    def solve(part: np.ndarray) -> np.ndarray:
        grey = grey_of(part)
        edges = _mark(grey, template)
        return _end_state(template, grey) if edges is None else edges

    if not _is_uncoupled(template):
        return simulate(template, to_signed(grey_of(picture))).output > 0
    if _input_boundary(template) == "periodic":
        return solve(picture)
    halo = max(max(weights.shape) // 2 for weights in (template.B, *(term.weights for term in template.differences)))
    return in_tiles(solve, picture, halo, dtype=bool)


def _self_feedback(template: Template) -> float:
    return template.A.item(template.A.size // 2)


def _input_boundary(template: Template) -> float | str:
    return template.boundary if template.input_boundary is None else template.input_boundary


def _is_uncoupled(template: Template) -> bool:
    """Whether each cell follows the equation at the top of this module."""
    return (
        np.count_nonzero(template.A) == (_self_feedback(template) != 0)
        and template.output == SATURATION
        and all(term.constant for term in template.differences)
    )


def _tie(template: Template, dtype: np.dtype) -> float:
    """The size of a drive that is no more than rounding error."""
    return 8 * float(np.finfo(dtype).eps) * (np.abs(template.B).sum() + abs(template.z))


def _is_float_plane(image: ArrayLike) -> TypeGuard[np.ndarray]:
    """Whether the kernel can read `image` as it is. The kernel checks the values."""
    return (
        type(image) is np.ndarray
        and image.ndim == 2
        and image.size > 0
        and image.dtype in _FLOATS
        and image.flags.carray
    )


def _end_state(template: Template, grey: np.ndarray) -> np.ndarray:
    """The closed form, for any uncoupled template."""
    u = to_signed(grey)
    start = u if template.x0 == "input" else min(max(float(template.x0), -1), 1)
    excess, tie = _self_feedback(template) - 1, _tie(template, u.dtype)
    push = derivative(template, u, 0.0) + max(excess, 0) * start
    return (push > tie) | ((push >= -tie) & (start > 0) & (excess >= 0))


@lru_cache(maxsize=16)
def _taps(template: Template, dtype: np.dtype) -> np.ndarray | None:
    """B's nine weights, then the level of B*grey above which the drive is positive; None if that is not all to it."""
    plain = template.B.shape == (3, 3) and template.x0 == 0 and not template.differences
    if not (plain and _is_uncoupled(template) and _input_boundary(template) == "zero-flux"):
        return None
    return np.append(template.B, (template.B.sum() - template.z + _tie(template, dtype)) / 2).astype(dtype)


def _mark(grey: np.ndarray, template: Template) -> np.ndarray | None:
    """The closed form in one pass; None if the template does not suit it, or a pixel lies outside [0, 1]."""
    taps = _taps(template, grey.dtype)
    if taps is None:
        return None
    edges = np.empty(grey.shape, np.bool_)
    valid = in_bands(partial(_mark_rows, grey, taps, edges), len(grey), nanoseconds=0.04 * grey.nbytes)
    return edges if all(valid) else None


@njit(forceinline=True)
def _mark_cell(
    b: tuple, up: np.ndarray, row: np.ndarray, down: np.ndarray, out: np.ndarray, left: Any, mid: Any, right: Any
) -> bool:
    pixel = row[mid]
    out[mid] = (
        (b[0] * up[left] + b[1] * up[mid] + b[2] * up[right])
        + (b[3] * row[left] + b[4] * pixel + b[5] * row[right])
        + (b[6] * down[left] + b[7] * down[mid] + b[8] * down[right])
    ) > b[9]
    return (pixel >= 0) & (pixel <= 1)


@njit(cache=True, nogil=True)
def _mark_rows(grey: np.ndarray, taps: np.ndarray, edges: np.ndarray, start: int, stop: int) -> bool:
    """Fill these rows of `edges`, and say whether their pixels lie in [0, 1]."""
    b = (taps[0], taps[1], taps[2], taps[3], taps[4], taps[5], taps[6], taps[7], taps[8], taps[9])
    height, width = grey.shape
    flat, marks = grey.reshape(-1), edges.reshape(-1)
    top, valid = start, True
    while top < stop:
        rows = 1 if top == 0 else max(1, min(_CHUNK // width, min(stop, height - 1) - top))
        up, down = flat[max(top - 1, 0) * width :], flat[min(top + 1, height - 1) * width :]
        row, out = flat[top * width :], marks[top * width :]

        # Inner rows run on as one long row, which suits the vector unit; their ends are put right afterwards.
        for j in range(rows * width - 2):
            valid &= _mark_cell(b, up, row, down, out, j, j + 1, j + 2)
        for first in range(0, rows * width, width):
            last = first + width - 1
            for j in (first, last):
                left, mid, right = np.uintp(max(j - 1, first)), np.uintp(j), np.uintp(min(j + 1, last))
                valid &= _mark_cell(b, up, row, down, out, left, mid, right)
        top += rows
    return valid
