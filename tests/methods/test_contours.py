import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage import morphology

from cellpulse import detect_edges, read_image
from cellpulse.evaluation.boundaries import match_boundaries, pool
from cellpulse.images import shapes
from cellpulse.methods import _cues, tuned
from cellpulse.methods.contours import contours, odds, trace
from cellpulse.paths import DATA

seeds = st.integers(0, 2**32 - 1)
ROWS, COLUMNS = np.indices((160, 160))
DISC = np.hypot(ROWS - 80, COLUMNS - 80) < 45
EIGHT = np.ones((3, 3))


@pytest.fixture(scope="module")
def photo():
    return read_image(DATA / "images" / "astronaut.png")[30:231, 140:323]


def noise(sigma, shape=DISC.shape):
    return np.random.default_rng(0).normal(0, sigma, shape)


def agreement(found, labels, pixels=2.5):
    return match_boundaries(found, shapes.boundaries(labels.astype(int)), pixels / np.hypot(*found.shape))


@given(seeds, st.integers(1, 12), st.integers(1, 12), st.sampled_from([1, 2, 8]))
def test_turned_taps_agree_with_scipys_interpolation(seed, height, width, factor):
    rng = np.random.default_rng(seed)
    layers, offsets = rng.random((height, width, 2), np.float32), rng.normal(0, 2, (3, 2))
    rows, columns = (rng.integers(factor * side, size=20, dtype=np.int32) for side in (height, width))
    angle = rng.uniform(-1.5, 1.5, 20)
    points = _cues.Points(rows, columns, np.float32(np.cos(2 * angle)), np.float32(np.sin(2 * angle)), None)
    places = (columns + 0.5 + 1j * (rows + 0.5)) / factor - 0.5 - 0.5j + np.outer(offsets @ [1, 1j], np.exp(1j * angle))
    expected = [
        ndimage.map_coordinates(layers[..., k], [places.imag, places.real], order=1, mode="nearest") for k in range(2)
    ]
    np.testing.assert_allclose(_cues._read(layers, 1 / factor, offsets, points), expected, atol=2e-3)


@given(seeds, st.sampled_from([0, 1, 3]))
def test_crests_agree_with_a_plain_reference(seed, blur):
    rng = np.random.default_rng(seed)
    contrast = ndimage.gaussian_filter(rng.random((14, 17), np.float32), blur)
    angle, crests = rng.uniform(-np.pi / 2, np.pi / 2, contrast.shape), rng.random(contrast.shape) < 0.9
    direction = np.array([np.sin(angle), np.cos(angle)])
    leading = np.where(abs(angle) <= np.pi / 4, direction[1], direction[0])
    expected = crests.copy()
    for side in (-1, 1):
        places = (np.indices(contrast.shape) + side * step * direction / leading for step in range(1, 5))
        levels = np.array([ndimage.map_coordinates(contrast, place, order=1, mode="nearest") for place in places])
        expected &= (levels[0] <= contrast * (1 + side * 1e-3)) & (levels.min(axis=0) <= 0.97 * contrast)
    _cues._keep_crests(contrast, np.float32(np.cos(2 * angle)), np.float32(np.sin(2 * angle)), crests)
    np.testing.assert_array_equal(crests, expected)


@given(seeds, st.floats(0, 3))
def test_linking_is_hysteresis_less_the_scraps(seed, beta):
    stimulus = 0.15 / np.random.default_rng(seed).random((30, 34), np.float32)
    pieces, count = ndimage.label(stimulus * (1 + beta) > 1, EIGHT)
    lines = [pieces == label for label in range(1, count + 1)]
    kept = [line for line in lines if stimulus[line].max() > 1 and stimulus[line].clip(0, 10).sum() > 20]
    np.testing.assert_array_equal(trace(stimulus, 1, beta, gap=0), morphology.thin(sum(kept, 0 * pieces)))


@pytest.mark.parametrize(("missing", "gap", "pieces"), [(3, 3, 1), (4, 3, 2), (1, 0, 2), (1, 1, 1), (20, 20, 1)])
def test_a_loose_end_is_carried_over_the_gap_and_no_further(missing, gap, pieces):
    stimulus = np.zeros((60, 40), np.float32)
    stimulus[:, 30] = stimulus[30, : 30 - missing] = 9
    lines = trace(stimulus, 0.5, 0, gap)
    assert ndimage.label(lines, EIGHT)[1] == pieces
    assert abs(lines.sum() - np.count_nonzero(stimulus) - missing * (pieces == 1)) <= 1


DISCS = {
    "clean": DISC * 1.0,
    "dark": 1.0 - DISC,
    "noisy": DISC + noise(0.2),
    "blurred": ndimage.gaussian_filter(DISC * 1.0, 5),
    "unevenly lit": 0.2 * DISC + COLUMNS / 160,
    "two greys apart": np.uint8(120 + 2 * DISC),
    "12 bits": np.uint16(1000 + 40 * DISC + noise(2)),
    "hot pixel": np.uint16(np.where(ROWS + COLUMNS == 0, 65535, 1000 + 40 * DISC)),
    "equal luma": np.where(DISC[..., None], [200, 100, 100], [100, 151, 100]).astype(np.uint8),
}


@pytest.mark.parametrize("kind", DISCS)
def test_a_disc_gets_one_closed_outline(kind):
    lines = detect_edges(DISCS[kind])
    assert agreement(lines, DISC).f > 0.97
    assert (ndimage.binary_fill_holes(lines) == DISC).mean() > 0.98


@pytest.mark.parametrize("sigma", [0, 0.03])
def test_overlapping_shapes_are_outlined(sigma):
    scenes = [shapes.grey_scene((200, 200), seed, noise=sigma) for seed in range(4)]
    assert pool(match_boundaries(contours(image), truth) for image, truth in scenes).f > 0.93


@pytest.mark.parametrize(
    "labels",
    [
        (ROWS // 16 + COLUMNS // 16) % 2,
        COLUMNS // 10 % 2,
        COLUMNS // 20,
        np.pad(np.ones((10, 10)), 4),
        COLUMNS[:6, :6] // 3,
    ],
    ids=["chessboard", "stripes", "stairs", "small square", "6x6"],
)
def test_clean_steps_are_found_however_crowded(labels):
    assert agreement(contours(labels * 1.0), labels).recall > 0.85


def test_a_texture_gets_an_outline_and_no_lines_within():
    lines = contours(np.where(DISC, 0.7 + ndimage.gaussian_filter(noise(0.3), 1), 0.2))
    assert agreement(lines, DISC).f > 0.9
    assert not lines[ndimage.binary_erosion(DISC, iterations=12)].any()


@pytest.mark.parametrize(
    "image",
    [
        np.zeros((40, 40)),
        np.full((9, 9, 3), 7),
        COLUMNS * 1.0,
        np.uint8(ROWS + COLUMNS // 2),
        np.pad([[9.0]], 20),
        np.eye(2),
    ],
    ids=["black", "flat", "ramp", "rounded ramp", "one hot pixel", "2x2"],
)
def test_a_picture_without_boundaries_gets_none(image):
    lines = contours(image)
    assert lines.shape == image.shape[:2]
    assert not lines.any()


@pytest.mark.parametrize("shape", [(160, 160), (160, 160, 3)])
def test_white_noise_gets_next_to_none(shape):
    assert contours(noise(1, shape)).mean() < 0.002


@given(seeds, st.integers(1, 40), st.integers(1, 40), st.sampled_from([(), (3,)]), st.integers(1, 9))
def test_any_small_picture_gives_thin_lines(seed, height, width, channels, block):
    blocks = np.random.default_rng(seed).random((40, 40, *channels))
    lines = contours(blocks.repeat(block, 0).repeat(block, 1)[:height, :width])
    assert lines.shape == (height, width)
    np.testing.assert_array_equal(lines, morphology.thin(lines))


def test_gain_offset_and_type_do_not_matter(photo):
    lines = contours(photo)
    assert 0.02 < lines.mean() < 0.15
    for copy in (photo * np.uint16(257), photo * np.uint16(4) + np.uint16(900), photo * 1e-30, photo * 1e200 - 1e202):
        np.testing.assert_array_equal(contours(copy), lines)
    np.testing.assert_array_equal(contours(photo[..., [1, 1, 1]]), contours(photo[..., 1]))


@pytest.mark.parametrize(("tile", "batch", "threads"), [(64, 5000, "1"), (37, 101, "2"), (512, 999, "3")])
def test_tiles_and_threads_do_not_matter(photo, monkeypatch, tile, batch, threads):
    expected = odds(photo, tuned("contours"))
    monkeypatch.setattr(_cues, "_TILE", tile)
    monkeypatch.setattr(_cues, "_BATCH", batch)
    monkeypatch.setenv("CELLPULSE_THREADS", threads)
    np.testing.assert_array_equal(odds(photo, tuned("contours")), expected)


def test_every_cue_has_its_weights_and_turns_with_the_picture(photo):
    square, weights = photo[:128, :128], tuned("contours")
    view = _cues.perceive(square)
    assert list(_cues.cues(view, view.batches[0], 0)) == list(_cues.CUES)
    assert all(len(weights[name]) == _cues.SCALES for name in _cues.CUES)
    upright, turned = odds(square, weights), np.rot90(odds(np.rot90(square), weights), -1)
    both = (upright > 0) & (turned > 0)
    assert both.sum() > 0.97 * np.count_nonzero(upright)
    np.testing.assert_allclose(turned[both], upright[both], rtol=0.01)


def test_sensitivity_adds_lines(photo):
    few, usual, many = (contours(photo, sensitivity=value).sum() for value in (0.2, 1, 5))
    assert 0 < few < usual < many


@pytest.mark.parametrize(
    "bad",
    [{"sensitivity": 0}, {"sensitivity": np.nan}, {"sensitivity": "high"}, {"gap": -1}, {"gap": 21}, {"gap": 1.5}],
)
def test_bad_parameters_are_refused_by_name(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        contours(DISC * 1.0, **bad)
