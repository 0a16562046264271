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
_BROAD = 16  # pixels of width beyond which marks are objects rather than strokes
_DOUBT = 0.003  # weight of edges at which the threshold surface is half way to its level far from any
_DUST = 1e-3  # share of the image below which marks may be mere dust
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
    A wide band along a side of the image counts as a margin, unless there is nothing else. Colour is read as grey.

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
    side, found = _two_levels(image) or _two_classes(image, foreground, sensitivity, width)
    opposite = foreground != side if foreground else found.mean() > 0.5
    return ~found if opposite and found.any() else found


def flatten(image: np.ndarray, side: str, width: float = 0.0) -> Relief | None:
    """Take away the ground behind the "dark" or the "bright" marks; None if none stands out from the noise."""
    page = _smoothed(image)
    if side == "bright":
        np.subtract(1, page, out=page)
    width = width or _typical_width(page)
    if width > _BROAD:
        page = maps.diffuse(page, min(math.sqrt((width / _BROAD) ** 2 - _FINE**2), 2))
    quantum = _quantum(image)
    if relief := _relief(page, _close(page, 2.5 * width + 12), width, quantum):
        return relief
    relief = _relief(page, np.ones_like(page), width, quantum)  # no marks, but a margin may be the object
    return relief if relief and relief.edge > _PLAIN * relief.grain else None


def stimulus(relief: Relief, values: Mapping[str, float], sensitivity: float = 1.0) -> np.ndarray:
    """What the neurons are fed: 2 on a seed, and elsewhere at most 1, in proportion to depth over the threshold."""
    cell = min(round(relief.width / 2), 32) or 1
    gain = values["gain"] + values["thin_gain"] / max(relief.width, 8)
    seed_slope = max(values["seed_slope"] * relief.edge / sensitivity, _SURE * relief.grain)
    seed_depth = max(values["seed_depth"] / sensitivity, 4 * relief.noise)

    def feed(depth: np.ndarray) -> np.ndarray:
        edge = maps.slope(depth)
        surface = np.maximum(_surface(depth, edge, relief, cell, values), 2 * relief.noise + 0.05)
        drive = depth + values["ridge"] * (depth - maps.diffuse(depth, 1.4)) + values["rim"] / relief.edge * edge
        fed = np.clip(gain * drive / surface, 0, 1)
        fed[(edge > seed_slope) & (depth > seed_depth)] = 2
        return fed

    return in_tiles(feed, relief.depth, cell * (math.ceil(2 * values["reach"] ** 2) + 2) + 4, align=cell)


def _surface(depth: np.ndarray, edge: np.ndarray, relief: Relief, cell: int, values: Mapping[str, float]) -> np.ndarray:
    """The depth on the edges nearby, which the heat template spreads on a grid of blocks."""
    if not values["reach"]:
        return np.full_like(depth, values["far_level"])
    weight = np.square(np.maximum(edge - 3 * relief.grain, 0) / relief.edge)
    levels, weights = (maps.diffuse(maps.shrink(part, cell), values["reach"]) for part in (weight * depth, weight))
    return maps.enlarge((levels + _DOUBT * values["far_level"]) / (weights + _DOUBT), cell, depth.shape)


def _two_levels(image: np.ndarray) -> tuple[str, np.ndarray] | None:
    """The bright pixels of an image that is already binary."""
    grey = maps.stretched_grey(image)
    bright, dark = grey == grey.max(), grey == grey.min()
    return ("bright", bright & ~dark) if (bright | dark).all() else None


def _two_classes(image: np.ndarray, foreground: str | None, sensitivity: float, width: float) -> tuple[str, np.ndarray]:
    """Which side holds the marks, and their mask. Where the vote is close or opposes `foreground`, both are tried."""
    if min(image.shape[:2]) < 3:
        return "dark", np.zeros(image.shape[:2], bool)
    skew = _skew(_smoothed(image))
    side, other = ("bright", "dark") if skew > 0 else ("dark", "bright")
    found = _marks(image, side, sensitivity, width)
    if foreground == other and found.mean() < _DUST:
        return other, _marks(image, other, sensitivity, width)
    if foreground == other or (foreground is None and abs(skew) < _CLEAR_SKEW):
        rival, sharpness = _marks(image, other, sensitivity, width), np.sqrt(maps.slope(_smoothed(image)))
        handicap = 7 * abs(skew) + (0.2 if foreground else 1)
        if _fit(rival, sharpness) > handicap * _fit(found, sharpness):
            return other, rival
    return side, found


def _marks(image: np.ndarray, side: str, sensitivity: float, width: float) -> np.ndarray:
    relief, values = flatten(image, side, width), tuned("adaptive")
    if relief is None:
        return np.zeros(image.shape[:2], bool)
    fed, bare, broad = stimulus(relief, values, sensitivity), relief.depth < 0.4, relief.width > _BROAD
    del relief
    found = pcnn.grow(fed, 1.0, beta=values["beta"])
    if broad:  # the ground needs seeds too, or the pattern on an object would leave holes in it
        np.logical_not(found, out=fed)
        found = ~pcnn.grow(fed, 1.0, beta=1.0, seeds=bare & ~found)
    return found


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


def _fit(mask: np.ndarray, sharpness: np.ndarray) -> float:
    """High if the outline of `mask` follows all of the image's edges and nothing else, and if `mask` is small."""
    outline = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_GRADIENT, None).view(bool)
    along = sharpness[outline] - np.median(maps.sample(sharpness))
    return float(along.sum(dtype=float) ** 3 / max(along.size, 1) ** 2 / (mask.mean() + 0.1))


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
    """Measure depth against the light, and scale it by the outlines that noise cannot explain."""
    depth = background - page
    edge = maps.slope(depth)
    tilt = _tilt(maps.sample(edge), maps.sample(background))
    light = _light(background, tilt)
    depth /= light
    edge /= light
    grain = max(float(np.quantile(maps.sample(edge), 0.25)), quantum / 12)
    sure = edge > _SURE * grain
    slopes, light = edge[sure], light[sure]
    del edge
    if not slopes.size:
        return None
    # A step in the background, such as a margin's, sheds crumbs that may be far stronger than the marks.
    crumbs = in_tiles(lambda tile: cv2.dilate(maps.slope(tile), np.ones((25, 25))), background, 13)[sure]
    weights = np.square(slopes - _SURE * grain)
    weights[crumbs > slopes * light / 2] /= 100
    outline, typical = (float(np.average(part, weights=weights)) for part in (depth[sure], slopes))
    specks = slopes.size < _DUST * depth.size and width < 4.5
    del background, crumbs, light, slopes, sure, weights

    depths = maps.sample(depth)
    ground, noise = maps.centre_and_spread(depths[depths <= max(outline, depths.min())])
    if typical > _PLAIN * grain:
        noise = min(noise, 4 * grain)  # any more is light that the background missed
    unit = outline - ground
    if unit <= 2 * max(noise, quantum) or (specks and typical < (_SURE + _PLAIN) / 2 * grain):
        return None
    depth -= ground
    depth /= unit
    np.maximum(depth, 2, out=depth, where=_basins(page, tilt, max(typical / 5, 5 * grain), unit))
    return Relief(depth, width, typical / unit, grain / unit, noise / unit)


def _light(ground: np.ndarray, tilt: int) -> np.ndarray:
    return tilt * _TILT * ground + (1 - tilt * _TILT / 2)


def _tilt(slopes: np.ndarray, grounds: np.ndarray) -> int:
    """The lighting that makes the edges most alike: even (0), or rising (1) or falling (-1) with the ground."""

    def unevenness(tilt: int) -> float:
        squares = np.square(slopes / _light(grounds, tilt), dtype=float) + 1e-6
        return float(np.mean(squares**2) / np.mean(squares) ** 2)

    return min((0, 1, -1), key=unevenness)


def _basins(page: np.ndarray, tilt: int, steep: float, unit: float) -> np.ndarray:
    """Objects so wide that the background may have sunk into them: ringed by `steep` edges, and on their low side."""
    square = np.ones((15, 15), np.uint8)

    def is_flat(tile: np.ndarray) -> np.ndarray:
        return maps.slope(tile) < steep * _light(cv2.dilate(tile, square), tilt)

    def below_middle(tile: np.ndarray) -> np.ndarray:
        high = cv2.dilate(tile, square)
        return np.clip((high + cv2.erode(tile, square) - 2 * tile) / (unit * _light(high, tilt)), -2, 2)

    flat, lowness = in_tiles(is_flat, page, 7, dtype=np.uint8), in_tiles(below_middle, page, 7)
    count, labels, shapes, _ = cv2.connectedComponentsWithStats(flat, connectivity=4)
    shore = flat > cv2.erode(flat, None)
    owners, area = labels[shore], shapes[:, cv2.CC_STAT_AREA]
    low = np.bincount(owners, np.abs(lowness[shore]) * (lowness[shore] - 0.8), count) > 0
    contact = np.bincount(np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]]), minlength=count)
    spans = (shapes[:, [cv2.CC_STAT_HEIGHT, cv2.CC_STAT_WIDTH]] == page.shape).any(axis=1)
    margin = spans | (area < 0.16 * contact**2)
    inside = (low & ~margin & (area > 900) & (area < page.size / 2))[labels]
    near = cv2.dilate(inside.view(np.uint8), square)
    creases = cv2.erode(near, square).view(bool) & (lowness > -1)
    return inside | creases | (near.view(bool) & (lowness > 0))
