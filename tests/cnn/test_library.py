"""Each template of the library against the same operation done without a network. True is black."""

import runpy

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from cellpulse.cnn import library, simulate
from cellpulse.images import read_image
from cellpulse.paths import BUNDLE, bundled_images

CROSS, FULL = ndimage.generate_binary_structure(2, 1), np.ones((3, 3), bool)
RING = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]])


def black_neighbours(p, mode="constant"):
    return ndimage.correlate(p.astype(int), RING, mode=mode)


def moved_right(p):
    return ndimage.shift(p, (0, 1), order=0, mode="nearest")


def matches(pattern):
    """`pattern` is three rows of # for black, . for white and ? for either."""
    cells = np.array([list(row) for row in pattern.split()])
    return lambda p: ndimage.binary_hit_or_miss(np.pad(p, 1), cells == "#", cells == ".")[1:-1, 1:-1]


def differences(p):
    return np.abs(np.lib.stride_tricks.sliding_window_view(np.pad(p, 1, "edge"), (3, 3)) - p[..., None, None])


def dots(line):
    result = np.zeros_like(line)
    result[::-2][: ndimage.label(line)[1]] = True
    return result


def dots_on_diagonals(p):
    result, offsets = np.zeros_like(p), np.subtract(*np.indices(p.shape))
    for offset in np.unique(offsets):
        result[offsets == offset] = dots(p[offsets == offset])
    return result


def without_concavities(p):
    grown = p | (black_neighbours(p) >= 4)
    return p if np.array_equal(grown, p) else without_concavities(grown)


BINARY = {
    "edges": lambda p: p & ~ndimage.binary_erosion(p, FULL, border_value=1),
    "corners": lambda p: p & (black_neighbours(p) <= 3),
    "not": np.logical_not,
    "erode": lambda p: ndimage.binary_erosion(p, CROSS),
    "dilate": lambda p: ndimage.binary_dilation(p, CROSS),
    "shift-right": moved_right,
    "isolated-pixels": matches("... .#. ..."),
    "remove-isolated-pixels": lambda p: p & (black_neighbours(p) > 0),
    "junctions": lambda p: p & (black_neighbours(p, "nearest") >= 3),
    "remove-vertical-lines": matches("?.? ?#? ?.?"),
    "remove-diagonal-lines": matches(".?. ?#? .?."),
    "rising-diagonals": matches(".?# ?#? #?."),
    "bottom-edges": matches("??? ?#? ..."),
    "match-pattern": matches("#.# ?#? #.#"),
    "right-edges": matches("??? ##. ???"),
    "peel-left": lambda p: p & moved_right(p),
    "horizontal-lines": lambda p: ndimage.binary_opening(p, np.ones((1, 2))),
    "fill-holes": ndimage.binary_fill_holes,
    "shadow-left": lambda p: np.logical_or.accumulate(p[:, ::-1], axis=1)[:, ::-1],
    "fill-columns": lambda p: np.broadcast_to(p.any(axis=0), p.shape),
    "count-runs-in-rows": lambda p: np.apply_along_axis(dots, 1, p),
    "count-runs-in-columns": lambda p: np.apply_along_axis(dots, 0, p),
    "count-runs-in-diagonals": dots_on_diagonals,
    "fill-concavities": without_concavities,
}
GREY = {
    "grey-edges": lambda p: 8 * p - ndimage.correlate(p, RING, mode="nearest") > 0.5,
    "threshold": lambda p: p > 0.4,
    "low-pass": lambda p: ndimage.correlate(p, np.outer([1, 2, 1], [1, 2, 1]) / 16, mode="nearest"),
    "grey-contours": lambda p: (differences(p) > 0.18).sum(axis=(2, 3)) >= 5,
    "gradient-threshold": lambda p: differences(p).sum(axis=(2, 3)) > 1.8,
    "global-maximum": lambda p: np.full_like(p, p.max()),
}
PAIRED = {  # from an image, a second one and markers within the first: the initial state and the result
    "and": lambda p, q, marks: (q, p & q),
    "or": lambda p, q, marks: (q, p | q),
    "and-not": lambda p, q, marks: (q, q & ~p),
    "or-not": lambda p, q, marks: (q, q | ~p),
    "recall": lambda p, q, marks: (marks, ndimage.binary_propagation(marks, FULL, p)),
    "reconstruct": lambda p, q, marks: (marks, ndimage.binary_propagation(marks, FULL, p)),
    "remove-marked": lambda p, q, marks: (p & ~marks, p & ~ndimage.binary_propagation(marks, CROSS, p)),
    "masked-erase": lambda p, q, marks: (q, ndimage.binary_propagation(p & q, [[0, 0, 0], [0, 1, 1], [0, 0, 0]], q)),
}


def cases(name):
    """Noise and blobs, from nearly white to nearly black."""
    rng = np.random.default_rng(0)
    for blur in (0, 1.5):
        for black in (0.04, 0.3, 0.5, 0.7, 0.95):
            grey, other = (ndimage.gaussian_filter(rng.normal(size=(20, 27)), blur) for _ in range(2))
            grey *= 0.9 / np.abs(grey).max()
            p = grey < np.quantile(grey, black)
            if name in PAIRED:
                yield p, *PAIRED[name](p, other < 0.1, p & (rng.random(p.shape) < 0.02))
            else:
                yield (grey, None, GREY[name](grey)) if name in GREY else (p, None, BINARY[name](p))


def signed(image):
    return np.where(image, 1.0, -1.0) if image.dtype == bool else image


def test_every_template_has_an_equivalent():
    assert len(library()) == 38 and library().keys() == BINARY.keys() | GREY.keys() | PAIRED.keys()


@pytest.mark.parametrize("name", library())
def test_a_template_does_what_it_says(name):
    outcomes = set()
    for u, x0, expected in cases(name):
        outcomes.update(expected.flat)
        for dt in (None, 0.1, 1):
            np.testing.assert_allclose(simulate(name, u, x0=x0, dt=dt).output, signed(expected), rtol=0, atol=1e-7)
        single = simulate(name, signed(u).astype(np.float32), x0=x0)
        np.testing.assert_allclose(single.output, signed(expected), rtol=0, atol=1e-4)
    assert len(outcomes) > 1


@pytest.mark.parametrize("name", BINARY | PAIRED)
def test_a_template_does_the_same_on_a_larger_8_bit_mask(name):
    """At this size the image is cut into tiles, and fronts are followed cell by cell."""
    rng = np.random.default_rng(0)
    p, q = (ndimage.gaussian_filter(rng.normal(size=(190, 181)), 1.2) > 0.1 for _ in range(2))
    x0, expected = PAIRED[name](p, q, p & (rng.random(p.shape) < 0.01)) if name in PAIRED else (None, BINARY[name](p))
    assert np.array_equal(simulate(name, p * np.uint8(255), x0=x0).output > 0, expected)


@pytest.mark.parametrize("name", BINARY | GREY)
def test_one_call_settles_on_a_photograph(name):
    photo = read_image(bundled_images()["chelsea"])[::2, ::3]
    assert simulate(name, photo).output.shape == photo.shape[:2]


def test_the_gallery_is_in_step_with_the_library():
    gallery = runpy.run_path(BUNDLE / "docs" / "gallery.py")
    assert gallery["page"]() == gallery["PAGE"].read_text("utf-8"), "run docs/gallery.py"
    with Image.open(gallery["PICTURE"]) as picture:
        assert picture.info["Comment"] == gallery["fingerprint"](), "run docs/gallery.py"
