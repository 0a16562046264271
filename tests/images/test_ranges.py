import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from cellpulse.images import as_picture, to_grey, to_signed, to_unit
from cellpulse.images.ranges import unit_grey

LEVELS = np.arange(256, dtype=np.uint8).reshape(16, 16)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_level_is_the_same_in_every_type(dtype):
    expected = (LEVELS / 255).astype(dtype)
    for image in LEVELS, LEVELS * np.uint16(257), (LEVELS * np.uint16(257)).astype(">u2"), LEVELS / 255:
        assert_array_equal(to_unit(image, dtype=dtype), expected, strict=True)
    for image, value_range in (LEVELS.tolist(), (0, 255)), (np.int16(LEVELS) * 257 + np.int16(-32768), (-32768, 32767)):
        assert_array_equal(to_unit(image, value_range, dtype), expected, strict=True)


@given(arrays(np.int32, (3, 4)), st.integers(0, 99), st.integers(1, 99))
def test_any_range_that_holds_the_data_maps_linearly(image, below, above):
    black, white = int(image.min()) - below, int(image.max()) + above
    assert_allclose(to_unit(image, (black, white)), (image.astype(float) - black) / (white - black))


def test_the_result_is_a_new_array_within_bounds():
    image = np.array([[-1e-9, 1 + 1e-9]])
    assert to_unit(image).tolist() == [[0, 1]]
    assert image[0, 1] > 1


@pytest.mark.parametrize(
    ("image", "value_range"),
    [
        (np.int64(LEVELS), None),
        (np.float32(LEVELS), None),
        (LEVELS * np.uint16(16), None),
        (LEVELS / 128 - 1, None),
        (LEVELS, (0, 100)),
        (LEVELS, (255, 0)),
        (LEVELS, (0, np.inf)),
        (LEVELS, 255),
    ],
)
def test_the_range_is_never_guessed(image, value_range):
    with pytest.raises(ValueError, match="value_range"):
        to_unit(image, value_range)


def test_transparency_is_laid_over_white():
    assert as_picture(np.uint8([[[10, 20, 30, 255], [10, 20, 30, 0], [0, 0, 255, 51]]])).tolist() == [
        [[10, 20, 30], [255, 255, 255], [204, 204, 255]]
    ]
    assert_allclose(as_picture([[[0, 0.5, 1, 0.5]]]), [[[0.5, 0.75, 1]]])
    assert as_picture([[[10, 20, 30, 255]]]).tolist() == [[[10, 20, 30]]]


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (Image.fromarray(LEVELS).convert("P"), "Pillow"),
        (np.ma.masked_less(LEVELS, 9), "masked"),
        ([[1, 2], [3]], "differ in length"),
        ("photo.png", "read_image"),
        (np.zeros(5), "shape"),
        (np.zeros((5, 5, 2)), "channels"),
    ],
)
def test_what_is_no_picture_is_refused(image, cause):
    with pytest.raises(ValueError, match=cause):
        as_picture(image)


def test_bands_leave_no_seam():
    image = np.random.default_rng(0).random((301, 250, 4))
    assert_allclose(to_grey(image[..., :3]), image[..., :3] @ [0.299, 0.587, 0.114])
    assert_allclose(unit_grey(image[..., :3], (-1, 1)), (to_grey(image[..., :3]) + 1) / 2, atol=1e-6)
    assert_allclose(as_picture(image), 1 + (image[..., :3] - 1) * image[..., 3:])


def test_grey_and_signed():
    assert_allclose(to_grey(np.eye(3)[None]), [[0.299, 0.587, 0.114]])
    assert_array_equal(to_grey(np.dstack([LEVELS / 255] * 3)), LEVELS / 255)
    assert to_signed(np.array([0, 0.5, 1])).tolist() == [-1, 0, 1]
