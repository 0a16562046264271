import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score, jaccard_score

from cellpulse.evaluation.masks import dice, iou


@given(st.integers(0, 2**32), st.floats(0, 1), st.floats(0, 1))
def test_overlaps_agree_with_scikit_learn(seed, share, true_share):
    found, truth = np.random.default_rng(seed).random((2, 7, 9)) < np.reshape([share, true_share], (2, 1, 1))
    assert dice(found, truth) == pytest.approx(f1_score(truth.ravel(), found.ravel(), zero_division=1))
    assert iou(found, truth) == pytest.approx(jaccard_score(truth.ravel(), found.ravel(), zero_division=1))


@pytest.mark.parametrize("measure", [dice, iou])
def test_empty_masks_and_bad_ones(measure):
    assert (measure([False], [False]), measure([False], [True])) == (1, 0)
    with pytest.raises(ValueError, match="shape"):
        measure([[True, False]], [[True], [False]])
    with pytest.raises(ValueError, match="must be bool"):
        measure([0, 255], [False, True])
