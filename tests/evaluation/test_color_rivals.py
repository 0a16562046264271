import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numba import njit
from scipy import ndimage
from skimage.color import rgb2lab

from cellpulse.evaluation.color_windows import robust_gradient, vector_dispersion
from cellpulse.evaluation.compass import _transport, compass
from cellpulse.images import read_image
from cellpulse.paths import bundled_images
from tests.evaluation import color_reference as reference

DETECTORS = [vector_dispersion, robust_gradient, compass]
PHOTOGRAPH = read_image(bundled_images()["astronaut"]) / 255
RED, BLUE = np.array([0.8, 0.2, 0.2]), np.array([0.5, 0.3, 0.6])

small = st.tuples(st.integers(1, 4), st.integers(1, 4), st.just(3))
full_of_ties = arrays(np.int64, small, elements=st.integers(0, 3), fill=st.nothing()).map(lambda levels: levels / 3)


@njit
def transport(masses, cost):
    """The solver has no entry of its own from Python."""
    count = len(masses)
    work, links = np.empty((count + 3, count)), np.empty((5, count), np.int64)
    return _transport(masses.reshape(count, 1), 0, count, cost, work, links)


def noise(*shape):
    return np.random.default_rng(0).random(shape)


@pytest.mark.parametrize(
    "image", [noise(2, 131, 3), PHOTOGRAPH[100:108, 195:204]], ids=["several strips", "photograph"]
)
def test_window_detectors_match_their_definitions(image):
    np.testing.assert_allclose(vector_dispersion(image), reference.vector_dispersion(image, 7, 10, 5), atol=1e-12)
    np.testing.assert_allclose(robust_gradient(image), reference.robust_gradient(image, 8, 5), atol=1e-12)


@given(full_of_ties, st.sampled_from([3, 5]), st.integers(1, 9), st.integers(1, 9))
def test_dispersion_breaks_ties_in_reading_order(image, size, k, central):
    expected = reference.vector_dispersion(image, k, central, size)
    np.testing.assert_allclose(vector_dispersion(image, k=k, central=central, size=size), expected, atol=1e-12)


@given(full_of_ties, st.sampled_from([3, 5]), st.integers(0, 3))
def test_gradient_breaks_ties_in_reading_order(image, size, s):
    expected = reference.robust_gradient(image, s, size)
    np.testing.assert_allclose(robust_gradient(image, s=s, size=size), expected, atol=1e-12)


@pytest.mark.parametrize(("s", "size"), [(0, 3), (8, 5), (40, 15)])
def test_gradient_of_grey_is_a_difference_of_rank_filters(s, size):
    grey = noise(9, 20)
    high, low = (ndimage.rank_filter(grey, rank, size, mode="nearest") for rank in (-1 - s, s))
    np.testing.assert_allclose(robust_gradient(grey, s=s, size=size), np.sqrt(3) * (high - low), atol=1e-12)


@pytest.mark.parametrize("detector", [vector_dispersion, robust_gradient])
def test_a_step_gives_its_contrast_on_both_sides_and_a_line_nothing(detector):
    image = np.tile(RED, (6, 16, 1))
    image[:, 3] = image[:, 11:] = BLUE
    expected = np.isin(np.arange(16), [10, 11]) * np.linalg.norm(RED - BLUE)
    np.testing.assert_allclose(detector(image), np.tile(expected, (6, 1)), atol=1e-12)


@given(st.integers(2, 14), st.integers(0, 2**32), st.booleans())
def test_transport_matches_a_linear_programme_and_opencv(count, seed, degenerate):
    random = np.random.default_rng(seed)
    points = 10.0 * random.integers(0, 3, (count, 3)) if degenerate else random.normal(0, 10, (count, 3))
    masses = random.integers(1, 4, (2, count)) if degenerate else random.random((2, count))
    first, second = masses / masses.sum(axis=1, keepdims=True)
    cost = 1 - np.exp(-np.linalg.norm(points[:, None] - points, axis=2) / 14)
    ours = transport(first - second, cost)
    assert ours == pytest.approx(reference.earth_movers_distance(first, second, cost), abs=1e-8)
    if not degenerate:
        signatures = (mass.astype(np.float32)[:, None] for mass in (first, second))
        assert ours == pytest.approx(cv2.EMD(*signatures, cv2.DIST_USER, cost.astype(np.float32))[0], abs=1e-4)


@pytest.mark.parametrize(
    ("image", "sigma", "clusters", "least_scatter"),
    [(noise(4, 4, 3), 0.94, 10, 100), (PHOTOGRAPH[100:104, 215:224], 0.94, 10, 100), (noise(3, 3, 3), 0.6, 4, 1)],
    ids=["noise", "photograph with tied diameters", "small disc"],
)
def test_compass_matches_its_definition(image, sigma, clusters, least_scatter):
    expected = reference.compass(image, sigma, clusters, least_scatter)
    assert expected.max() > 0.2
    ours = compass(image, sigma=sigma, clusters=clusters, least_scatter=least_scatter)
    np.testing.assert_allclose(ours, expected, atol=2e-5)


def test_compass_gives_a_step_its_ground_cost_at_the_corner():
    image = np.tile(RED, (3, 10, 1))
    image[:, 5:] = BLUE
    strength = compass(image)[1]
    assert strength[4] == pytest.approx(1 - np.exp(-np.linalg.norm(rgb2lab(RED) - rgb2lab(BLUE)) / 14))
    np.testing.assert_allclose(strength[:4], strength[8:4:-1], atol=1e-9)


def test_compass_sees_halves_of_equal_mean_and_unequal_distribution():
    image = np.full((8, 8), 0.47)  # about L = 50, the mean of black and white
    image[:, 4:] = np.indices((8, 4)).sum(axis=0) % 2
    assert compass(image)[3, 3] > 0.9


@pytest.mark.parametrize("detector", DETECTORS)
def test_threads_and_storage_do_not_change_the_result(detector, monkeypatch):
    grey = (noise(37, 40) * 255).astype(np.uint8)
    monkeypatch.setenv("CELLPULSE_THREADS", "1")
    expected = detector(grey)
    monkeypatch.setenv("CELLPULSE_THREADS", "3")
    np.testing.assert_array_equal(detector(np.asfortranarray(np.dstack([grey / 255] * 3))), expected)


@pytest.mark.parametrize("detector", DETECTORS)
@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (6, 5, 3)])
def test_a_constant_image_has_no_strength(detector, shape):
    np.testing.assert_allclose(detector(np.full(shape, 0.3)), np.zeros(shape[:2]), atol=1e-15)


@pytest.mark.parametrize(
    ("detector", "options", "message"),
    [
        (vector_dispersion, {"k": 0}, "k must"),
        (vector_dispersion, {"size": 3}, "central must be a whole number from 1 to 9"),
        (vector_dispersion, {"size": 4}, "odd"),
        (robust_gradient, {"s": 12}, "s must be a whole number from 0 to 11"),
        (robust_gradient, {"s": 1.5}, "s must"),
        (robust_gradient, {"size": 17}, "size must"),
        (compass, {"sigma": 0}, "sigma must"),
        (compass, {"sigma": np.nan}, "sigma must"),
        (compass, {"clusters": 1}, "clusters must"),
        (compass, {"least_scatter": 0}, "least_scatter must"),
    ],
)
def test_bad_settings_are_refused(detector, options, message):
    with pytest.raises(ValueError, match=message):
        detector(noise(4, 4, 3), **options)
