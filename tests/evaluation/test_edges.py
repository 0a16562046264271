import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from skimage.filters import sobel

from cellpulse.evaluation.edges import best_threshold, edge_map, pratt, two_valued_alpha
from cellpulse.images.shapes import grey_scene
from tests.evaluation import color_reference as reference

maps = arrays(bool, (6, 9)).filter(np.any)
LINE = np.tile(np.arange(9) == 2, (5, 1))


@given(maps, maps, st.one_of(st.floats(0.01, 10), arrays(float, (6, 9), elements=st.sampled_from([0.2, 1.0]))))
def test_pratt_matches_its_formula(found, truth, alpha):
    merit = pratt(found, truth, alpha)
    assert merit == pytest.approx(reference.pratt(found, truth, alpha))
    assert (merit == 1) == (found == truth).all()


def test_pratt_on_lines():
    assert pratt(np.roll(LINE, 3, axis=1), LINE) == pytest.approx(0.5)
    assert pratt(255 * (LINE | np.roll(LINE, 1, axis=1)), LINE) == pytest.approx(0.95)
    assert [pratt(LINE, 0 * LINE), pratt(0 * LINE, LINE), pratt(0 * LINE, 0 * LINE)] == [0, 0, 1]


def test_only_isolated_points_and_short_branches_get_the_low_alpha():
    found = np.zeros((20, 40), bool)
    found[5, :] = found[5:11, 20] = found[15, 3] = True
    found[[14, 15, 15, 16], [30, 29, 31, 30]] = True  # a closed outline has no free end
    assert np.argwhere(two_valued_alpha(found) == 0.2).tolist() == [[7, 20], [8, 20], [9, 20], [10, 20], [15, 3]]


def test_edge_map_is_one_pixel_wide():
    strength = np.tile([0, 0.1, 0.6, 0.9, 0.6, 0.1, 0], (12, 1))
    assert edge_map(strength, 0.5)[2:-2].tolist() == [[False, False, False, True, False, False, False]] * 8


def test_best_threshold_is_near_an_exhaustive_search_and_free_of_units():
    images, truths = zip(*(grey_scene((64, 64), seed, noise=0.03) for seed in range(2)), strict=True)
    strengths = [sobel(image) for image in images]

    def merit(threshold):
        return np.mean([pratt(edge_map(s, threshold), truth) for s, truth in zip(strengths, truths, strict=True)])

    threshold = best_threshold(strengths, truths)
    assert merit(threshold) > max(map(merit, np.linspace(0.005, 0.3, 100))) - 0.01
    assert best_threshold([1000 * s for s in strengths], truths) == pytest.approx(1000 * threshold)


def test_a_silent_detector_finds_nothing():
    assert not edge_map(0 * LINE, best_threshold([0 * LINE], [LINE])).any()


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (pratt, (LINE, LINE.T), "shape"),
        (pratt, (LINE[0], LINE[0]), "must be 2-D"),
        (pratt, (LINE * np.nan, LINE), "found holds NaN"),
        (pratt, (np.ma.masked_equal(LINE, 1), LINE), "found has masked values"),
        (pratt, (LINE, LINE, 0), "positive"),
        (pratt, (LINE, LINE, [1, 2]), "a number or a map"),
        (best_threshold, ([], []), "at least one"),
        (best_threshold, ([LINE], [LINE.T]), "same shape"),
        (best_threshold, ([LINE], [LINE], -1), "positive"),
    ],
)
def test_bad_input_is_refused(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)
