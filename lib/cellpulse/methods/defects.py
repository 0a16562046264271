"""Flaws in cloth: cellular networks cancel the weave and follow lines, and pulses spread from the surest flaws."""

import math
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from cellpulse import cnn, pcnn
from cellpulse.methods import _maps as maps
from cellpulse.methods._support import tuned

_CELL = 2  # side of the blocks in which evidence is weighed
_PATCH = 32  # side of the patches that give the weave's spectrum
_REACH = 7  # radius of the template that cancels the weave
_DIRECTIONS = 8
_SMALLEST = 16
_LEAST_NOISE = 1e-3  # share of the image's range that counts as noise even in a drawing
_SMOOTH = 1.8
_GROUND = 5
_FLOOR = 0.03
_LENGTHS = (4, 10)
_SELVEDGE = 1.5
_GAP = 12
_PEAK = 7


class Evidence(NamedTuple):
    """Departures from sound cloth in standard deviations, per block of pixels: (at the block, along its best line)."""

    bright: tuple[np.ndarray, np.ndarray]
    dark: tuple[np.ndarray, np.ndarray]
    broken: tuple[np.ndarray, np.ndarray]
    """Where the weave's pattern fails, whatever the brightness."""
    cloth: np.ndarray
    """False on a selvedge."""


def defects(image: np.ndarray, *, foreground: str | None = None, sensitivity: float = 1.0) -> np.ndarray:
    """Find flaws in cloth, or in another fine and regular texture.

    A control template made from the image's own spectrum cancels the weave. What it leaves, and the smoothed
    brightness, are scored against the rest of the cloth, both at each point and along lines. In a pulse-coupled
    network, the highest scores fire first and capture their neighbours.

    It expects a weave that repeats within about 12 pixels, so reduce a closer view first, and most of the image must be
    sound. It misses wide bands that differ only in texture. A straight stripe along a whole side of the image counts
    as a selvedge. Colour is read as grey. Nothing is found in an image under 16 pixels a side.

    Parameters
    ----------
    image : ndarray, shape (H, W) or (H, W, 3)
        Finite values at any gain.
    foreground : {"dark", "bright"}, optional
        Keep only flaws that are darker, or brighter, than the cloth. By default, any flaw.
    sensitivity : float
        In [0.1, 10]. Above 1, fainter flaws are found, and more sound cloth is flagged.

    Returns
    -------
    ndarray of bool, shape (H, W)

    Examples
    --------
    >>> cloth = np.indices((96, 96)).sum(axis=0) % 4 + np.random.default_rng(0).random((96, 96))
    >>> cloth[46:50, 20:70] += 2
    >>> found = defects(cloth)
    >>> bool(found[48, 25:65].all()), bool(found[:36].any())
    (True, False)
    """
    maps.check(foreground, sensitivity)
    if min(image.shape[:2]) < _SMALLEST:
        return np.zeros(image.shape[:2], bool)
    values = tuned("defects")
    fed = stimulus(weigh(image), image.shape, values, foreground, sensitivity)
    return pcnn.grow(fed, 1.0, beta=values["beta"])


def weigh(image: np.ndarray) -> Evidence:
    """Score every block's brightness and pattern against the rest of the cloth."""
    grey = maps.stretched_grey(image)
    tone = maps.shrink(maps.diffuse(grey, _SMOOTH), _CELL)
    grey -= maps.enlarge(maps.diffuse(maps.shrink(grey, 4), 1.5), 4, grey.shape)
    residue = np.abs(maps.respond(_canceller(grey), grey))
    rim = _REACH // 2  # the template reads too much there that is not cloth
    residue = np.pad(residue[rim:-rim, rim:-rim], rim, "reflect")
    residue = maps.shrink(maps.diffuse(residue, _SMOOTH), _CELL)

    cloth = _inside_selvedges(tone)
    usual = _ground(residue)
    scale = usual + 0.3 * np.median(maps.sample(usual)) + _LEAST_NOISE
    tone, residue = cloth * (tone - _ground(tone)) / scale, cloth * (residue - usual) / scale
    spot = _standard(tone, cloth)
    lowest, highest = _along_lines(tone, cloth, _LENGTHS[0])
    broken = _standard(residue, cloth), _along_lines(residue, cloth, _LENGTHS[1])[1]
    return Evidence((spot, highest), (-spot, -lowest), broken, cloth)


def stimulus(
    evidence: Evidence,
    shape: tuple[int, ...],
    values: Mapping[str, float],
    foreground: str | None = None,
    sensitivity: float = 1.0,
) -> np.ndarray:
    """What the neurons are fed: 2 on a seed, and elsewhere at most 1, in proportion to the score over a threshold."""
    bright, dark, broken = (spot + values["lines"] * (line - spot) for spot, line in evidence[:3])
    score = {"bright": bright, "dark": dark}[foreground] if foreground else np.maximum(bright, dark)
    if foreground is None:
        score = np.maximum(score, values["pattern"] * broken)
    score = score * evidence.cloth * sensitivity
    peak = cv2.dilate(score, np.ones((2 * _PEAK + 1, 2 * _PEAK + 1), np.uint8))
    share = score / np.maximum(values["floor"], values["peak_share"] * peak)
    fed = np.where((score > values["seed"]) & (share > 1), 2, np.clip(share / (1 + 2 * values["beta"]), 0, 1))
    return maps.enlarge(fed, _CELL, shape)


def _canceller(detail: np.ndarray) -> cnn.Template:
    """The template that flattens the median spectrum of up to 16 x 16 patches, and with it the weave."""
    side = min(_PATCH, *detail.shape)
    down, across = (max(side // 2, math.ceil((length - side) / 15)) for length in detail.shape)
    patches = np.lib.stride_tricks.sliding_window_view(detail, (side, side))[::down, ::across].reshape(-1, side, side)
    taper = np.hanning(side + 2)[1:-1]
    power = np.median(np.abs(np.fft.rfft2(patches * np.outer(taper, taper))) ** 2, axis=0)
    gain = 1 / np.sqrt(power + _FLOOR * power.mean() + _LEAST_NOISE**2)
    weights = np.fft.fftshift(np.fft.irfft2(gain / gain.max(), (side, side)))
    middle = slice(side // 2 - _REACH, side // 2 + _REACH + 1)
    return cnn.Template(B=weights[middle, middle])


def _ground(field: np.ndarray) -> np.ndarray:
    """What `field` would be without its flaws: the median of wide blocks, which follows any slope of the light."""
    return maps.enlarge(cv2.medianBlur(maps.shrink(field, _GROUND), 5), _GROUND, field.shape)


def _standard(field: np.ndarray, cloth: np.ndarray) -> np.ndarray:
    centre, spread = maps.centre_and_spread(maps.sample(field)[maps.sample(cloth)])
    return (field - centre) / max(spread, _LEAST_NOISE)


def _along_lines(field: np.ndarray, cloth: np.ndarray, length: float) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest mean along a line through each block. Each direction has its own statistics."""
    lowest, highest = np.full_like(field, np.inf), np.full_like(field, -np.inf)
    for template in _lines(length):
        mean = _standard(maps.respond(template, field), cloth)
        np.minimum(lowest, mean, out=lowest)
        np.maximum(highest, mean, out=highest)
    return lowest, highest


@cache
def _lines(length: float) -> list[cnn.Template]:
    """Templates that average along a line, with Gaussian weights of deviation `length`."""
    reach = round(1.5 * length)
    down, across = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    templates = []
    for angle in np.arange(_DIRECTIONS) * math.pi / _DIRECTIONS:
        along, aside = across * np.cos(angle) + down * np.sin(angle), down * np.cos(angle) - across * np.sin(angle)
        weights = np.exp(-0.5 * (along / length) ** 2) * np.maximum(1.2 - np.abs(aside), 0)
        templates.append(cnn.Template(B=weights / weights.sum(), boundary=0))
    return templates


def _inside_selvedges(tone: np.ndarray) -> np.ndarray:
    """False from each side up to the last of the stripes that start there and run the image's whole length."""
    detail = tone - maps.enlarge(maps.diffuse(maps.shrink(tone, 4), 2), 4, tone.shape)
    spread = max(maps.centre_and_spread(maps.sample(detail))[1], _LEAST_NOISE)
    cloth = np.ones(tone.shape, bool)
    for columns, kept in ((detail, cloth), (detail.T, cloth.T)):
        low, high = np.quantile(columns[:: math.ceil(len(columns) / 64)], [0.15, 0.85], axis=0)
        stripes = np.maximum(low, -high) > _SELVEDGE * spread
        for inward in (slice(None), slice(None, None, -1)):
            last = 0
            for position in np.flatnonzero(stripes[inward][: len(stripes) // 3]):
                last = position + 4 if position < last + _GAP else last
            kept[:, inward][:, : min(last, len(stripes) // 3)] = False
    return cloth
