"""What `contours` sees in a picture: where lines may lie, and the cues that speak for or against each."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numba import njit

from cellpulse import cnn
from cellpulse.images.ranges import without_false_colour
from cellpulse.methods._maps import diffuse, enlarge, respond, shrink
from cellpulse.threads import thread_map

SCALES = 4
"""Each scale has half the resolution of the last, and the first half that of the picture."""

BLOCK = 2**SCALES

CUES = {
    "contrast": "the local colour gradient; its coarse scales are the inhibiting surround",
    "grain": "the amount of fine texture",
    "coherence": "how parallel the gradients are",
    "saturation": "the distance from grey",
    "lightness_step": "the gradient of lightness",
    "colour_step": "the gradient of the two colour channels",
    "grain_step": "the gradient of fine texture",
    "contrast_step": "the gradient of coarser texture",
    "orientation_step": "the gradient of the texture's direction",
}

_TOP = 4095
_SOBEL = np.outer([1, 2, 1], [-1, 0, 1]) / 8
_ACROSS, _DOWN = cnn.Template(B=_SOBEL), cnn.Template(B=_SOBEL.T)
_DETAIL = cnn.Template(B=np.array([[-1, -2, -1], [-2, 12, -2], [-1, -2, -1]]) / 16)
_XYZ = np.array([[0.4339, 0.3762, 0.1899], [0.2126, 0.7152, 0.0722], [0.0178, 0.1095, 0.8727]])  # sRGB over its white
_FAINTEST = 0.003  # the gradient of a step of 2% of the range
_NOISE = 0.3  # white noise seldom makes a gradient above this share of its fine detail


class Picture(NamedTuple):
    """An image without its gain, offset and type."""

    levels: np.ndarray  # 12-bit, padded to whole blocks
    tones: np.ndarray  # the value in [0, 1] that each level stands for
    greyness: float  # 1 for a picture of one hue and saturation, near 0 for an ordinary colour photograph


def normalise(image: np.ndarray) -> Picture:
    """Stretch `image` between the extremes of its 4x4 means, which a hot pixel hardly moves."""
    image = without_false_colour(image)
    least, span = float(image.min()), float(image.max()) - float(image.min())
    height, width = image.shape[:2]
    levels = np.empty((height + -height % BLOCK, width + -width % BLOCK, *image.shape[2:]), np.uint16)

    def convert(top: int) -> tuple[float, float]:
        band = np.subtract(image[top : top + 4 * BLOCK], least, dtype=np.float64)
        band *= _TOP / (span or 1)
        band += 0.501  # 8-bit data can fall on a half, where the type's rounding error would decide
        rows = levels[top : top + 4 * BLOCK]
        rows[: len(band), :width] = band
        rows[len(band) :] = rows[len(band) - 1]
        rows[:, width:] = rows[:, width - 1 : width]
        means = cv2.resize(rows, None, fx=1 / 4, fy=1 / 4, interpolation=cv2.INTER_AREA)
        return float(means.min()), float(means.max())

    extremes = np.array(thread_map(convert, range(0, height, 4 * BLOCK)))
    black, white = extremes.min(), extremes.max()
    tones = np.clip((np.arange(_TOP + 1) - black) / max(white - black, 1), 0, 1).astype(np.float32)
    stride = max(1, math.isqrt(height * width) // 100)
    variety = sum(float(channel.std()) for channel in _opponents(levels[::stride, ::stride], tones)[1:])
    return Picture(levels, tones, 1 / (1 + (variety / 0.02) ** 2))


def _opponents(levels: np.ndarray, tones: np.ndarray) -> list[np.ndarray]:
    """Lightness, and for a colour picture the red-green and yellow-blue channels: about a* and b* over 50."""
    shown = tones.take(levels)
    if shown.ndim == 2:
        return [shown]
    red, green, blue = cv2.split(shown)
    lightness = 0.299 * red + 0.587 * green + 0.114 * blue
    red, green, blue = red * red, green * green, blue * blue  # nearly linear light
    x, y, z = (np.cbrt(r * red + g * green + b * blue + 0.005) for r, g, b in _XYZ.tolist())
    return [lightness, 10 * (x - y), 4 * (y - z)]


def _tensor(channels: list[np.ndarray]) -> np.ndarray:
    """The joint gradient as a (3, H, W) array: its squared length, and that times cos and sin of twice its angle."""
    total = np.zeros((3, *channels[0].shape), np.float32)
    for channel in channels:
        across, down = respond(_ACROSS, channel), respond(_DOWN, channel)
        total[0] += across * across
        total[1] += down * down
        total[2] += across * down
    total[0], total[1] = total[0] + total[1], total[0] - total[1]
    total[2] *= 2
    return total


def _step(channels: list[np.ndarray]) -> np.ndarray:
    return np.sqrt(sum(respond(template, channel) ** 2 for channel in channels for template in (_ACROSS, _DOWN)))


def _length(pair: list[np.ndarray]) -> np.ndarray:
    return np.sqrt(sum(part * part for part in pair))


@njit(cache=True, nogil=True)
def _sample(field: np.ndarray, row: int, column: int, down: float, across: float) -> float:
    """`field` at an offset from a cell, interpolated along the one axis on which the offset is not whole."""
    height, width = field.shape
    top, left = math.floor(down), math.floor(across)
    first = field[min(max(row + top, 0), height - 1), min(max(column + left, 0), width - 1)]
    second = field[min(max(row + math.ceil(down), 0), height - 1), min(max(column + math.ceil(across), 0), width - 1)]
    return first + (down - top + across - left) * (second - first)


@njit(cache=True, nogil=True)
def _mark_crests(contrast: np.ndarray, cosine: np.ndarray, sine: np.ndarray, crests: np.ndarray) -> None:
    """Mark the cells whose contrast peaks along the gradient.

    It must also fall by 3% within four cells on both sides, which the rounding errors on a ramp do not.
    """
    for row in range(contrast.shape[0]):
        for column in range(contrast.shape[1]):
            here, c, s = contrast[row, column], cosine[row, column], sine[row, column]
            if here < _FAINTEST:
                continue
            tilt = s / (math.sqrt(c * c + s * s) + abs(c) + 1e-30)  # tangent of the angle to the nearer axis
            down, across = (tilt, 1.0) if c >= 0 else (1.0, tilt)
            for side in (-1, 1):
                level = _sample(contrast, row, column, side * down, side * across)
                if level > here * (1 + side * 1e-3):  # of two equal cells the first wins, whatever the rounding
                    break
                distance = 1
                while level > 0.97 * here and distance < 4:
                    distance += 1
                    level = _sample(contrast, row, column, side * distance * down, side * distance * across)
                if level > 0.97 * here:
                    break
            else:
                crests[row, column] = True


def perceive(picture: Picture, *, coupled: bool = True) -> tuple[np.ndarray, Iterator[dict[str, np.ndarray]]]:
    """The candidate lines, and for each scale the maps of `CUES`. Without coupling, no network diffuses."""

    def spread(field: np.ndarray, sigma: float) -> np.ndarray:
        return diffuse(field, sigma) if coupled else field

    lightness, *colour = _opponents(picture.levels, picture.tones)
    energy, cosine, sine = _tensor([spread(lightness, 1.87), *(spread(channel, 2.12) for channel in colour)])
    contrast = np.sqrt(energy)
    crests = np.zeros(contrast.shape, bool)
    _mark_crests(contrast, cosine, sine, crests)
    detail = abs(respond(_DETAIL, lightness))
    crests &= contrast > _NOISE * spread(detail, 1.87)

    fine_energy, *fine_direction = _tensor([spread(lightness, 0.7)])
    local_energy = spread(fine_energy, 1) + 1e-4
    layers = {
        "lightness": [lightness],
        "colour": colour,
        "contrast": [contrast],
        "log_contrast": [np.log(contrast + 0.003)],
        "direction": [part / (contrast + 0.001) for part in (cosine, sine)],
        "grain": [np.log(spread(detail, 0.7) + 0.002)],
        "orientation": [part / local_energy for part in fine_direction],
    }

    def scales(layers: dict[str, list[np.ndarray]]) -> Iterator[dict[str, np.ndarray]]:
        for _ in range(SCALES):
            layers = {name: [spread(shrink(field, 2), 1) for field in fields] for name, fields in layers.items()}
            yield _cues(**layers)

    return crests, scales(layers)


def _cues(**layers: list[np.ndarray]) -> dict[str, np.ndarray]:
    """Logarithms make the weighted sum of cues a product of powers, in which a negative weight divides."""
    contrast = layers["contrast"][0] + 0.003
    colour = layers["colour"] or [np.zeros_like(contrast)]
    return {
        "contrast": np.log(contrast),
        "grain": layers["grain"][0],
        "coherence": _length(layers["direction"]) / contrast,
        "saturation": _length(colour),
        "lightness_step": np.log(_step(layers["lightness"]) + 0.01),
        "colour_step": np.log(_step(colour) + 0.01),
        "grain_step": np.log(_step(layers["grain"]) + 0.03),
        "contrast_step": np.log(_step(layers["log_contrast"]) + 0.03),
        "orientation_step": np.log(_step(layers["orientation"]) + 0.02),
    }


def combine(maps: list[np.ndarray]) -> np.ndarray:
    """The sum of one map per scale, finest first, at the picture's resolution."""
    total = np.zeros_like(maps[-1])
    for field in reversed(maps):
        total = enlarge(total + field, 2, (2 * field.shape[0], 2 * field.shape[1]))
    return total
