import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from cellpulse.images import to_grey
from cellpulse.images.color_scenes import color_scene, tinted


@given(st.floats(0, 1), st.floats(-2, 2), st.floats(0, 0.5))
def test_a_tint_keeps_its_luma_and_lies_at_its_chroma(luma, hue, chroma):
    colour = tinted(luma, hue, chroma)
    assert to_grey(colour[None, None]).item() == pytest.approx(luma)
    assert np.linalg.norm(colour - luma) == pytest.approx(chroma)


@given(st.integers(0, 2**32))
def test_colours_are_distinct_and_change_only_at_the_true_edges(seed):
    image, edges = color_scene((40, 56), seed)
    assert pdist(np.unique(image.reshape(-1, 3), axis=0)).min() >= 0.15
    assert set(to_grey(image).round(9).flat) <= {0.3, 0.5, 0.7}
    changes = (image[1:] != image[:-1]).any(axis=2)
    assert changes.any() and (edges[1:] | edges[:-1])[changes].all()


def test_options_keep_the_scene():
    clean, edges = color_scene((64, 64), 1)
    assert (color_scene((64, 64), 1, noise=0.02)[0] - clean).std() == pytest.approx(0.02, rel=0.05)
    for option in ("shading", "blur"):
        image, same_edges = color_scene((64, 64), 1, **{option: 0.5})
        assert (same_edges == edges).all() and 0 < np.abs(image - clean).mean() < 0.1
    with pytest.raises(ValueError, match="negative"):
        color_scene((64, 64), blur=-1)
