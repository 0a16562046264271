"""Cut a network into cache-sized patches, each laid out as the kernels want it."""

import ctypes
import math
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from cellpulse.pcnn import kernels
from cellpulse.pcnn.kernels import (
    BLOCK,
    FEEDING,
    GRAIN,
    LINKING,
    OWNED,
    POTENTIAL,
    PULSES,
    STIMULUS,
    THRESHOLD,
)
from cellpulse.pcnn.model import Kernel, Model

Window = tuple[slice, slice]

LONGEST = 255  # steps that a patch can take before its byte-sized counts must be collected
SIDE = 600  # a patch owns about this many pixels squared, and is at most twice as wide
_SILENT: Kernel = ((0.0,),)


class Rule(NamedTuple):
    """A model as the kernels read it."""

    constants: np.ndarray
    linking: Kernel
    feeding: Kernel
    radius: tuple[int, int]  # how far a pulse acts in one step, down and across
    memories: tuple[int, ...]  # planes that carry over from step to step


@lru_cache(maxsize=64)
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


def windows(shape: tuple[int, ...], halo: int, *, at_least: int = 1, planes: int = 2) -> list[Window]:
    """Windows that cover `shape`, a multiple of `at_least` if possible, and large beside the `halo` round each.

    They are smaller if more `planes` than two must stay in the cache.
    """
    (height, width), side = shape, max(2 * SIDE // planes, 8 * halo)
    if at_least == 1 and height * width <= side * side:
        return [(slice(0, height), slice(0, width))]
    across = -(-width // max(2 * side, side * side // height))
    down = -(-height * width // (across * side * side))
    down += -down % (at_least // math.gcd(at_least, across))
    down = min(down, -(-height // max(1, 2 * halo)))

    def cuts(length: int, parts: int) -> list[slice]:
        return [slice(*ends) for ends in pairwise(length * part // parts for part in range(parts + 1))]

    return list(product(cuts(height, down), cuts(width, across)))


class Patch:
    """The neurons of a window, and those round it whose pulses can reach it within `steps` steps."""

    def __init__(self, stimulus: np.ndarray, window: Window, radius: tuple[int, int], steps: int) -> None:
        (rows, columns), (down, across) = window, radius
        top, left = max(0, rows.start - down * steps), max(0, columns.start - across * steps)
        self.extent = slice(top, rows.stop + down * steps), slice(left, columns.stop + across * steps)
        self.core = slice(rows.start - top, rows.stop - top), slice(columns.start - left, columns.stop - left)
        part = stimulus[self.extent]
        self.height, self.width = part.shape
        self.pitch = self.width + across
        self.reach = down * self.pitch + across
        self.start = _round_up(self.reach)
        self.stop = self.start + self.height * self.pitch

        length = max(BLOCK, _round_up(self.stop) + self.start) + 64  # the 64 keeps planes off each other's cache sets
        self.cells, self.marks = _planes(length, stimulus.dtype)  # a plane that the model lacks is never touched
        self.images, self.mark_images = self.grid(self.cells), self.grid(self.marks)
        self._fill(STIMULUS, part, 0)
        self.marks[: kernels.HEARD].fill(0)
        self.mark_images[OWNED][self.core] = 1

    def grid(self, planes: np.ndarray) -> np.ndarray:
        """(n, length) planes as n images of the whole patch; index each with `core` for the window."""
        return planes[:, self.start : self.stop].reshape(-1, self.height, self.pitch)[:, :, : self.width]

    def load(self, rule: Rule, states: Mapping[int, ArrayLike], pulses: np.ndarray | None) -> None:
        """Start from `states`, which holds numbers or whole images by plane; a missing one is 0."""
        for plane in rule.memories:
            values = states.get(plane, 0.0)
            part = values[self.extent] if isinstance(values, np.ndarray) else values
            self._fill(plane, part, math.inf if plane == THRESHOLD else 0)
        if pulses is not None:
            self.mark_images[PULSES] = pulses[self.extent]

    def taps(self, kernel: Kernel) -> kernels.Taps:
        return _taps(kernel, self.pitch, self.reach, self.cells.dtype)

    def spans(self, steps: int) -> np.ndarray:
        first, last = self.start + self.core[0].start * self.pitch, self.start + self.core[0].stop * self.pitch
        return _spans(self.start, first, last, self.stop, self.reach, steps)

    def advance(
        self, rule: Rule, steps: int, signature: np.ndarray, frames: np.ndarray | None, thresholds: np.ndarray | None
    ) -> None:
        """Take `steps` steps. Pulses are counted unless `signature` is empty."""
        linking = self.taps(rule.linking)
        feeding = linking if rule.feeding is rule.linking else self.taps(rule.feeding)
        films = self.marks[:0] if frames is None else frames, self.cells[:0] if thresholds is None else thresholds
        kernels.advance(self.cells, self.marks, rule.constants, linking, feeding, self.spans(steps), signature, *films)

    def advance_fast(
        self, rule: Rule, passes: int, signature: np.ndarray, frames: np.ndarray | None, thresholds: np.ndarray | None
    ) -> bool:
        """Fill `signature` by steps with fast linking, on a patch that is the whole image; true if all came to rest."""
        settled, carried = passes > 1, None
        for step in range(len(signature)):
            if POTENTIAL in rule.memories:
                carried = rule.constants[kernels.KEEP_U] * self.cells[POTENTIAL]
            self.advance(rule, 1, signature[:0], None, None if thresholds is None else thresholds[step:])
            if passes > 1:
                settled &= self.link(rule, passes - 1, carried)
            signature[step] = kernels.tally(self.marks, PULSES, 0, self.marks.shape[1])
            if frames is not None:
                frames[step] = self.marks[PULSES]
        return settled

    def link(self, rule: Rule, passes: int, carried: np.ndarray | None = None) -> bool:
        queues = np.empty((2, self.marks.shape[1]), np.uint32)  # only the part that a wave needs is ever touched
        carried = self.cells[0, :0] if carried is None else carried
        return kernels.link(self.cells, self.marks, rule.constants, self.taps(rule.linking), carried, queues, passes)

    def _fill(self, plane: int, values: ArrayLike, border: float) -> None:
        flat = self.cells[plane]
        if len(flat) < 16 * BLOCK:
            flat.fill(border)
        else:
            flat[: self.start] = flat[self.stop :] = border
            flat[self.start : self.stop].reshape(-1, self.pitch)[:, self.width :] = border
        self.images[plane] = values


def _round_up(length: int) -> int:
    return -(-length // GRAIN) * GRAIN


def _planes(length: int, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """Empty planes of floats and of bytes, each starting on a cache line."""
    floats = 6 * length * dtype.itemsize
    memory = np.empty(floats + 6 * length + 64, np.uint8)
    skip = -ctypes.addressof(ctypes.c_char.from_buffer(memory.data)) % 64
    return np.ndarray((6, length), dtype, memory, skip), np.ndarray((6, length), np.uint8, memory, skip + floats)


@lru_cache(maxsize=256)
def _spans(start: int, first: int, last: int, stop: int, reach: int, steps: int) -> np.ndarray:
    """The stretch of each step: as the end nears, fewer rows can still affect those from `first` to `last`."""
    margins = reach * np.arange(steps)[::-1]
    starts, stops = np.maximum(start, first - margins), np.minimum(stop, last + margins)
    return np.column_stack([starts // GRAIN, -(-stops // GRAIN)]) * GRAIN


@lru_cache(maxsize=256)
def _taps(kernel: Kernel, pitch: int, reach: int, dtype: np.dtype) -> kernels.Taps:
    """Group equal weights in fours, repeating a pair or a single at a part of its weight, and match up doubles."""
    places = defaultdict(list)
    for row, line in enumerate(kernel):
        for column, weight in enumerate(line):
            if weight:
                places[weight].append(reach + (row - len(kernel) // 2) * pitch + column - len(line) // 2)
    fours = defaultdict(list)
    for weight, offsets in places.items():
        for size in (4, 2, 1):
            while len(offsets) >= size:
                fours[weight * size / 4].append([offsets.pop() for _ in range(size)] * (4 // size))
    rows, weights = [], []
    for weight in sorted(fours, key=abs):
        for four in fours[weight]:
            rows.append([*four, *fours[2 * weight].pop(), 255] if fours.get(2 * weight) else [*four, *four, 0])
            weights.append(weight)
    return np.array(rows or [[reach] * 8 + [0]], np.uint64), np.array(weights or [0], dtype), reach
