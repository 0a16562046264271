"""The edge template's end state against OpenCV, and SA-PSO against pyswarms."""

import contextlib
import tempfile
from collections.abc import Iterator

import cv2
import numpy as np

from benchmarks.timing import SHAPES, Row, medians
from cellpulse import swarm
from cellpulse.cnn.edges import PUBLISHED, template_edges
from cellpulse.cnn.learning import Fitness
from cellpulse.images import to_signed
from cellpulse.images.shapes import grey_scene


def rows() -> Iterator[Row]:
    for dtype in (np.float32, np.float64):
        for shape in SHAPES:
            yield _end_state(shape, dtype)
    for noise in (0.0, 0.01):
        yield _search(noise)


def _end_state(shape: tuple[int, int], dtype: type) -> Row:
    grey = (np.random.default_rng(0).integers(0, 256, shape) / 255).astype(dtype)
    kernel, level = PUBLISHED.B.astype(dtype), float(PUBLISHED.B.sum() - PUBLISHED.z) / 2

    def peer() -> np.ndarray:
        return cv2.filter2D(grey, -1, kernel, borderType=cv2.BORDER_REPLICATE) > level

    np.testing.assert_array_equal(template_edges(grey), peer())
    ours, theirs = medians(lambda: template_edges(grey), peer)
    work = f"Edge template, end state, {grey.dtype}"
    return Row(work, shape, ours, "cv2.filter2D", theirs, target_ratio=2, least_bytes=grey.nbytes + grey.size)


def _search(noise: float) -> Row:
    """Both sides start from the image and its edges, and score 40 templates at a time in float32."""
    grey, edges = grey_scene((256, 256), 0, noise=noise)
    u, factor = to_signed(grey), swarm.constriction_factor(2.05, 2.05)
    fitness = Fitness(u, edges, symmetry="transpose")

    def ours() -> float:
        objective = Fitness(u, edges, symmetry="transpose")
        return swarm.minimize(objective, objective.bounds, "sa-pso", particles=40, maxiter=200, rng=0).fun

    def peer() -> tuple[float, np.ndarray]:
        from pyswarms.single import GlobalBestPSO

        w = np.lib.stride_tricks.sliding_window_view(np.pad(u, 1, "edge"), u.shape).astype(np.float32)
        sums = [w[i, j] + w[j, i] * (i != j) for i, j in zip(*np.triu_indices(3), strict=True)]
        terms, wanted = np.reshape([*sums, np.ones_like(w[0, 0])], (7, -1)), edges.ravel()

        def objective(points: np.ndarray) -> np.ndarray:
            return 4.0 * np.count_nonzero((points[:, 1:].astype(np.float32) @ terms > 0) != wanted, axis=1)

        np.random.seed(0)  # noqa: NPY002 (pyswarms draws from the global state)
        options = {"c1": 2.05 * factor, "c2": 2.05 * factor, "w": factor}
        return GlobalBestPSO(40, 8, options, bounds=tuple(fitness.bounds.T)).optimize(objective, 200, verbose=False)

    # pyswarms opens a log file in the working directory.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, contextlib.chdir(scratch):
        cost, point = peer()
        np.testing.assert_allclose(fitness([point]), cost, atol=8)  # two pixels may round differently
        assert ours() < 2 * edges.sum(), "the search must halve the error of marking nothing"
        seconds, peer_seconds = medians(ours, peer, least=5)
    work = f"SA-PSO, 40 x 200, {'noisy' if noise else 'clean'} scene"
    note = "" if noise else "equal windows are scored once"
    return Row(work, u.shape, seconds, "pyswarms", peer_seconds, target_ratio=5, note=note)
