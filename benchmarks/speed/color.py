"""Paper 2's colour network and its three rivals, each beside the same detector written from NumPy and OpenCV."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations

import cv2
import numpy as np
from skimage.color import rgb2lab

from benchmarks.timing import SHAPES, Row, medians
from cellpulse.cnn.color import color_edges
from cellpulse.evaluation.color_windows import robust_gradient, vector_dispersion
from cellpulse.evaluation.compass import compass
from cellpulse.images import read_image, to_unit
from cellpulse.paths import bundled_images
from cellpulse.threads import thread_map
from tests.evaluation.color_reference import binary_split, peak, wedges

PLACES = list(np.ndindex(5, 5))
PAIRS = list(combinations(range(25), 2))
APART = np.array([[not {*pair} & {*other} for other in PAIRS] for pair in PAIRS])


def rows() -> Iterator[Row]:
    for dtype in (np.uint8, np.float32):
        for shape in SHAPES:
            image = _photograph(shape) if dtype is np.uint8 else to_unit(_photograph(shape), dtype=dtype)
            work = f"Colour network, {image.dtype}"
            yield _beside(work, color_edges, "OpenCV", _network, image, least_bytes=image.nbytes + image.size // 3)
    for work, ours, library, peer, shapes in (
        ("Vector dispersion", vector_dispersion, "NumPy", partial(_in_bands, _dispersion), SHAPES[:3]),
        ("Robust gradient", robust_gradient, "NumPy", partial(_in_bands, _gradient), SHAPES[:3]),
        ("Compass operator", compass, "NumPy and cv2.EMD", _compass, SHAPES[:1]),
    ):
        for shape in SHAPES[:4]:
            image = to_unit(_photograph(shape))
            if shape in shapes:
                yield _beside(work, ours, library, peer, image)
            else:
                yield Row(work, shape, *medians(partial(ours, image), least=1))


def _photograph(shape: tuple[int, int]) -> np.ndarray:
    """The astronaut from her face on, mirrored to fill `shape`."""
    photo = read_image(bundled_images()["astronaut"])
    mirrored = np.pad(photo, ((0, shape[0]), (0, shape[1]), (0, 0)), "symmetric")
    return mirrored[100 : 100 + shape[0], 180 : 180 + shape[1]].copy()


def _beside(work: str, ours: Callable, library: str, peer: Callable, image: np.ndarray, **more: int) -> Row:
    np.testing.assert_allclose(ours(image), peer(image), atol=1e-4)
    seconds, peer_seconds = medians(partial(ours, image), partial(peer, image))
    return Row(work, image.shape[:2], seconds, library, peer_seconds, **more)


def _network(image: np.ndarray) -> np.ndarray:
    """In bands that fit the cache, on every core. Each pair of neighbours is compared once, and bytes stay whole."""
    padded, width = cv2.copyMakeBorder(image, 1, 1, 1, 1, cv2.BORDER_REPLICATE), image.shape[1]
    depth, limit = (cv2.CV_16U, np.uint16(25.5**2)) if image.dtype == np.uint8 else (cv2.CV_32F, np.float32(0.1**2))
    step = 2**16 // width

    def band(top: int) -> np.ndarray:
        part = padded[top : top + step + 2]
        counts = np.zeros((height := len(part) - 2, width), np.uint8)
        for down, right in (0, 1), (1, 0), (1, 1), (1, -1):
            left, end = max(right, 0), width + 1 + max(-right, 0)
            moved = part[1 : height + 1 + down, 1 - left + right : end + right]
            change = cv2.absdiff(part[1 - down : -1, 1 - left : end], moved)
            unlike = (cv2.transform(cv2.multiply(change, change, dtype=depth), np.ones((1, 3))) > limit).view(np.uint8)
            counts += unlike[down:, left : left + width]
            counts += unlike[:height, left - right : left - right + width]
        return counts >= 3

    return np.vstack(thread_map(band, range(0, len(image), step)))


def _in_bands(detector: Callable[..., np.ndarray], image: np.ndarray) -> np.ndarray:
    """Hand `detector` the colours and squared distances of a few rows of windows at a time, on every core.

    The 300 pairs of a window have only 40 displacements, so each of those is measured once.
    """
    padded, width = np.pad(image, ((2, 6), (6, 6), (0, 0)), "edge"), image.shape[1]

    def band(top: int) -> np.ndarray:
        height = min(16, len(image) - top)
        part, maps = padded[top : top + height + 8], {}
        for down, right in {(PLACES[b][0] - PLACES[a][0], PLACES[b][1] - PLACES[a][1]) for a, b in PAIRS}:
            step = part[: height + 4, 4:-4] - part[down : down + height + 4, 4 + right : width + 8 + right]
            maps[down, right] = np.einsum("ijk,ijk->ij", step, step)
        ends = ((PLACES[a], PLACES[b]) for a, b in PAIRS)
        squares = [maps[k - i, m - j][i : i + height, j : j + width] for (i, j), (k, m) in ends]
        colours = [part[i : i + height, 4 + j : 4 + j + width] for i, j in PLACES]
        return detector(np.reshape(colours, (25, -1, 3)), np.reshape(squares, (300, -1))).reshape(height, width)

    return np.vstack(thread_map(band, range(0, len(image), 16)))


def _dispersion(colours: np.ndarray, squares: np.ndarray) -> np.ndarray:
    sums = np.zeros(colours.shape[:2])
    for (a, b), distances in zip(PAIRS, np.sqrt(squares), strict=True):
        sums[a] += distances
        sums[b] += distances
    ranked = colours[np.rint(sums * 2**30).argsort(axis=0, kind="stable"), np.arange(sums.shape[1])]
    return np.linalg.norm(ranked[-7:] - ranked[:10].mean(axis=0), axis=2).min(axis=0)


def _gradient(colours: np.ndarray, squares: np.ndarray) -> np.ndarray:
    keys = np.rint(squares.T * 255**2).astype(np.int32, order="C")  # exact for 8-bit colours
    for _ in range(8):
        keys *= APART[keys.argmax(axis=1)]
    return np.sqrt(keys.max(axis=1)) / 255


def _compass(image: np.ndarray) -> np.ndarray:
    offsets, weights = np.array(list(wedges(0.94))), np.array(list(wedges(0.94).values()))
    halves = np.array([np.roll(weights, -w, axis=1)[:, :12].sum(axis=1) for w in range(24)]) / (weights.sum() / 2)
    lab, strength = np.pad(rgb2lab(image), ((3, 3), (3, 3), (0, 0)), "edge"), np.zeros(image.shape[:2])
    for i, j in np.ndindex(strength.shape):
        disc = lab[offsets[:, 0] + i + 3, offsets[:, 1] + j + 3]
        if len(centres := binary_split(disc, 10, 100)) > 1:
            members = np.eye(len(centres))[np.linalg.norm(disc[:, None] - centres, axis=2).argmin(axis=1)]
            masses = (halves @ members).astype(np.float32)[..., None]
            cost = (1 - np.exp(-np.linalg.norm(centres[:, None] - centres, axis=2) / 14)).astype(np.float32)
            ring = [cv2.EMD(masses[w], masses[w + 12], cv2.DIST_USER, cost)[0] for w in range(12)]
            strength[i, j] = peak(ring, tie=1e-6)
    return strength
