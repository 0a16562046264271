import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellpulse.pcnn import frequency

NEURONS = given(st.integers(1, 255).map(lambda grey: grey / 255), st.floats(0.1, 2.5), st.floats(0.5, 100))


def iterate(stimulus, decay, gain, steps):
    """Equations 1 to 3, one step at a time."""
    pulses, thresholds = [False], [0.0]
    for _ in range(steps):
        thresholds.append(math.exp(-decay) * thresholds[-1] + gain * pulses[-1])
        pulses.append(stimulus > thresholds[-1])
    return np.array(pulses), np.array(thresholds)


@NEURONS
def test_the_first_firing_is_the_iterated_one(stimulus, decay, gain):
    times = np.flatnonzero(iterate(stimulus, decay, gain, 200)[0])
    assert list(times[:2]) == [1, frequency.first_firing(stimulus, decay, gain)]


def test_a_stimulus_equal_to_the_threshold_waits_a_step():
    assert np.flatnonzero(iterate(0.5, 0.9, 0.5, 5)[0])[1] == frequency.first_firing(0.5, 0.9, 0.5) == 3


@pytest.mark.parametrize(("decay", "gain", "mixing"), [(0.9, 15, 1), (0.5, 5, 11), (0.1, 0.5, 105)])
def test_the_exact_intervals_predict_every_grey(decay, gain, mixing):
    stimuli = np.arange(1, 256) / 255
    single = frequency.has_one_period(stimuli, decay, gain)
    assert (~single).sum() == mixing
    for stimulus, period, one in zip(stimuli, frequency.period(stimuli, decay, gain), single, strict=True):
        gaps = set(np.diff(np.flatnonzero(iterate(stimulus, decay, gain, 1200)[0][400:])))
        assert gaps == ({period} if one else {period - 1, period})


@given(st.integers(2, 12), st.floats(0.1, 1.5), st.floats(0.5, 100))
def test_the_spectra_are_those_of_a_settled_period(period, decay, gain):
    stimulus = np.mean(frequency.period_bounds(period, decay, gain))
    pulses, thresholds = (np.abs(np.fft.rfft(x[-period:])) / period for x in iterate(stimulus, decay, gain, 600))
    lines, heights = frequency.pulse_spectrum(period)
    np.testing.assert_allclose(lines, 2 * np.pi * np.fft.rfftfreq(period))
    np.testing.assert_allclose(heights, pulses)
    np.testing.assert_allclose(frequency.threshold_spectrum(period, decay, gain)[1], thresholds)


def test_darkness_never_fires():
    assert frequency.first_firing(0, 0.9, 15) == frequency.period(0, 0.9, 15) == np.inf
    assert not frequency.has_one_period(0, 0.9, 15)


@pytest.mark.parametrize("arguments", [(-0.1, 0.9, 15), (np.nan, 0.9, 15), (0.5, 0, 15), (0.5, 0.9, np.inf)])
def test_impossible_neurons_are_refused(arguments):
    with pytest.raises(ValueError, match="must"):
        frequency.period(*arguments)
