import numpy as np
import pytest
from scipy import ndimage

from cellpulse.images.fabric import DEFECTS, fabric


@pytest.mark.parametrize("defect", DEFECTS)
@pytest.mark.parametrize("shape", [(96, 96), (128, 301)])
def test_the_truth_is_where_the_cloth_differs_from_a_clean_one(defect, shape):
    for seed in range(5):
        (image, truth), (clean, nothing) = fabric(shape, defect, rng=seed), fabric(shape, None, rng=seed)
        assert image.shape == truth.shape == shape and 0 <= image.min() < image.max() <= 1
        assert 0.008 < truth.mean() < 0.035 and not nothing.any()
        assert ((clean - image if defect == "stain" else image - clean)[truth] > 0.05).all()
        assert (image != clean)[~ndimage.binary_dilation(truth, iterations=3)].mean() < 1e-3


def test_a_seed_gives_one_cloth():
    np.testing.assert_array_equal(fabric(rng=3)[0], fabric(rng=np.random.default_rng(3))[0])
    assert not np.array_equal(fabric(rng=3)[0], fabric(rng=4)[0])


def test_the_light_and_the_noise_have_the_stated_size():
    even = fabric(defect=None, lighting=0, noise=0)[0]
    light = fabric(defect=None, lighting=0.3, noise=0)[0] / even
    assert (light.min(), light.max()) == pytest.approx((0.7, 1.3))
    assert (fabric(defect=None, lighting=0, noise=0.03)[0] - even).std() == pytest.approx(0.03, rel=0.02)


@pytest.mark.parametrize(
    "arguments", [{"defect": "tear"}, {"shape": (16, 64)}, {"lighting": 1}, {"noise": -1}, {"noise": np.nan}]
)
def test_a_bad_argument_is_named(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        fabric(**arguments)
