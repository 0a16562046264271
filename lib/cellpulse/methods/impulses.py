"""Tell impulses from real black and white, by statistics that the image itself supplies.

Noise strikes a pixel regardless of its neighbours. So if white is far more common in some kind of neighbourhood than
the noise density explains, the white pixels found there are real.
"""

import math

import cv2
import numpy as np

_RING = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)
_CROSS = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], np.uint8)
_SAMPLE = 1 << 16  # pixels from which a statistic of the whole image is taken
_ENOUGH = 2000  # pixels from which a density is read to about 0.01
_HOPELESS = 0.98  # beyond this density nothing is left to restore from, and the pattern is taken as meant
_DOUBT = 0.3  # a pixel is kept only if it is less likely than this to be wrong
_ALIKE_LEVELS = (0.15, 0.35, 0.55, 0.75, 0.95)
_GREY_LEVELS = (1e-9, 0.25, 0.6)


def _density(extreme: np.ndarray, near: np.ndarray) -> float:
    """How often `extreme` holds where no neighbour is `near` it, plus a standard error; 1 if it cannot be told.

    Both arrays hold 0 or 1.
    """
    for neighbours in (_RING, _CROSS):
        apart = 1 - cv2.dilate(near, neighbours)
        count = cv2.countNonZero(apart)
        if count >= max(near.size / 500, min(near.size / 16, _ENOUGH)):
            share = cv2.countNonZero(apart & extreme) / count
            return share + share * math.sqrt((1 - share) / count)
    return 1.0


def _neighbours(marked: np.ndarray, radius: int) -> np.ndarray:
    """The number of marked pixels in each hollow window; it fits in uint8 up to a radius of 7."""
    return cv2.boxFilter(marked, -1, (2 * radius + 1,) * 2, normalize=False, borderType=cv2.BORDER_REFLECT_101) - marked


def _false(extreme: np.ndarray, grey: np.ndarray, own: float, total: float) -> np.ndarray:
    """Those `extreme` pixels that noise of density `own`, out of `total` for both extremes, may well explain."""
    spared = 1 - total
    radius = min(7, math.ceil(1.1 / spared))
    shares = np.arange(256) / ((2 * radius + 1) ** 2 - 1)
    alike = np.digitize((shares - own) / spared, _ALIKE_LEVELS).astype(np.uint8)
    greyness = np.digitize(shares / spared, _GREY_LEVELS).astype(np.uint8)
    # One of 9 x 6 x 4 kinds of neighbourhood. None of the three counts may include the pixel itself.
    kind = _neighbours(extreme, 1)
    kind += cv2.LUT(_neighbours(extreme, radius), 9 * alike)
    kind += cv2.LUT(_neighbours(grey, radius), 54 * greyness)
    seen, hits = (cv2.calcHist([kind], [0], where, [256], [0, 256]).astype(float).ravel() for where in (None, extreme))
    # If a share s of a kind is really extreme, own + spared * s look so, and own * (1 - s) of those are wrong.
    least_real = own * (1 - _DOUBT) / (own + _DOUBT * spared)
    by_chance = 3 * np.sqrt(seen * own * (1 - own)) + 2
    real = hits > seen * (own + spared * least_real) + by_chance
    return cv2.LUT(kind, (~real).astype(np.uint8)) & extreme


def sample(image: np.ndarray) -> np.ndarray:
    """Evenly spaced rows of `image`, enough for its statistics."""
    return image[:: 1 + image.shape[0] * image.shape[1] // _SAMPLE]


def _in_channel(channel: np.ndarray, black: float, white: float) -> np.ndarray:
    some = sample(channel)
    between = some[(some > black) & (some < white)]
    middle = np.partition(between, between.size // 2)[between.size // 2] if between.size else None
    extremes = [(channel == level).view(np.uint8) for level in (black, white)]
    near = extremes if middle is None else [(channel < middle).view(np.uint8), (channel > middle).view(np.uint8)]
    densities = list(map(_density, extremes, near))
    if sum(densities) >= _HOPELESS:  # in a picture that is nearly all white, salt does not show
        densities = [min(densities)] * 2
    found = np.zeros(channel.shape, np.uint8)
    if 0 < sum(densities) < _HOPELESS:
        grey = 1 - (extremes[0] | extremes[1])
        for extreme, density in zip(extremes, densities, strict=True):
            if density:
                found |= _false(extreme, grey, density, sum(densities))
    return found.view(bool)


def find_impulses(image: np.ndarray) -> np.ndarray:
    """Mark the samples that impulse noise has probably replaced.

    Only the image's lowest and highest value can be impulses. The density of each is measured per channel, and taken
    to be the same all over the image.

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
    >>> page = np.full((20, 20), 200, np.uint8)
    >>> page[5:10, 5:10] = page[15, 15] = 0
    >>> np.argwhere(find_impulses(page)).tolist()
    [[15, 15]]
    """
    black, white = image.min(), image.max()
    found = np.zeros(image.shape, bool)
    if black < white and min(image.shape[:2]) > 1:
        for index, channel in enumerate(np.moveaxis(np.atleast_3d(image), 2, 0)):
            np.atleast_3d(found)[..., index] = _in_channel(np.ascontiguousarray(channel), black, white)
    return found
