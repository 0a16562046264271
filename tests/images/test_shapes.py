import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from skimage.segmentation import find_boundaries

from cellpulse.images.shapes import boundaries, grey_scene, random_labels


def test_a_boundary_lies_inside_the_larger_label():
    assert boundaries(np.array([[0, 0, 2, 2, 1, 1]])).tolist() == [[False, False, True, True, False, False]]


@given(st.integers(32, 70), st.integers(32, 70), st.integers(0, 999))
def test_both_sides_make_the_thick_boundary(height, width, seed):
    labels = random_labels((height, width), seed)
    assert labels.shape == (height, width)
    assert len(np.unique(labels)) > 3
    np.testing.assert_array_equal(boundaries(labels) | boundaries(-labels), find_boundaries(labels, mode="thick"))


def test_noise_leaves_the_scene_alone():
    clean, edges = grey_scene((60, 80), 1)
    noisy, same = grey_scene((60, 80), 1, noise=0.01)
    np.testing.assert_array_equal(edges, same)
    np.testing.assert_array_equal(edges, boundaries(clean))
    assert 0.009 < (noisy - clean).std() < 0.011
    assert not np.array_equal(clean, grey_scene((60, 80), 2)[0])
