"""Pulse-coupled networks, and paper 4's search, beside their peers."""

import contextlib
import logging
import math
import tempfile
from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np
from pcnn.pcnn import PCNN

from benchmarks.timing import SHAPES, Row, medians
from cellpulse import images, pcnn
from cellpulse.paths import bundled_images
from cellpulse.pcnn.segmentation import Landscape, pso_pcnn

STEPS = 20
BETA, DECAY, GAIN = 0.3, 0.2, 5.0
KERNEL = np.array(pcnn.Model().kernel, np.float32)


def photograph(shape: tuple[int, int], dtype: type) -> np.ndarray:
    """The camera picture at any size, kept off 0, where the peers' ``>=`` and our ``>`` differ."""
    camera = images.to_unit(images.read_image(bundled_images()["camera"]))
    return (0.01 + 0.98 * cv2.resize(camera, shape[::-1])).astype(dtype)


def opencv_network(stimulus: np.ndarray) -> np.ndarray:
    pulses, threshold, activity = np.zeros_like(stimulus), np.ones_like(stimulus), np.empty_like(stimulus)
    for _ in range(STEPS):
        cv2.filter2D(pulses, -1, BETA * KERNEL, activity, delta=1, borderType=cv2.BORDER_CONSTANT)
        cv2.multiply(activity, stimulus, activity)
        cv2.addWeighted(threshold, math.exp(-DECAY), pulses, GAIN, 0, threshold)
        cv2.subtract(activity, threshold, activity)
        cv2.threshold(activity, 0, 1, cv2.THRESH_BINARY, pulses)
    return pulses


def package_network(stimulus: np.ndarray, steps: int) -> np.ndarray:
    return PCNN(stimulus).iterate(steps)


def numpy_fitness(point: np.ndarray, stimulus: np.ndarray) -> float:
    """The between-class variance of all that fires in five steps of the three-parameter network."""
    beta, decay, gain = point.tolist()
    padded = np.zeros(np.add(stimulus.shape, 2), np.float32)
    pulses, threshold, fired = padded[1:-1, 1:-1], np.ones_like(stimulus), np.zeros(stimulus.shape, bool)
    for _ in range(5):
        sides = padded[:, :-2] + padded[:, 2:]
        rims = padded[:, 1:-1] + 0.5 * sides
        threshold = math.exp(-decay) * threshold + gain * pulses
        firing = stimulus * (1 + beta * (rims[:-2] + sides[1:-1] + rims[2:])) > threshold
        pulses[:] = firing
        fired |= firing
    share = np.count_nonzero(fired) / fired.size
    return float((stimulus * fired).mean() - share * stimulus.mean()) ** 2 / (share * (1 - share) or math.inf)


def pyswarms_search(stimulus: np.ndarray) -> tuple[float, np.ndarray]:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):  # pyswarms writes a log where it runs
        import pyswarms

        np.random.seed(0)  # noqa: NPY002 (pyswarms draws from the global generator)
        box = np.array([0.1, 0.01, 0]), np.array([1, 1, 20])
        search = pyswarms.single.GlobalBestPSO(30, 3, {"c1": 1.49, "c2": 1.49, "w": 0.9}, box, {"w": "lin_variation"})
        cost, point = search.optimize(
            lambda points: np.array([-numpy_fitness(point, stimulus) for point in points]), 20, verbose=False
        )
        logging.shutdown()
    return -cost, point


def compared(work: str, ours: partial, peer: str, theirs: partial, target: float, steps: int) -> Row:
    """Rounding can turn a pulse where activity and threshold are all but equal, so one in 1,000 may differ."""
    run = ours()
    assert run.signature.sum() > 0 and (run.pulses != theirs()).mean() < 1e-3, f"{work} disagrees with {peer}"
    seconds, peer_seconds = medians(ours, theirs, seconds=0.4)
    stimulus = ours.args[1]
    traffic = stimulus.nbytes + 3 * stimulus.size  # pulses, counts and first firings take a byte each
    note = f"{steps} steps, {seconds / steps / stimulus.size * 1e9:.2f} ns per cell-step"
    return Row(work, stimulus.shape, seconds, peer, peer_seconds, target, least_bytes=traffic, note=note)


def rows() -> Iterator[Row]:
    paper = pcnn.models.three_parameter(BETA, DECAY, GAIN)
    for shape in SHAPES:
        stimulus = photograph(shape, np.float32)
        ours, theirs = partial(pcnn.simulate, paper, stimulus, STEPS), partial(opencv_network, stimulus)
        yield compared("PCNN of paper 4, float32", ours, "OpenCV calls", theirs, 4, STEPS)

    for shape in SHAPES[:-1]:  # on the largest, the peer alone takes most of a minute
        stimulus = photograph(shape, np.float64)
        ours = partial(pcnn.simulate, pcnn.models.full(), stimulus, STEPS)
        yield compared("Full PCNN, float64", ours, "pcnn", partial(package_network, stimulus, STEPS), 50, STEPS)

    stimulus = photograph((512, 512), np.float32)
    found, (fitness, point) = pso_pcnn(stimulus), pyswarms_search(stimulus)
    assert math.isclose(Landscape(stimulus)(point)[0], fitness, rel_tol=1e-4), "the two fitnesses disagree"
    assert found.fitness > 0.999 * fitness, "our search ends worse than the peer's"
    seconds, peer_seconds = medians(partial(pso_pcnn, stimulus), partial(pyswarms_search, stimulus))
    yield Row("PSO-PCNN, 30 x 20", stimulus.shape, seconds, "pyswarms, NumPy network", peer_seconds, 15)
