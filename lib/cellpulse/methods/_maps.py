"""The network runs and the statistics of which the default methods are built. Maps are float32 (H, W)."""

import math
from functools import lru_cache

import cv2
import numpy as np

from cellpulse import cnn
from cellpulse.cnn.template import number_or
from cellpulse.images import to_grey
from cellpulse.methods._support import in_tiles

_HEAT = cnn.Template(A=np.outer([1, 2, 1], [1, 2, 1]) / 16, output=cnn.LINEAR, x0="input")
_SOBEL = np.outer([1, 2, 1], [-1, 0, 1]) / 8
_ACROSS, _DOWN = cnn.Template(B=_SOBEL), cnn.Template(B=_SOBEL.T)


def check_sensitivity(sensitivity: float) -> None:
    if not 0.1 <= number_or(sensitivity, "sensitivity") <= 10:
        raise ValueError(f"sensitivity must be in [0.1, 10], not {sensitivity:g}")


def check_foreground(foreground: str | None) -> None:
    if foreground not in (None, "dark", "bright"):
        raise ValueError(f"foreground must be 'dark', 'bright' or None, not {foreground!r}")


def stretched_grey(image: np.ndarray) -> np.ndarray:
    """Grey, with the image's lowest value at 0 and its highest at 1."""
    low, high = float(image.min()) / 2, float(image.max()) / 2  # halves, whose difference cannot overflow
    return in_tiles(lambda tile: to_grey((tile / np.float64(2) - low) / (high - low or 1)), image, 0, side=256)


def respond(template: cnn.Template, field: np.ndarray) -> np.ndarray:
    """The state at which an uncoupled network comes to rest."""
    return cnn.simulate(template, field, dt=1, steps=1).state


def diffuse(field: np.ndarray, sigma: float) -> np.ndarray:
    """Let the heat template spread each value over `sigma` pixels. Unit time adds a variance of 1/2."""
    time = 2 * sigma**2
    steps = math.ceil(time)
    return cnn.simulate(_HEAT, field, dt=time / steps, steps=steps).state


def gradient(field: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rise per pixel, to the right and downwards."""
    return respond(_ACROSS, field), respond(_DOWN, field)


def slope(field: np.ndarray) -> np.ndarray:
    """The length of the gradient."""

    def length(tile: np.ndarray) -> np.ndarray:
        across, down = gradient(tile)
        return np.sqrt(across * across + down * down)

    return in_tiles(length, field, 1)


def shrink(field: np.ndarray, factor: int) -> np.ndarray:
    """The means of blocks of `factor` x `factor` pixels; the last row and column fill up the blocks that they cut."""
    if factor == 1:
        return field
    below, beside = (-length % factor for length in field.shape)
    if below or beside:
        field = cv2.copyMakeBorder(field, 0, below, 0, beside, cv2.BORDER_REPLICATE)
    return cv2.resize(field, (field.shape[1] // factor, field.shape[0] // factor), interpolation=cv2.INTER_AREA)


def enlarge(field: np.ndarray, factor: int, shape: tuple[int, ...]) -> np.ndarray:
    """Interpolate a map that `shrink` made back to `shape`."""
    if factor == 1:
        return field
    return cv2.resize(field, None, fx=factor, fy=factor)[: shape[0], : shape[1]]


def sample(field: np.ndarray) -> np.ndarray:
    """Enough of a map for its statistics: some 20,000 values, scattered so as not to beat with a periodic pattern."""
    if field.size <= 20_000:
        return field.ravel()
    return field[_scatter(field.shape)]


@lru_cache(16)
def _scatter(shape: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    return np.unravel_index(np.sort(np.random.default_rng(0).integers(math.prod(shape), size=20_000)), shape)


def centre_and_spread(values: np.ndarray) -> tuple[float, float]:
    """The median, and the standard deviation that the median absolute deviation implies."""
    centre = float(np.median(values))
    return centre, 1.4826 * float(np.median(np.abs(values - centre)))
