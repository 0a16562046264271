import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import morphology

from cellpulse.images.thinning import thin

shapes = st.tuples(st.integers(1, 40), st.integers(1, 40))
seeds = st.integers(0, 2**32 - 1)


@given(shapes, seeds, st.floats(0, 1))
def test_thinning_agrees_with_scikit_image(shape, seed, density):
    mask = np.random.default_rng(seed).random(shape) < density
    np.testing.assert_array_equal(thin(mask), morphology.thin(mask))


def test_thinning_agrees_with_scikit_image_on_thick_shapes():
    seeds = np.random.default_rng(0).random((90, 120)) < 0.004
    mask = morphology.dilation(seeds, morphology.disk(9))
    np.testing.assert_array_equal(thin(mask), morphology.thin(mask))


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float32])
def test_any_non_zero_value_in_any_layout_counts_and_the_input_is_kept(dtype):
    mask = np.random.default_rng(0).random((20, 30)) < 0.7
    given = np.asfortranarray(mask * 4, dtype)
    np.testing.assert_array_equal(thin(given), morphology.thin(mask))
    np.testing.assert_array_equal(given > 0, mask)
