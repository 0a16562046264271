import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellpulse.images.noise import impulse_noise

GREY = np.full((200, 300), 100, np.uint8)


@given(st.floats(0, 1), st.integers(0, 99))
def test_an_exact_share_turns_black_or_white(density, seed):
    noisy = impulse_noise(GREY, density, rng=seed)
    black, white = (noisy == 0).sum(), (noisy == 255).sum()
    assert black + white == (noisy != GREY).sum() == round(density * GREY.size)
    assert abs(black - white) <= 5 * np.sqrt(black + white)


def test_draws_with_replacement_hit_fewer_pixels():
    assert (impulse_noise(GREY, 0.5, replacement=True) != GREY).mean() == pytest.approx(1 - np.exp(-0.5), abs=0.005)


@pytest.mark.parametrize(("per_channel", "touched"), [(True, 1 - 0.8**3), (False, 0.2)])
def test_colour_is_hit_by_channel_or_by_pixel(per_channel, touched):
    noisy = impulse_noise(np.dstack([GREY] * 3), 0.2, per_channel=per_channel)
    assert (noisy != 100).mean() == 0.2
    assert (noisy != 100).any(axis=2).mean() == pytest.approx(touched, abs=0.01)


def test_the_extremes_come_from_the_type_or_the_range():
    assert set(np.unique(impulse_noise(GREY / 200, 0.1))) == {0, 0.5, 1}
    assert set(np.unique(impulse_noise(GREY.astype(np.uint16), 0.1, value_range=(0, 4095)))) == {0, 100, 4095}


def test_a_seed_repeats_and_the_input_stays():
    assert np.array_equal(impulse_noise(GREY, 0.1, rng=1), impulse_noise(GREY, 0.1, rng=1))
    assert not np.array_equal(impulse_noise(GREY, 0.1, rng=1), impulse_noise(GREY, 0.1, rng=2))
    assert (GREY == 100).all()


@pytest.mark.parametrize("density", [-0.1, 5, np.nan])
def test_a_density_outside_0_to_1_is_refused(density):
    with pytest.raises(ValueError, match="density"):
        impulse_noise(GREY, density)
