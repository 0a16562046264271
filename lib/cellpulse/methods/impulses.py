"""Tell impulses from real black and white, by statistics that the image itself supplies.

Noise strikes a pixel regardless of its neighbours. So if white is far more common in some kind of neighbourhood than
the noise density explains, the white pixels found there are real.
"""

import math

import cv2
import numpy as np

_CROSS = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], np.uint8)
_SAMPLE = 1 << 16  # pixels from which a statistic of the whole image is taken
_ENOUGH = 2000  # pixels from which a density is read to about 0.01
_HOPELESS = 0.98  # beyond this density nothing is left to restore from, and the pattern is taken as meant
_DOUBT = 0.25  # a pixel is kept only if it is less likely than this to be wrong
_FAR = 0.2  # share of the range from which a grey counts as unlike black, or unlike white
_CALM = 0.06  # share of the range within which the neighbours of a lone pixel agree; clipped texture is rougher
_PATCH, _CROWD = np.ones((33, 33), np.uint8), 4  # so many lone pixels in such a window are noise
_MARGIN = 3  # a patch takes in sound pixels, and calm ones are likelier to be those
_KINDS = 9 * 6 * 4 * 4


def _around(marked: np.ndarray, radius: int) -> np.ndarray:
    """How many pixels are `marked` (0 or 1) in each hollow window; the count fits in uint8 up to a radius of 7."""
    return cv2.boxFilter(marked, -1, (2 * radius + 1,) * 2, normalize=False, borderType=cv2.BORDER_CONSTANT) - marked


def _density(extreme: np.ndarray, near: np.ndarray) -> float:
    """How often `extreme` holds where no neighbour is `near` it, plus a standard error; 1 if it cannot be told.

    Both arrays hold 0 or 1. The widest window that leaves enough pixels is used, because real specks, such as full
    stops, keep close to other detail, and noise does not.
    """
    plenty, fewest = near.size / 16, max(near.size / 500, min(near.size / 16, _ENOUGH))
    for radius, needed in ((5, plenty), (3, plenty), (1, fewest), (0, fewest)):
        apart = (_around(near, radius) if radius else cv2.dilate(near, _CROSS)) == 0
        if (count := np.count_nonzero(apart)) >= needed:
            share = np.count_nonzero(apart & extreme.view(bool)) / count
            return float(share + share * math.sqrt((1 - share) / count))
    return 1.0


def _grade(marked: np.ndarray, radius: int, steps: np.ndarray, unit: int) -> np.ndarray:
    """`unit` times the number of `steps` reached by the marked share of each pixel's hollow window."""
    shares = np.arange(256) / ((2 * radius + 1) ** 2 - 1)
    return cv2.LUT(_around(marked, radius), unit * np.digitize(shares, steps).astype(np.uint16))


def _false(extreme: np.ndarray, grey: np.ndarray, unlike: np.ndarray, own: float, spared: float) -> np.ndarray:
    """Those `extreme` pixels that their own noise density may well explain; `spared` is the share hit by no noise.

    `grey` marks the pixels at neither extreme, and `unlike` those of them that are far from this one.
    """
    radius = min(7, math.ceil(1.1 / spared))
    # One of 9 x 6 x 4 x 4 kinds of neighbourhood. No part of it may depend on the pixel itself.
    kind = _grade(extreme, max(1, radius // 2), own + spared * np.linspace(0.06, 0.94, 8), 1)
    kind += _grade(extreme, radius, own + spared * np.linspace(0.15, 0.95, 5), 9)
    kind += _grade(grey, radius, spared * np.array([1e-9, 0.25, 0.6]), 9 * 6)
    kind += _grade(unlike, 1, spared * np.array([1e-9, 0.4, 0.8]), 9 * 6 * 4)
    seen, hits = (cv2.calcHist([kind], [0], where, [_KINDS], [0, _KINDS]).ravel() for where in (None, extreme))
    # If a share s of a kind is really extreme, own + spared * s look so, and own * (1 - s) of those are wrong.
    least_real = own * (1 - _DOUBT) / (own + _DOUBT * spared)
    by_chance = 2 * np.sqrt(seen * own * (1 - own)) + np.minimum(50 * seen * own, 2)
    doubtful = np.zeros(1 << 16, np.uint8)
    doubtful[:_KINDS] = hits <= seen * (own + spared * least_real) + by_chance
    return cv2.LUT(kind, doubtful) & extreme


def sample(image: np.ndarray) -> np.ndarray:
    """Evenly spaced rows of `image`, enough for its statistics."""
    return image[:: 1 + image.shape[0] * image.shape[1] // _SAMPLE]


def _grain(channel: np.ndarray, grey: np.ndarray, level: float, middle: float, span: float) -> np.ndarray | None:
    """Where `level` is only the tail of the image's own grain, as zero is among few photons; None if nowhere."""
    if 2 * abs(middle - level) > _FAR * span:
        return None
    distances = np.abs(sample(channel) - np.float64(level))
    step = distances.min(where=distances > 0, initial=span)
    ends, firsts, seconds = (np.count_nonzero(np.abs(distances - n * step) < step / 4) for n in range(3))
    reach = 2 * abs(middle - level) + 3 * step
    if firsts < ends / 8 or not seconds or reach > min(20 * step, _FAR * span):
        return None
    objects = grey & ((channel > level + reach) | (channel < level - reach)).view(np.uint8)
    return 1 - cv2.dilate(objects, np.ones((3, 3), np.uint8))


def _patches(lone: list[np.ndarray], found: np.ndarray) -> np.ndarray | None:
    """Where `lone` black or white pixels crowd that are not yet `found`, if somewhere both kinds do."""

    def crowded(marked: np.ndarray) -> np.ndarray:
        return cv2.boxFilter(marked, -1, _PATCH.shape, normalize=False, borderType=cv2.BORDER_CONSTANT) >= _CROWD

    left = (lone[0] | lone[1]) & ~found
    if np.count_nonzero(left) < _CROWD:
        return None
    patches = crowded(left)
    return patches.view(np.uint8) if (patches & crowded(lone[0]) & crowded(lone[1])).any() else None


def _in_channel(channel: np.ndarray, black: float, white: float) -> np.ndarray:
    some = sample(channel)
    between = some[(some > black) & (some < white)]
    middle = np.partition(between, between.size // 2)[between.size // 2] if between.size else (black + white) / 2
    dark, bright = black + _FAR * (white - black), white - _FAR * (white - black)
    extremes = [(channel == channel.dtype.type(level)).view(np.uint8) for level in (black, white)]
    densities = []
    for extreme, beyond, end in zip(extremes, (np.less, np.greater), (dark, bright), strict=True):
        density = _density(extreme, beyond(channel, middle).view(np.uint8))
        if density in (0, 1) and beyond(end, middle):  # half of the greys told nothing, so try all that are unlike it
            density = _density(extreme, beyond(channel, end).view(np.uint8))
        densities.append(density)
    if sum(densities) >= _HOPELESS:  # in a picture that is nearly all white, salt does not show
        densities = [min(densities)] * 2
    grey = 1 - (extremes[0] | extremes[1])
    unlike = [grey & distant.view(np.uint8) for distant in (channel > dark, channel < bright)]

    def explained(densities: list[float]) -> np.ndarray:
        found = np.zeros(channel.shape, np.uint8)
        for extreme, distant, density in zip(extremes, unlike, densities, strict=True):
            if density and sum(densities) < _HOPELESS:
                found |= _false(extreme, grey, distant, density, 1 - sum(densities))
        return found

    found = explained(densities)
    # Noise on a part of the image is denser there than the whole image's density explains.
    calm: np.ndarray = (cv2.morphologyEx(channel, cv2.MORPH_GRADIENT, _CROSS) < _CALM * (white - black)).view(np.uint8)
    amid: list[np.ndarray] = [calm & cv2.erode(distant, _CROSS) for distant in unlike]
    if (patches := _patches([a & extreme for a, extreme in zip(amid, extremes, strict=True)], found)) is not None:
        judged = patches & (amid[0] | amid[1])
        share = cv2.countNonZero(judged & ~grey) / max(cv2.countNonZero(judged), 1)
        found |= explained([min(_MARGIN * share, 0.8) / 2] * 2) & cv2.dilate(patches, _PATCH)
    for extreme, level in zip(extremes, (black, white), strict=True):
        if (grain := _grain(channel, grey, level, float(middle), white - black)) is not None:
            found &= ~(extreme & grain)
    return found.view(bool)


def find_impulses(image: np.ndarray) -> np.ndarray:
    """Mark the samples that impulse noise has probably replaced.

    Only the image's lowest and highest value can be impulses. The density of each is measured per channel, over the
    whole image and again in any patches where lone pixels of both are left.

    Parameters
    ----------
    image : ndarray, shape (H, W) or (H, W, 3)
        Finite values, at any gain.

    Returns
    -------
    ndarray of bool
        Of the same shape.

    Examples
    --------
    >>> page = np.full((40, 40), 200, np.uint8)
    >>> page[:, 20:] = page[15, 5] = 0
    >>> np.argwhere(find_impulses(page)).tolist()
    [[15, 5]]
    """
    black, white = float(image.min()), float(image.max())
    found = np.zeros(image.shape, bool)
    if black < white and min(image.shape[:2]) > 1:
        for index, channel in enumerate(np.moveaxis(np.atleast_3d(image), 2, 0)):
            np.atleast_3d(found)[..., index] = _in_channel(np.ascontiguousarray(channel), black, white)
    return found
