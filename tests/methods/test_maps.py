"""The networks and statistics that the default methods share, against SciPy and plain NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from cellpulse.methods import _maps as maps

SHAPES = st.tuples(st.integers(1, 40), st.integers(1, 40))
quick = settings(max_examples=20, deadline=None, derandomize=True)


def field(shape):
    return np.random.default_rng(0).random(shape, np.float32)


@quick
@given(SHAPES, st.floats(0.3, 3))
def test_diffuse_takes_eulers_steps_of_the_heat_equation(shape, sigma):
    expected, steps = field(shape).astype(float), int(np.ceil(2 * sigma**2))
    for _ in range(steps):
        mean = ndimage.correlate(expected, np.outer([1, 2, 1], [1, 2, 1]) / 16, mode="nearest")
        expected += 2 * sigma**2 / steps * (mean - expected)
    np.testing.assert_allclose(maps.diffuse(field(shape), sigma), expected, atol=1e-5)


@pytest.mark.parametrize("sigma", [0.7, 2.2])
def test_diffuse_spreads_a_point_by_sigma(sigma):
    point = np.zeros((31, 31), np.float32)
    point[15, 15] = 1
    assert maps.diffuse(point, sigma).sum(axis=0) @ (np.arange(31) - 15) ** 2 == pytest.approx(sigma**2, rel=1e-4)


@pytest.mark.parametrize("shape", [(1, 1), (9, 14), (3, 2100)])
def test_slope_is_sobels_in_one_tile_or_several(shape):
    expected = np.hypot(*(ndimage.sobel(field(shape), axis, mode="nearest") / 8 for axis in (0, 1)))
    np.testing.assert_allclose(maps.slope(field(shape)), expected, atol=1e-6)


@quick
@given(SHAPES, st.integers(1, 7))
def test_shrink_averages_blocks(shape, factor):
    padded = np.pad(field(shape), [(0, -length % factor) for length in shape], "edge")
    expected = padded.reshape(len(padded) // factor, factor, -1, factor).mean(axis=(1, 3))
    np.testing.assert_allclose(maps.shrink(field(shape), factor), expected, atol=1e-6)


def test_enlarge_puts_a_ramp_back_in_its_place():
    ramp = np.add.outer(np.arange(22), 2 * np.arange(31)).astype(np.float32)
    back = maps.enlarge(maps.shrink(ramp, 4), 4, ramp.shape)
    np.testing.assert_allclose(back[2:-4, 2:-5], ramp[2:-4, 2:-5], atol=1e-4)


def test_statistics_ignore_outliers_and_a_periodic_pattern():
    values = np.random.default_rng(0).normal(3, 2, (400, 400))
    values[::100] = 1e6
    assert maps.centre_and_spread(maps.sample(values)) == pytest.approx((3, 2), abs=0.1)
    assert maps.sample(np.tile([0.0, 1.0], (400, 200))).mean() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("scale", [1e-300, 1.0, 1.7e308])
def test_stretched_grey_spans_0_to_1_at_any_scale(scale):
    np.testing.assert_allclose(maps.stretched_grey(scale * np.array([[-1.0, 0.0, 1.0]])), [[0, 0.5, 1]])
