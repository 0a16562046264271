"""Checks of arguments that the networks and the swarm share. Each returns a plain value, or names what is wrong."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

LARGEST = 1e30  # of a weight; it leaves room for sums in float32


def whole_number(value: Any, name: str, least: int, most: int | None = None) -> int:
    """`value` as a Python int, which unlike NumPy's cannot overflow in later arithmetic."""
    whole = isinstance(value, int | Integral) and not isinstance(value, bool)
    if not whole or value < least or (most is not None and value > most):
        span = f"of at least {least}" if most is None else f"from {least} to {most}"
        raise ValueError(f"{name} must be a whole number {span}, not {value!r}")
    return int(value)


def as_array(value: ArrayLike, name: str) -> np.ndarray:
    """`value` as an array of real numbers or booleans, with none missing."""
    if type(value) is not np.ndarray and np.ma.is_masked(value):
        raise ValueError(f"{name} has masked values: fill them first")
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(f"{name} is ragged: its rows differ in length") from None
    if array.dtype.kind not in "buif":
        shown = array.dtype if isinstance(value, np.ndarray) else f"{value!r:.60}"
        raise ValueError(f"{name} must hold real numbers, not {shown}")
    return array


def as_matrix(value: ArrayLike, name: str) -> np.ndarray:
    """`value` as a 2-D array of finite numbers."""
    matrix = as_array(value, name)
    if matrix.ndim != 2 or matrix.size == 0:
        raise ValueError(f"{name} must be 2-D and not empty, but its shape is {matrix.shape}")
    if matrix.dtype.kind == "f" and not np.isfinite(matrix).all():
        raise ValueError(f"{name} holds {'NaN' if np.isnan(matrix).any() else 'infinity'}")
    return matrix


def as_weights(value: ArrayLike, name: str) -> NDArray[np.float64]:
    """`value` as a new matrix of a neighbourhood's weights, which has a centre."""
    matrix = np.array(as_matrix(value, name), float, order="C")
    if not matrix.shape[0] % 2 or not matrix.shape[1] % 2:
        raise ValueError(f"{name} must have an odd number of rows and of columns, not shape {matrix.shape}")
    if abs(matrix).max() > LARGEST:
        raise ValueError(f"{name} must hold weights of at most {LARGEST:g} in size")
    return matrix
