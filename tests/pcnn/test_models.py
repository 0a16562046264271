import math

import numpy as np
import pulse_coupled_nn as peer
import pytest
from skimage.filters import threshold_otsu

from cellpulse import images, pcnn
from cellpulse.paths import bundled_images
from cellpulse.pcnn import models
from tests.pcnn.reference import W6

STIMULUS = np.random.default_rng(0).uniform(0.01, 1, (37, 52))
LOPSIDED = np.random.default_rng(1).uniform(0, 0.3, (3, 5))
ZHAN = np.array([[0.1091, 0.1409, 0.1091], [0.1409, 0, 0.1409], [0.1091, 0.1409, 0.1091]])
FULL = {"f": math.exp(-0.1), "h": math.exp(-1), "g": math.exp(-0.1), "v_f": 0.5, "v_l": 0.2, "beta": 0.1, "Theta": 0}


@pytest.fixture(scope="module")
def camera():
    return images.read_image(bundled_images()["camera"])


@pytest.mark.parametrize("own_kernel", [False, True])
@pytest.mark.parametrize(
    ("ours", "theirs", "kernel", "settings"),
    [
        (models.full, peer.ClassicalPCNN, W6, FULL),
        (models.icm, peer.ICM, W6, {"f": 0.9, "g": 0.8, "Theta": 0}),
        (models.scm, peer.SCM, ZHAN, {"f": 0.2, "g": 0.9, "Theta": 1}),
    ],
    ids=["full", "icm", "scm"],
)
def test_pulse_for_pulse_with_pulse_coupled_nn(ours, theirs, kernel, settings, own_kernel):
    network = theirs(STIMULUS.shape, "gaussian", 3)
    flipped = (LOPSIDED if own_kernel else kernel)[::-1, ::-1]  # the peer convolves
    vars(network).update(settings, v_theta=20, M=flipped, W=flipped)
    expected = np.array([network.iterate(STIMULUS) for _ in range(80)], bool)
    run = pcnn.simulate(ours(kernel=LOPSIDED) if own_kernel else ours(), STIMULUS, 80, frames=True)
    assert len(set(run.signature)) > 15  # neither silent nor in unison
    np.testing.assert_array_equal(run.frames, expected)


def test_unit_linking_fires_each_neuron_once_and_captures_its_neighbours():
    alone = pcnn.simulate(models.unit_linking(beta=0), STIMULUS, 256)
    linked = pcnn.simulate(models.unit_linking(beta=0.2), STIMULUS, 256)
    np.testing.assert_array_equal(alone.first_firing, np.floor(255 * (1 - STIMULUS)) + 1)
    assert (alone.counts == 1).all() and (linked.counts == 1).all()
    assert (linked.first_firing <= alone.first_firing).all() and (linked.first_firing < alone.first_firing).any()
    assert (linked.first_firing >= 255 * (1 - 1.2 * STIMULUS)).all()  # eight neighbours help no more than one


@pytest.mark.parametrize(("base", "expected"), [(math.e, (1.2420, 2.7888, 1.3511)), (10, (0.5394, 3.0831, 1.0134))])
def test_spcnn_derives_its_parameters(camera, base, expected):
    model = models.spcnn(camera / 255, log_base=base)
    assert model.beta == pytest.approx((255 / 102 - 1) / 6)
    assert (model.potential_decay, model.threshold_gain, model.threshold_decay) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_spcnn_gives_otsus_mask_at_step_three(camera, dtype):
    stimulus = (camera / 255).astype(dtype)
    first, second, third = pcnn.simulate(models.spcnn(stimulus), stimulus, 3, frames=True).frames
    np.testing.assert_array_equal(first, camera > 0)
    assert not second.any()
    assert (third == (camera > threshold_otsu(camera))).mean() > 0.999


def test_spcnn_splits_black_from_white():
    stimulus = np.kron([[0.0, 1.0]], np.ones((6, 6)))
    third = pcnn.simulate(models.spcnn(stimulus), stimulus, 3).pulses
    np.testing.assert_array_equal(third, stimulus > 0)


def test_the_papers_models():
    greys = [[0.1, 0.3, 0.9]]
    assert pcnn.simulate(models.uncoupled(), [[110 / 255]], 12).signature.nonzero()[0].tolist() == [0, 5, 10]
    assert pcnn.simulate(models.two_parameter(0, 0.2), greys, 4).counts.tolist() == [[0, 4, 4]]
    assert pcnn.simulate(models.three_parameter(0, math.log(2), 20), greys, 4).first_firing.tolist() == [[4, 2, 1]]


def test_further_keywords_replace_a_named_models_own():
    model = models.full(beta=0.4, fast_linking=True)
    assert (model.beta, model.fast_linking, model.feeding_gain) == (0.4, True, 0.5)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: models.icm(f=1.2), r"f is the share .* \[0, 1\]"),
        (lambda: models.scm(g=math.nan), "g is the share"),
        (lambda: models.spcnn(np.ones((3, 3))), "not constant"),
        (lambda: models.spcnn([[0.0, 255.0]]), "spans 0 to 255"),
        (lambda: models.spcnn([[0.1, 0.9]], log_base=1), "log_base"),
    ],
)
def test_a_bad_setting_names_its_fault(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
