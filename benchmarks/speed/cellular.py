"""The cellular simulator beside OpenCV and celnn."""

import os
import time
from collections.abc import Iterator
from functools import partial
from unittest import mock

import cv2
import numpy as np
from celnn import CellularNetwork, SimulationConfig
from scipy import ndimage

from benchmarks.timing import SHAPES, Row, medians
from cellpulse import cnn

STEPS, DT = 50, 0.125
# No weight is 0, and the states stay inside (-1, 1) and in motion, so there is nothing to skip.
COUPLED = cnn.Template(
    A=[[0.05, 0.1, -0.03], [0.12, 0.3, 0.08], [-0.04, 0.09, 0.06]],
    B=[[0.01, -0.02, 0.01], [0.02, 0.1, -0.01], [0.01, 0.02, -0.01]],
    z=0.01,
)


def noise(shape: tuple[int, int], dtype: type) -> np.ndarray:
    return np.random.default_rng(0).uniform(-1, 1, shape).astype(dtype)


def blobs(shape: tuple[int, int]) -> np.ndarray:
    """Winding black shapes, some with holes, between which the white has to find its way in from the border."""
    field = ndimage.gaussian_filter(noise(shape, np.float64), 2)
    return np.where(field > np.quantile(field, 0.6), 1.0, -1.0)


def opencv_steps(u: np.ndarray, steps: int) -> np.ndarray:
    """Four calls a step, into arrays that are made once."""
    A, B = (DT * matrix.astype(u.dtype) for matrix in (COUPLED.A, COUPLED.B))
    drive = cv2.filter2D(u, -1, B, delta=DT * COUPLED.z, borderType=cv2.BORDER_REPLICATE)
    x, y, push = np.zeros_like(u), np.empty_like(u), np.empty_like(u)
    for _ in range(steps):
        x.clip(-1, 1, out=y)
        cv2.filter2D(y, -1, A, push, borderType=cv2.BORDER_REPLICATE)
        cv2.add(push, drive, push)
        cv2.addWeighted(x, 1 - DT, push, 1, 0, x)
    return x


def celnn_steps(template: cnn.Template, u: np.ndarray, dt: float, steps: int) -> np.ndarray:
    side = template.boundary
    outside = {"boundary": "nearest"} if side == "zero-flux" else {"boundary": "constant", "boundary_value": side}
    weights = {"feedback": template.A, "control": template.B, "bias": template.z}
    network = CellularNetwork(input=u, initial_state=np.full_like(u, template.x0), **weights, **outside)
    return network.run(SimulationConfig(t_end=steps * dt, dt=dt, solver="euler")).state


def set_steps(u: np.ndarray, steps: int, peer: str, theirs: partial, target: float) -> Row:
    def ours() -> np.ndarray:
        return cnn.simulate(COUPLED, u, dt=DT, steps=steps).state

    state = ours()
    assert np.abs(state).max() < 1 and np.abs(state - theirs()).max() < 100 * np.finfo(u.dtype).eps
    seconds, peer_seconds = medians(ours, theirs, seconds=0.4)
    note = f"{steps} steps, {seconds / steps / u.size * 1e9:.2f} ns per cell-step"
    work = f"Coupled 3×3 network, {u.dtype}"
    return Row(work, u.shape, seconds, peer, peer_seconds, target, least_bytes=2 * u.nbytes, note=note)


def both_cores(u: np.ndarray) -> Row:
    def run(threads: int) -> np.ndarray:
        os.environ["CELLPULSE_THREADS"] = str(threads)
        return cnn.simulate(COUPLED, u, dt=DT, steps=STEPS).state

    with mock.patch.dict(os.environ):
        assert np.array_equal(run(2), run(1))
        two, one = medians(partial(run, 2), partial(run, 1))
    return Row("Coupled 3×3 network, two threads", u.shape, two, "one thread", one, 1.7)


def hole_filling(shape: tuple[int, int]) -> Row:
    """celnn cannot tell when it has settled, so it is given our step and the number of steps that we took."""
    template, u = cnn.library()["fill-holes"], blobs(shape)
    run = cnn.simulate(template, u)
    start = time.perf_counter()
    theirs = celnn_steps(template, u, run.dt, run.steps)
    peer_seconds = time.perf_counter() - start  # once, because it takes so long
    assert np.array_equal(run.output, theirs.clip(-1, 1))
    assert np.array_equal(run.output > 0, ndimage.binary_fill_holes(u > 0)) and (run.output != u).any()
    (seconds,) = medians(lambda: cnn.simulate(template, u).output)
    note = f"{run.steps} steps of {run.dt:.2g}"
    return Row("Hole filling, float64", shape, seconds, "celnn", peer_seconds, 200, least_bytes=2 * u.nbytes, note=note)


def rows() -> Iterator[Row]:
    for shape in SHAPES:
        u = noise(shape, np.float32)
        yield set_steps(u, STEPS, "OpenCV calls", partial(opencv_steps, u, STEPS), 3)
    for shape in SHAPES[:-1]:  # on the largest, the peer alone takes a minute
        u = noise(shape, np.float64)
        yield set_steps(u, STEPS, "celnn", partial(celnn_steps, COUPLED, u, DT, STEPS), 25)
    for shape in SHAPES[2:]:
        yield both_cores(noise(shape, np.float32))
    for shape in [*SHAPES[:3], (801, 799)]:
        yield hole_filling(shape)
