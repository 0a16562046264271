"""Check what `simulate` is given, and bring it to the one form that the kernels are compiled for."""

import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from cellpulse.checks import as_array, whole_number
from cellpulse.cnn.grid import Problem
from cellpulse.cnn.storage import in_library, library, pick
from cellpulse.cnn.template import BOUNDARIES, STARTS, Template, number_or
from cellpulse.images.ranges import checked, to_grey, to_signed, to_unit


def positive(value: Any, name: str) -> float:
    """A finite number above 0."""
    if (number := number_or(value, name)) <= 0:
        raise ValueError(f"{name} must be positive, not {value}")
    return number


def _picture(pixels: np.ndarray, name: str) -> np.ndarray:
    """The grey levels of an 8-bit or 16-bit picture, from -1 for black to +1 for white."""
    if pixels.size and pixels.max() == 1:
        raise ValueError(f"{name} is {pixels.dtype} with only 0 and 1, which is all but black: pass a mask as bool")
    try:
        unit = to_unit(pixels)
    except ValueError as error:
        raise ValueError(f"{name}: {error}; or pass floats, as images.to_signed(images.to_unit(...)) gives") from None
    if unit.ndim == 3:  # rounded to the picture's own levels, so that equal greys stay equal
        white = np.iinfo(pixels.dtype).max
        unit = np.rint(to_grey(unit) * white) / white
    return to_signed(unit)


def _signal(value: ArrayLike, name: str, real: DTypeLike | None = None) -> np.ndarray:
    """An image as floats. The kernels find NaN as they read it, which spares a pass here."""
    array = as_array(value, name)
    if array.dtype.kind == "u":
        array = _picture(array, name)
    if real is None:
        real = np.float32 if array.dtype.kind == "f" and array.dtype.itemsize <= 4 else np.float64
    signal = np.asarray(array, real, order="C")
    if array.dtype == bool:
        signal *= 2
        signal -= 1
    return signal


def _matching(array: np.ndarray, name: str, shape: tuple[int, ...]) -> np.ndarray:
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}, but the input has {shape}")
    return array


def _reads_colour(template: Template) -> bool:
    """Whether the template reads its input through differences between pixels, and in no other way."""
    readers = [term for term in template.differences if "input" in (term.neighbour, term.centre)]
    return bool(readers) and all(term.constant for term in readers) and not template.B.any()


def _channels(u: np.ndarray, template: Template) -> np.ndarray:
    """The input with a plane for each channel."""
    if u.ndim not in (2, 3) or not u.size:
        raise ValueError(f"u must have shape (H, W) or (H, W, channels), with at least one cell, not {u.shape}")
    if u.ndim == 2:
        return u[None]
    if u.shape[2] > 1 and not _reads_colour(template):
        raise ValueError(
            f"u has {u.shape[2]} channels, which only differences between inputs can read: run each alone, or use "
            "images.to_grey"
        )
    return np.ascontiguousarray(np.moveaxis(u, 2, 0))


def _start(x0: Any, planes: np.ndarray, template: Template) -> np.ndarray | float:
    x0 = template.x0 if x0 is None else x0
    if isinstance(x0, str):
        if number_or(x0, "x0", STARTS) == "required":
            raise ValueError(f"{template.name or 'this template'} needs a second image as x0")
        if len(planes) > 1:
            raise ValueError("a colour input cannot be the initial state")
        return planes[0]
    if isinstance(x0, float):
        return number_or(x0, "x0")
    start = _signal(x0, "x0", planes.dtype)
    return number_or(float(start), "x0") if start.ndim == 0 else _matching(start, "x0", planes.shape[1:])


def problem(
    template: Template | str, u: ArrayLike, x0: Any, boundary: Any, input_boundary: Any, bias: Any, fixed: Any
) -> Problem:
    """The network with all that it runs on."""
    if isinstance(template, str):
        template = pick(library(), template)
    if not isinstance(template, Template):
        raise ValueError(f"template must be a Template or a name from the library, not {template!r:.60}")
    u = checked(u) if hasattr(u, "mode") or hasattr(u, "mask") else as_array(u, "u")  # refuses palettes and gaps
    if u.dtype.kind == "u" and u.ndim == 3 and _reads_colour(template) and not in_library(template):
        raise ValueError(
            f"a {u.dtype} picture is read as grey, but this template can read colours: pass floats on the scale of its "
            "thresholds, such as images.to_unit(image)"
        )
    planes = _channels(_signal(u, "u"), template)
    boundary = template.boundary if boundary is None else number_or(boundary, "boundary", BOUNDARIES)
    if input_boundary is None:
        input_boundary = boundary if template.input_boundary is None else template.input_boundary
    if bias is not None:
        bias = _matching(_signal(bias, "bias", planes.dtype), "bias", planes.shape[1:])
    if fixed is not None:
        fixed = np.ascontiguousarray(_matching(as_array(fixed, "fixed"), "fixed", planes.shape[1:]))
        if fixed.dtype != bool:
            raise ValueError(f"fixed must be boolean, True where a cell keeps its state, not {fixed.dtype}")
    input_boundary = number_or(input_boundary, "input_boundary", BOUNDARIES)
    return Problem(template, planes, _start(x0, planes, template), boundary, input_boundary, bias, fixed)


def snapshots(wanted: int | Iterable[int] | None, steps: int | None) -> range | list[int]:
    """The steps after which to keep the state, in rising order."""
    if wanted is None:
        return []
    if not isinstance(wanted, Iterable):
        return range(0, sys.maxsize, whole_number(wanted, "snapshots", 1))
    listed = sorted({whole_number(step, "each snapshot", 0) for step in wanted})
    if listed and steps is not None and listed[-1] > steps:
        raise ValueError(f"a snapshot at step {listed[-1]} lies beyond the {steps} steps of the run")
    return listed


def probes(positions: ArrayLike | None, shape: tuple[int, ...]) -> NDArray[np.intp]:
    """Rows of ``(row, column)``."""
    if positions is None or not (cells := as_array(positions, "probes")).size:
        return np.empty((0, 2), np.intp)
    if cells.ndim != 2 or cells.shape[1] != 2 or cells.dtype.kind not in "iu":
        raise ValueError("probes must be a list of (row, column) pairs of whole numbers")
    for cell in cells[((cells < 0) | (cells >= shape)).any(axis=1)]:
        raise ValueError(f"the probe at {tuple(cell.tolist())} lies outside the image, of shape {shape}")
    return cells.astype(np.intp)
