import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import pearsonr

from cellpulse.evaluation.fidelity import correlation, snr


@given(st.integers(0, 99))
def test_both_measures_follow_their_definitions_on_bytes(seed):
    output, clean = np.random.default_rng(seed).integers(0, 256, (2, 6, 7), np.uint8)
    y, s = output.ravel().tolist(), clean.ravel().tolist()
    ratio = sum(a * a for a in y) / sum((a - b) ** 2 for a, b in zip(y, s, strict=True))
    assert snr(output, clean) == pytest.approx(10 * math.log10(ratio))
    assert snr(output / 255, clean / 255) == pytest.approx(snr(output, clean))
    assert correlation(output, clean) == pytest.approx(pearsonr(y, s).statistic)


def test_perfect_black_and_constant_images():
    assert snr([[0, 0]], [[0, 0]]) == math.inf
    assert snr([[0, 0]], [[1, 0]]) == -math.inf
    assert correlation([[3, 3]], [[3, 3]]) == 1
    assert correlation([[3, 3]], [[3, 4]]) == 0


@pytest.mark.parametrize("measure", [snr, correlation])
def test_unlike_shapes_and_nan_are_refused(measure):
    with pytest.raises(ValueError, match="shape"):
        measure([[1, 2]], [[1], [2]])
    with pytest.raises(ValueError, match="NaN"):
        measure([[1, np.nan]], [[1, 2]])
