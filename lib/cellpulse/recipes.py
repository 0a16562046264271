"""A method with its checked parameters, and how any valid array is handed to it."""

import math
import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cellpulse import cnn
from cellpulse.catalogue import METHODS, Method
from cellpulse.cnn.edges import PUBLISHED
from cellpulse.cnn.storage import pick
from cellpulse.images.ranges import (
    KERNEL_TYPES,
    ValueRange,
    as_picture,
    checked,
    checked_range,
    to_unit,
    unit_grey,
    without_false_colour,
)

# Parameters besides a function's keyword-only ones.
_FURTHER: dict[str, dict[str, Any]] = {"template": {"template": PUBLISHED}, "pso-pcnn": {"foreground": None}}


class Result(NamedTuple):
    """A mask or a cleaned image, with the values that the method found and what a user should know."""

    pixels: np.ndarray
    found: dict[str, Any]
    notes: list[str]


@dataclass
class Recipe:
    """One method of a task. Unknown names and values of the wrong type are refused here, and ranges by the method."""

    task: str
    method: str
    parameters: dict[str, Any] = field(default_factory=dict)
    value_range: ValueRange | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.method, str) or self.method not in METHODS[self.task]:
            raise ValueError(f"method must be one of {', '.join(METHODS[self.task])}, not {self.method!r}")
        if self.value_range is not None:
            self.value_range = checked_range(self.value_range)
        defaults = self.defaults
        for name in self.parameters:
            if name not in defaults:
                offer = f"its parameters are {', '.join(defaults)}" if defaults else "it has none"
                raise ValueError(f"the method {self.method} has no parameter {name!r}; {offer}")
        self.parameters = {name: _typed(name, value, defaults[name]) for name, value in self.parameters.items()}

    @property
    def _method(self) -> Method:
        return METHODS[self.task][self.method]

    @property
    def defaults(self) -> dict[str, Any]:
        """Every parameter that this method takes."""
        return _FURTHER.get(self.method, {}) | self._method.defaults

    def described(self) -> dict[str, Any]:
        """All the values in use, as numbers and text."""
        values = self.defaults | self.parameters | {"value_range": self.value_range}
        return {
            name: value if isinstance(value, int | float | str) else _in_full(value)
            for name, value in values.items()
            if value is not None
        }

    def rehearse(self) -> None:
        """Run on a tiny picture, so that a value out of range is refused once and not for every file of a batch."""
        with suppress(cnn.NotSettledError):
            replace(self, value_range=None).apply(np.tile(np.arange(256, dtype=np.uint8).reshape(16, 16), (2, 2)))

    def apply(self, image: ArrayLike) -> Result:
        """Run the method on any valid array."""
        if self.task == "denoise":
            return self._clean(checked(image))
        picture = without_false_colour(as_picture(image, self.value_range))
        if note := _why_trivial(picture):
            return Result(np.zeros(picture.shape[:2], bool), {}, [note])
        if self.method == "pso-pcnn":
            return self._search(picture)
        mask = self._call(picture, self.parameters)
        return Result(mask, {}, [] if mask.any() else ["nothing found"])

    def _call(self, picture: np.ndarray, parameters: dict[str, Any]) -> Any:
        function, takes = self._method.function, self._method.takes
        if takes == "any gain":
            return function(_in_kernel_type(picture), **parameters)
        if takes == "range":
            return function(picture, self.value_range, **parameters)
        # In single precision a picture has the same levels, whether it came as uint8, uint16 or float.
        if takes == "unit grey":
            picture = unit_grey(picture, self.value_range)
        elif picture.dtype != np.uint8 or self.value_range:
            picture = to_unit(picture, self.value_range, np.float32)
        return function(picture, **parameters)

    def _clean(self, image: np.ndarray) -> Result:
        """Filter the colour channels; opacity stays as it is."""
        picture = without_false_colour(as_picture(image[..., :3] if image.ndim == 3 else image))
        if note := _why_trivial(picture):
            return Result(image.astype(picture.dtype, order="C"), {}, [note])
        cleaned = self._call(picture, self.parameters)
        if cleaned.dtype != picture.dtype:
            cleaned = _in_own_type(cleaned, picture.dtype)
        if cleaned.shape != image.shape:
            whole = image.astype(picture.dtype, order="C")
            whole[..., :3] = np.atleast_3d(cleaned)
            cleaned = whole
        return Result(cleaned, {}, [])

    def _search(self, picture: np.ndarray) -> Result:
        """The network fires on the bright class, so the dark one is the rest."""
        parameters = dict(self.parameters)
        dark = parameters.pop("foreground", None) == "dark"
        search = self._call(picture, parameters)
        return Result(~search.mask if dark else search.mask, search.parameters, list(search.notes))


def _typed(name: str, value: Any, default: Any) -> Any:
    """`value` in the type of the parameter's default: 5 serves for 5.0, and 5.0 for 5."""
    if name == "template":
        return _template(value)
    if name == "foreground" and value not in (None, "dark", "bright"):
        raise ValueError(f"foreground must be dark or bright, not {value!r}")
    if name == "rng" and isinstance(value, np.random.Generator):
        return value
    if type(default) in (int, float):
        whole, number = type(default) is int, isinstance(value, Real) and not isinstance(value, bool)
        if not (number and abs(value) < math.inf) or (whole and value % 1):
            raise ValueError(f"{name} must be a {'whole' if whole else 'finite'} number, not {value!r}")
        if name == "rng" and value < 0:
            raise ValueError(f"rng is a seed, and cannot be negative: {value!r}")
        return type(default)(value)
    if type(default) in (bool, str) and not isinstance(value, type(default)):
        raise ValueError(f"{name} must be {'true or false' if type(default) is bool else 'a word'}, not {value!r}")
    return tuple(value) if isinstance(value, list) else value


def _template(given: Any) -> Any:
    """The template in a file, or of that name in the library."""
    if not isinstance(given, str | os.PathLike):
        return PUBLISHED if given is None else given
    if os.path.lexists(given):
        return cnn.Template.load(given)
    if Path(given).stem != str(given):
        raise ValueError(f"template: no file {given}")
    return pick(cnn.library(), str(given))


def _in_full(value: Any) -> str:
    """Text that differs whenever a tuple or a template does."""
    with np.printoptions(floatmode="unique", threshold=2**31):
        return " ".join(repr(list(value) if isinstance(value, tuple) else value).split())


def _why_trivial(picture: np.ndarray) -> str:
    """Why there is nothing to find in `picture`, if so."""
    if 1 in picture.shape[:2]:
        return "a single row or column"
    parts = picture[len(picture) // 2, ::16], picture  # a glance settles it for most pictures
    return "" if any((part != picture[0, 0]).any() for part in parts) else "constant image"


def _in_kernel_type(picture: np.ndarray) -> np.ndarray:
    """The same values in a type that the kernels are compiled for; bool becomes black and white."""
    if picture.dtype in KERNEL_TYPES:
        return picture
    if picture.dtype == bool:
        return picture * np.uint8(255)
    if picture.dtype.kind != "f" and picture.min() >= 0 and picture.max() < 2**16:
        return picture.astype(np.min_scalar_type(picture.max()))
    return picture.astype(np.float32 if picture.itemsize <= 2 else np.float64)


def _in_own_type(cleaned: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Undo `_in_kernel_type`."""
    if dtype.kind == "b":
        return cleaned > 127
    if dtype.kind != "f":
        whole = cleaned if cleaned.dtype.kind == "u" else np.rint(cleaned)
        cleaned = np.clip(whole, np.iinfo(dtype).min, np.iinfo(dtype).max)
    return cleaned.astype(dtype)
