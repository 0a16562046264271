"""Two classes under uneven light: cellular networks find a threshold surface, and pulses spread from sure seeds."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np

from cellpulse import pcnn
from cellpulse.cnn.template import number_or
from cellpulse.methods import _maps as maps
from cellpulse.methods._support import in_tiles, tuned

_FINE = 0.7  # pixels over which every image is smoothed
_TILT = 1.3  # how much the light may rise or fall between a black ground and a white one
_CLEAR_SKEW = 0.4  # below this, light or a margin may have swayed the vote on the smaller class
# In units of the grain, which is the lower quartile of the slopes:
_SURE = 7  # noise rarely makes so steep an edge
_PLAIN = 12  # and never a typical one as steep as this


class Relief(NamedTuple):
    """An image with its background taken away."""

    depth: np.ndarray
    """How far each pixel departs from the background, towards the foreground; 1 on a typical outline."""
    width: float
    """The typical width of a stroke or object, in pixels."""
    edge: float
    """The slope of `depth` on a typical outline."""
    grain: float
    """The lower quartile of that slope, which noise alone explains."""
    noise: float
    """The standard deviation of `depth` on the background."""


def adaptive(
    image: np.ndarray, *, foreground: str | None = None, sensitivity: float = 1.0, width: float = 0.0
) -> np.ndarray:
    """Separate ink from paper, or objects from their ground, under uneven light.

    The background is taken away at the scale of the image's own strokes or objects. A cellular network diffuses the
    levels found on edges into a threshold surface. In a pulse-coupled network, pixels that are both deep and sharp
    fire first, and capture the neighbours that come near that surface; stains and show-through have no such seeds.

    It loses faint marks that stand apart from much stronger ones, and keeps show-through that is as sharp as the ink.
    A band along a whole side of the image counts as a margin, unless there is nothing else. Colour is read as grey.

    Parameters
    ----------
    image : ndarray, shape (H, W) or (H, W, 3)
        Finite values at any gain.
    foreground : {"dark", "bright"}, optional
        By default, the smaller class.
    sensitivity : float
        In [0.1, 10]. Above 1, fainter marks start a pulse.
    width : float
        The typical width of a stroke or object in pixels, up to 10,000; 0 measures it.

    Returns
    -------
    ndarray of bool, shape (H, W)

    Examples
    --------
    >>> page = np.tile(np.linspace(0.3, 1, 64), (64, 1))
    >>> page[30:34, 8:56] *= 0.5
    >>> adaptive(page)[28:36, 10].astype(int)
    array([0, 0, 1, 1, 1, 1, 0, 0])
    """
    maps.check_foreground(foreground)
    maps.check_sensitivity(sensitivity)
    if not 0 <= number_or(width, "width") <= 10_000:
        raise ValueError(f"width must be in [0, 10000], not {width:g}")
    if min(image.shape[:2]) < 3:
        return np.zeros(image.shape[:2], bool)
    values = tuned("adaptive")

    def marks(side: str) -> np.ndarray:
        relief = flatten(image, side, width)
        if relief is None:
            return np.zeros(image.shape[:2], bool)
        fed = stimulus(relief, values, sensitivity)
        del relief
        return pcnn.grow(fed, 1.0, beta=values["beta"])

    skew = _skew(_smoothed(image))
    side, other = ("bright", "dark") if skew > 0 else ("dark", "bright")
    found = marks(side)
    if foreground == other or (foreground is None and abs(skew) < _CLEAR_SKEW):
        rival, slopes = marks(other), maps.slope(_smoothed(image))
        if _fit(rival, slopes) > _fit(found, slopes):
            side, found = other, rival
    count = np.count_nonzero(found)
    opposite = foreground != side if foreground else 2 * count > found.size
    return ~found if opposite and count else found


def flatten(image: np.ndarray, side: str, width: float = 0.0) -> Relief | None:
    """Take away the ground behind the "dark" or the "bright" marks; None if none stands out from the noise."""
    page = _smoothed(image)
    if side == "bright":
        np.subtract(1, page, out=page)
    width = width or _typical_width(page)
    if width > 16:
        page = maps.diffuse(page, min(math.sqrt((width / 16) ** 2 - _FINE**2), 2))
    background, quantum = _close(page, 2.5 * width + 12), _quantum(image)
    relief = _relief(page, background, width, quantum)
    if relief is None:  # no marks, but a margin may be the object
        relief = _relief(page, np.ones_like(page), width, quantum)
        if relief is None or relief.edge < _PLAIN * relief.grain:
            return None
    elif _fill_basins(page, background, relief):
        relief = _relief(page, background, width, quantum) or relief
    return relief


def stimulus(relief: Relief, values: Mapping[str, float], sensitivity: float = 1.0) -> np.ndarray:
    """What the neurons are fed: 2 on a seed, and elsewhere at most 1, in proportion to depth over the threshold."""
    cell = min(round(relief.width / 2), 32) or 1
    gain = values["gain"] + values["thin_gain"] / max(relief.width, 8)
    doubt = 10 ** values["log_doubt"]
    seed_slope = max(values["seed_slope"] * relief.edge / sensitivity, _SURE * relief.grain)
    seed_depth = max(values["seed_depth"] / sensitivity, 4 * relief.noise)

    def feed(depth: np.ndarray) -> np.ndarray:
        edge = maps.slope(depth)
        weight = np.square(np.maximum(edge - 3 * relief.grain, 0) / relief.edge)
        levels, weights = (maps.diffuse(maps.shrink(part, cell), values["reach"]) for part in (weight * depth, weight))
        surface = np.maximum((levels + doubt * values["far_level"]) / (weights + doubt), 2 * relief.noise + 0.05)
        drive = depth + values["ridge"] * (depth - maps.diffuse(depth, 1.4)) + values["rim"] / relief.edge * edge
        fed = np.clip(gain * drive / maps.enlarge(surface, cell, depth.shape), 0, 1)
        fed[(edge > seed_slope) & (depth > seed_depth)] = 2
        return fed

    return in_tiles(feed, relief.depth, cell * (math.ceil(2 * values["reach"] ** 2) + 2) + 4, align=cell)


def _smoothed(image: np.ndarray) -> np.ndarray:
    return maps.diffuse(maps.stretched_grey(image), _FINE)


def _quantum(image: np.ndarray) -> float:
    """The step between the image's levels as a share of their range, or less if the levels are far apart."""
    low, high = float(image.min()), float(image.max())
    levels = np.unique(maps.sample(image)).astype(float)
    step = np.diff(levels).min(initial=max(abs(low), abs(high)) / 100)
    return max(float(step) / (high - low or 1), 1e-3)


def _skew(page: np.ndarray) -> float:
    """The mean vote of all scales, from -1 if the smaller class is dark to 1 if it is bright. A step abstains."""
    votes = []
    while not votes or min(page.shape) >= 12:
        half = maps.shrink(page, 2)
        detail = maps.sample(page - maps.enlarge(maps.diffuse(half, 1.4), 2, page.shape))
        cubes = detail * detail * detail
        votes.append(cubes.mean() / (np.abs(cubes).mean() + 1e-9))
        page = half
    return float(np.mean(votes))


def _fit(mask: np.ndarray, slopes: np.ndarray) -> float:
    """High if the outline of `mask` follows all of the image's edges, and nothing else."""
    outline = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).view(bool)
    along = slopes[outline]
    return float(along.sum(dtype=float) ** 2 / max(along.size, 1))


def _typical_width(page: np.ndarray) -> float:
    """Close gaps of up to 4, 8, 16, ... pixels in turn, and average those widths by the outline that each removes."""
    removed: list[float] = []
    while not removed or min(page.shape) >= 4:
        closed = _close(page, 5)
        gaps = closed - page
        gaps -= 3 * np.median(maps.sample(gaps))
        deep = gaps[gaps > 0]
        removed.append(float((deep * deep * deep).sum()) / gaps.size / 2 ** len(removed))
        page = maps.shrink(closed, 2)
    return 4 * 2 ** float(np.average(range(len(removed)), weights=removed) if any(removed) else 0)


def _close(page: np.ndarray, window: float) -> np.ndarray:
    """Fill each dark gap that a square of side `window` cannot enter. Margins and slopes run on past the border."""
    cell = min(math.ceil(window / 96), max(min(page.shape) // 32, 1))
    reach = min(max(round(window / cell / 2), 1), 96)
    padded = np.pad(maps.shrink(page, cell), reach, "edge")
    closed = cv2.morphologyEx(padded, cv2.MORPH_CLOSE, np.ones((2 * reach + 1, 2 * reach + 1), np.uint8))
    return maps.enlarge(closed[reach:-reach, reach:-reach], cell, page.shape)


def _relief(page: np.ndarray, background: np.ndarray, width: float, quantum: float) -> Relief | None:
    """Measure depth under the lighting that makes the edges most alike: even, or rising or falling with the ground."""
    depth = background - page
    edge = maps.slope(depth)
    slopes, grounds = maps.sample(edge), maps.sample(background)

    def unevenness(tilt: int) -> float:
        squares = np.square(slopes / _light(grounds, tilt), dtype=float) + 1e-6
        return float(np.mean(squares**2) / np.mean(squares) ** 2)

    light = _light(background, min((0, 1, -1), key=unevenness))
    depth /= light
    edge /= light
    del light
    grain = max(float(np.quantile(maps.sample(edge), 0.25)), quantum / 12)
    sure = edge > _SURE * grain
    slopes = edge[sure]
    del edge
    if not slopes.size:
        return None
    weights = (slopes - _SURE * grain) ** 2
    outline = float(np.average(depth[sure], weights=weights))
    depths = maps.sample(depth)
    ground, noise = maps.centre_and_spread(depths[depths <= max(outline, depths.min())])
    unit, typical = outline - ground, float(np.average(slopes, weights=weights))
    if typical > _PLAIN * grain:
        noise = min(noise, 4 * grain)  # any more is light that the background missed
    if unit <= 2 * max(noise, quantum):
        return None
    depth -= ground
    depth /= unit
    return Relief(depth, width, typical / unit, grain / unit, noise / unit)


def _light(background: np.ndarray, tilt: int) -> np.ndarray:
    return tilt * _TILT * background + (1 - tilt * _TILT / 2)


def _fill_basins(page: np.ndarray, background: np.ndarray, relief: Relief) -> bool:
    """Raise `background` over objects too wide for its window, if they are as deep as the rest and not a margin."""
    cell = max(round(relief.width / 2), math.ceil(min(page.shape) / 256), 1)
    ground = maps.shrink(background, cell)
    brim = _close(ground, min(ground.shape))
    marks = relief.depth > 1
    basin = (brim - ground) / np.median(background[marks] - page[marks])
    wet = basin > 0.5
    spoilt = cv2.erode(wet.view(np.uint8), None).view(bool) & (maps.shrink(marks.astype(np.float32), cell) > 0)
    spoilt[[0, -1]] = spoilt[:, [0, -1]] = True
    inland = (basin > 0.9) & ~pcnn.grow(wet, 1.0, beta=1.0, seeds=wet & spoilt)
    if not inland.any():
        return False
    shore = maps.enlarge(maps.diffuse(inland.astype(np.float32), 2), cell, page.shape) > 0
    np.maximum(background, maps.enlarge(brim, cell, page.shape), out=background, where=shore)
    return True
