from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from cellpulse.cnn import ABSOLUTE, Difference, NotSettledError, Piecewise, Template, simulate
from cellpulse.cnn.edges import PUBLISHED, template_edges

shapes = st.tuples(st.integers(1, 12), st.integers(1, 80))
seeds = st.integers(0, 2**32 - 1)


def plain_end_state(grey, a, B, z):
    """Equations 6 and 7 of paper 1, from x = 0."""
    drive, x = ndimage.correlate(2 * grey - 1, B, mode="nearest") + z, np.zeros_like(grey)
    for _ in range(60):
        x = a * (abs(x + 1) - abs(x - 1)) / 2 + drive
    return x > 0


@given(shapes, seeds, st.sampled_from([np.float32, np.float64]))
def test_agrees_with_the_equations(shape, seed, dtype):
    rng = np.random.default_rng(seed)
    grey, B, z = rng.random(shape).astype(dtype), rng.normal(size=(3, 3)), rng.normal()
    np.testing.assert_array_equal(template_edges(grey, Template(A=3, B=B, z=z)), plain_end_state(grey, 3, B, z))


@given(
    seeds,
    st.sampled_from([-2, 0, 0.5, 1, 1.5, 6]),
    st.sampled_from([0, 0.4, -3, 1, "input"]),
    st.sampled_from(["zero-flux", "periodic", -1]),
    st.sampled_from([(3, 3), (1, 5), (5, 5)]),
)
def test_closed_form_is_the_simulated_end_state(seed, a, x0, boundary, size):
    rng = np.random.default_rng(seed)
    grey = rng.random((9, 11))
    template = Template(A=a, B=rng.normal(size=size), z=rng.normal(), x0=x0, boundary=boundary)
    settled = simulate(template, 2 * grey - 1, max_time=1e6).output
    np.testing.assert_array_equal(template_edges(grey, template), settled > 0)


@pytest.mark.parametrize(
    "change",
    [
        {"A": [[0, 1, 0], [1, 2, 1], [0, 1, 0]]},
        {"A": 0.5, "output": Piecewise([(-1, 1), (1, -1)])},
        {"differences": [Difference(np.full((3, 3), -0.5), ABSOLUTE)]},
        {"differences": [Difference(np.full((3, 3), 0.2), ABSOLUTE, "output")]},
        {"input_boundary": 1},
    ],
)
def test_other_templates_get_their_own_result(change):
    grey, template = np.random.default_rng(0).uniform(0.4, 0.6, (20, 24)), replace(PUBLISHED, **change)
    edges = template_edges(grey, template)
    np.testing.assert_array_equal(edges, simulate(template, 2 * grey - 1).output > 0)
    assert (edges != template_edges(grey)).any()


@pytest.mark.parametrize("size", [3, 5])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_makes_no_edges_in_flat_areas(size, dtype):
    B = np.full((size, size), -0.1)
    B[size // 2, size // 2] = 0.1 * (size * size - 1)
    assert not any(template_edges(np.full((4, 4), p, dtype), Template(A=2, B=B)).any() for p in np.linspace(0, 1, 50))


@pytest.mark.parametrize("threads", ["1", "3"])
@pytest.mark.parametrize(("size", "boundary"), [(3, "zero-flux"), (5, "zero-flux"), (5, "periodic")])
def test_bands_and_tiles_leave_no_seams(size, boundary, threads, monkeypatch):
    monkeypatch.setenv("CELLPULSE_THREADS", threads)
    rng = np.random.default_rng(0)
    grey, B = rng.random((300, 1100)), rng.normal(size=(size, size))
    expected = ndimage.correlate(2 * grey - 1, B, mode="wrap" if boundary == "periodic" else "nearest") > 0
    np.testing.assert_array_equal(template_edges(grey, Template(A=2, B=B, boundary=boundary)), expected)


def test_any_layout_gives_the_same_edges():
    levels = np.random.default_rng(0).integers(0, 256, (20, 30), np.uint8)
    grey = levels / 255
    frozen = np.broadcast_to(grey, grey.shape)
    for image in (levels, np.dstack([levels] * 3), grey.astype(">f8"), np.asfortranarray(grey), frozen, grey.tolist()):
        np.testing.assert_array_equal(template_edges(image), plain_end_state(grey, 6, PUBLISHED.B, PUBLISHED.z))


def test_an_oscillating_network_gives_no_result():
    with pytest.raises(NotSettledError):
        template_edges([[0.9, 0.2, 0.1]], Template(A=[[2, 1.1, -2]], x0="input", boundary="periodic"))


@pytest.mark.parametrize(
    ("image", "template", "cause"),
    [
        (np.array([[0.5, 255.0]]), PUBLISHED, "value_range"),
        (np.array([[0.5, 0.5, 0.5], [0.5, 0.5, np.nan]]), PUBLISHED, "NaN"),
        (np.empty((0, 3)), PUBLISHED, "empty"),
        ([[0.5]], Template(x0="required"), "second image"),
        ([[0.5]], "edges.yaml", "Template.load"),
    ],
)
def test_rejected_arguments(image, template, cause):
    with pytest.raises(ValueError, match=cause):
        template_edges(image, template)
