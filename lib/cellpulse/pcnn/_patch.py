"""Cut a network into cache-sized patches, each laid out as the kernels want it."""

import math
from collections import defaultdict
from functools import lru_cache
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from cellpulse.pcnn import kernels
from cellpulse.pcnn.kernels import (
    BLOCK,
    COUNT,
    FEEDING,
    GRAIN,
    LINKING,
    OWNED,
    POTENTIAL,
    PULSES,
    SPARE,
    STIMULUS,
    THRESHOLD,
    WAIT,
)
from cellpulse.pcnn.model import Kernel, Model

Window = tuple[slice, slice]

LONGEST = 255  # steps that a patch can take before its byte-sized counts must be collected
SIDE = 320  # of the part of the image that one patch owns
_SILENT: Kernel = ((0.0,),)


class Rule(NamedTuple):
    """A model as the kernels read it."""

    constants: np.ndarray
    linking: Kernel
    feeding: Kernel
    radius: tuple[int, int]  # how far a pulse acts in one step, down and across
    memories: tuple[int, ...]  # planes that carry over from step to step


def rule_of(model: Model, dtype: DTypeLike) -> Rule:
    keep_e, keep_f = math.exp(-model.threshold_decay), math.exp(-model.feeding_decay)
    keep_l, keep_u = math.exp(-model.linking_decay), math.exp(-model.potential_decay)
    threshold = (keep_e, model.threshold_gain, model.threshold_step)
    inputs = (keep_f, model.feeding_gain, keep_l, model.linking_gain)
    constants = np.array((model.beta, *threshold, *inputs, keep_u, model.unit_linking, 1), dtype)
    linking: Kernel = model.kernel  # type: ignore[assignment]
    feeding: Kernel = model.feeding_kernel or linking  # type: ignore[assignment]
    if not model.beta:
        linking = feeding if model.feeding_gain else _SILENT
    if not model.feeding_gain:
        feeding = linking
    radius = max(len(linking), len(feeding)) // 2, max(len(linking[0]), len(feeding[0])) // 2
    used = {THRESHOLD: True, FEEDING: keep_f or model.feeding_gain, LINKING: keep_l, POTENTIAL: keep_u}
    return Rule(constants, linking, feeding, radius, tuple(plane for plane in used if used[plane]))


def windows(shape: tuple[int, ...], halo: int) -> list[Window]:
    """Windows that cover `shape`, large enough that recomputing `halo` cells round each is a small waste."""
    side = max(SIDE, 8 * halo)
    across = -(-shape[1] // max(2 * side, side * side // shape[0]))
    down = min(-(-shape[0] * shape[1] // (across * side * side)), -(-shape[0] // max(1, 4 * halo)))
    down += down > 1 and down * across % 2 and down < shape[0]  # an even number shares better between threads

    def cuts(length: int, parts: int) -> list[slice]:
        return [slice(*ends) for ends in pairwise(length * part // parts for part in range(parts + 1))]

    return list(product(cuts(shape[0], down), cuts(shape[1], across)))


class Patch:
    """The neurons of a window, and those round it whose pulses can reach it within `steps` steps."""

    def __init__(self, stimulus: np.ndarray, window: Window, radius: tuple[int, int], steps: int) -> None:
        (rows, columns), (down, across) = window, radius
        top, left = max(0, rows.start - down * steps), max(0, columns.start - across * steps)
        self.window = window
        self.extent = slice(top, rows.stop + down * steps), slice(left, columns.stop + across * steps)
        part = stimulus[self.extent]
        height, self.width = part.shape
        self.pitch = self.width + across
        self.reach = down * self.pitch + across
        self.start = _round_up(self.reach)
        self.stop = self.start + height * self.pitch
        self.core = slice(rows.start - top, rows.stop - top), slice(columns.start - left, columns.stop - left)

        length = _round_up(self.stop) + self.start + 64  # the 64 keeps planes off each other's cache sets
        floats = _aligned(5 * length + BLOCK, stimulus.dtype)
        self.cells, self.total = floats[BLOCK:].reshape(5, length), floats[:BLOCK]
        self.marks = _aligned(5 * length, np.dtype(np.uint8)).reshape(5, length)
        self._fill(self.cells[STIMULUS], part, 0)
        self.marks[OWNED] = 0
        self.owned(self.marks[OWNED])[:] = 1

    def grid(self, planes: np.ndarray) -> np.ndarray:
        """Flat planes as images of the whole patch."""
        return planes[..., self.start : self.stop].reshape(*planes.shape[:-1], -1, self.pitch)[..., : self.width]

    def owned(self, planes: np.ndarray) -> np.ndarray:
        """Flat planes as images of the window."""
        return self.grid(planes)[..., *self.core]

    def load(self, rule: Rule, states: dict[int, ArrayLike], pulses: np.ndarray | None) -> None:
        """Start from `states`, which holds numbers or whole images by plane; a missing one is 0."""
        for plane in rule.memories:
            values = states.get(plane, 0.0)
            part = values[self.extent] if isinstance(values, np.ndarray) else values
            self._fill(self.cells[plane], part, math.inf if plane == THRESHOLD else 0)
        self.marks[: SPARE + 1] = 0
        self.marks[COUNT : WAIT + 1] = 0
        if pulses is not None:
            self.grid(self.marks[PULSES])[:] = pulses[self.extent]

    def advance(
        self,
        rule: Rule,
        steps: int,
        *,
        counted: bool = True,
        frames: np.ndarray | None = None,
        thresholds: np.ndarray | None = None,
        horizon: int = 0,
    ) -> np.ndarray:
        """Take `steps` steps, with `horizon` more to follow, and return the window's pulses per step."""
        dtype, signature = self.cells.dtype, np.zeros(steps if counted else 0, np.int64)
        first, last = (self.start + row * self.pitch for row in (self.core[0].start, self.core[0].stop))
        kernels.advance(
            self.cells,
            self.marks,
            rule.constants,
            _taps(rule.linking, self.pitch, self.reach, dtype),
            _taps(rule.feeding, self.pitch, self.reach, dtype),
            _spans(self.start, first, last, self.stop, self.reach, steps + horizon)[:steps],
            self.total,
            signature,
            self.marks[:0] if frames is None else frames,
            self.cells[:0] if thresholds is None else thresholds,
        )
        if steps % 2:
            self.marks[PULSES] = self.marks[SPARE]
        return signature

    def fast_step(self, rule: Rule, passes: int) -> tuple[int, bool]:
        """One step with fast linking, on a patch that is the whole image: its pulses, and whether they came to rest."""
        carried = rule.constants[kernels.KEEP_U] * self.cells[POTENTIAL] if POTENTIAL in rule.memories else self.total
        self.advance(rule, 1, counted=False)
        settled = passes > 1 and self.link(rule, passes - 1, carried)
        self.marks[SPARE] = 0
        return kernels.tally(self.marks, PULSES, 0, self.marks.shape[1]), settled

    def link(self, rule: Rule, passes: int, carried: np.ndarray) -> bool:
        queues = np.empty((2, self.marks.shape[1]), np.uint32)  # only the part that a wave needs is ever touched
        taps = _taps(rule.linking, self.pitch, self.reach, self.cells.dtype)
        return kernels.link(self.cells, self.marks, rule.constants, taps, carried, queues, passes)

    def _fill(self, plane: np.ndarray, values: ArrayLike, border: float) -> None:
        rows = plane[self.start : self.stop].reshape(-1, self.pitch)
        rows[:, : self.width] = values
        plane[: self.start] = plane[self.stop :] = rows[:, self.width :] = border


def _round_up(length: int) -> int:
    return -(-length // GRAIN) * GRAIN


def _aligned(size: int, dtype: np.dtype) -> np.ndarray:
    """An empty array that starts on a cache line."""
    spare = np.empty(size + 64, dtype)
    skip = -spare.ctypes.data % 64 // dtype.itemsize
    return spare[skip : skip + size]


@lru_cache(maxsize=256)
def _spans(start: int, first: int, last: int, stop: int, reach: int, steps: int) -> np.ndarray:
    """The stretch of each step: as the end nears, fewer rows can still affect those from `first` to `last`."""
    margins = reach * np.arange(steps)[::-1]
    starts, stops = np.maximum(start, first - margins), np.minimum(stop, last + margins)
    return np.column_stack([starts // GRAIN, -(-stops // GRAIN)]) * GRAIN


@lru_cache(maxsize=256)
def _taps(kernel: Kernel, pitch: int, reach: int, dtype: np.dtype) -> kernels.Taps:
    """Group equal weights in fours. A pair or a single is repeated at half or a quarter of its weight."""
    places = defaultdict(list)
    for row, weights in enumerate(kernel):
        for column, weight in enumerate(weights):
            if weight:
                places[weight].append(reach + (row - len(kernel) // 2) * pitch + column - len(weights) // 2)
    groups = []
    for weight, offsets in places.items():
        for size in (4, 2, 1):
            while len(offsets) >= size:
                groups.append(([offsets.pop() for _ in range(size)] * (4 // size), weight * size / 4))
    while not groups or len(groups) % 2:
        groups.append(([reach] * 4, 0.0))
    return kernels.Taps(np.array([g[0] for g in groups], np.uint64), np.array([g[1] for g in groups], dtype), reach)
