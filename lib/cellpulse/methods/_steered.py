"""A linear cellular network whose feedback template differs from cell to cell, which a `Template` cannot say.

It descends the energy ``sum over probes k and positions p of w_k(p) * (probe_k * x)(p)^2``, moving free cells only.
Images are flattened, so that a neighbour is an offset and every loop runs along memory.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from numba import njit

_CHUNK = 1024  # cells updated at a time, which keeps their sums in the first cache


class SteeredNetwork:
    """The cells of one tile.

    `state` (float32) and `free` (bool) have the shape (channels, H, W), and the tile is larger than every probe.
    `kinship`, in [0, 1), is the share of the energy forgiven to detail that the channels have in common.
    """

    def __init__(self, state: np.ndarray, free: np.ndarray, probes: Sequence[np.ndarray], kinship: float) -> None:
        channels, height, width = self._shape = state.shape
        terms = []
        for index, probe in enumerate(probes):
            taps = [(y * width + x, tap) for y, row in enumerate(probe.tolist()) for x, tap in enumerate(row) if tap]
            terms += [(q - p, index, p, a * b) for (p, a), (q, b) in product(taps, taps) if q >= p]
        apart, probe_of, tap_of, products = np.array(terms).T
        self._offsets, slot_of = np.unique(apart.astype(np.uint64), return_inverse=True)
        margin = int(self._offsets[-1])
        self._inside = np.s_[:, margin:-margin]
        self._probes = probes
        self._places = np.column_stack([slot_of, probe_of, tap_of + margin]).astype(np.uint64)
        self._products = products.astype(np.float32)
        self._template = np.empty((len(self._offsets), height * width + 2 * margin), np.float32)
        self._now, self._movable = np.zeros((2, channels, self._template.shape[1]), np.float32)
        self._now[self._inside] = state.reshape(channels, -1)
        self._movable[self._inside] = free.reshape(channels, -1)
        self._share = np.float32(kinship / channels)
        self._together = self._share / (1 - self._share * self._movable.sum(axis=0))

    @property
    def state(self) -> np.ndarray:
        """The present state, of shape (channels, H, W)."""
        return self._now[self._inside].reshape(self._shape)

    def relax(self, weights: np.ndarray, steps: int, momentum: float) -> None:
        """Descend for `steps` steps.

        `weights` (float32, of shape (probes, H, W)) holds each probe's weight at its top left corner. It is set to
        zero here wherever the probe overhangs the tile.
        """
        _, height, width = self._shape
        for plane, probe in zip(weights, self._probes, strict=True):
            plane[height + 1 - probe.shape[0] :] = plane[:, width + 1 - probe.shape[1] :] = 0
        template, offsets, movable = self._template, self._offsets, self._movable
        template.fill(0)
        _assemble(weights.reshape(len(weights), -1), self._places, self._products, template)

        # Gershgorin's bound over the free neighbours gives each cell the longest step that is sure to be stable.
        stiffness, margin = np.empty((1, height * width), np.float32), int(offsets[-1])
        _feedback(template, offsets, movable.max(axis=0, keepdims=True), True, margin, height * width, stiffness)
        pace = np.pad(np.float32(1.8 * (1 + momentum)) / np.maximum(stiffness[0], np.float32(1e-30)), margin)

        now, before = self._now, self._now.copy()
        for _ in range(steps):
            _step(template, offsets, now, movable, pace, self._together, self._share, np.float32(momentum), before)
            now, before = before, now
        self._now = now


@njit(cache=True, nogil=True)
def _assemble(weights: np.ndarray, places: np.ndarray, products: np.ndarray, template: np.ndarray) -> None:
    """Add up ``template[j, i]``, the symmetric coupling between cell i and the cell ``offsets[j]`` further on."""
    size = weights.shape[1]
    for start in range(0, size, _CHUNK):
        count = _CHUNK if start + _CHUNK < size else size - start
        for term in range(len(products)):
            slot, probe, tap, factor = places[term, 0], places[term, 1], places[term, 2], products[term]
            for i in range(np.uint64(start), np.uint64(start + count)):
                template[slot, i + tap] += factor * weights[probe, i]


@njit(cache=True, nogil=True)
def _feedback(
    template: np.ndarray, offsets: np.ndarray, x: np.ndarray, absolute: Any, start: int, count: int, out: np.ndarray
) -> None:
    """The template, or its absolute values, applied to `count` cells of each channel from `start` on."""
    first, cells = np.uint64(start), np.uint64(count)
    for channel in range(len(x)):
        for i in range(cells):
            out[channel, i] = template[0, first + i] * x[channel, first + i]
        for j in range(1, len(offsets)):
            ahead, behind = first + offsets[j], first - offsets[j]
            for i in range(cells):
                a, b = template[j, first + i], template[j, behind + i]
                if absolute:
                    a, b = abs(a), abs(b)
                out[channel, i] += a * x[channel, ahead + i] + b * x[channel, behind + i]


@njit(cache=True, nogil=True)
def _step(
    template: np.ndarray,
    offsets: np.ndarray,
    now: np.ndarray,
    movable: np.ndarray,
    pace: np.ndarray,
    together: np.ndarray,
    share: np.float32,
    momentum: np.float32,
    before: np.ndarray,
) -> None:
    """Overwrite the state `before` with the one that follows `now`."""
    margin = np.int64(offsets[-1])
    end = now.shape[1] - margin
    force = np.empty((len(now), _CHUNK), np.float32)
    total, freed = np.empty(_CHUNK, np.float32), np.empty(_CHUNK, np.float32)
    for start in range(margin, end, _CHUNK):
        count = _CHUNK if start + _CHUNK < end else end - start
        _feedback(template, offsets, now, np.bool_(False), start, count, force)
        first, cells = np.uint64(start), np.uint64(count)
        for i in range(cells):
            total[i] = freed[i] = 0
        for channel in range(len(now)):
            for i in range(cells):
                total[i] += force[channel, i]
        for channel in range(len(now)):
            for i in range(cells):
                force[channel, i] -= share * total[i]
                freed[i] += movable[channel, first + i] * force[channel, i]
        # The free channels of one pixel are solved for jointly, or kinship would all but stall them.
        for channel in range(len(now)):
            for i in range(cells):
                at = first + i
                move = momentum * (now[channel, at] - before[channel, at])
                move -= pace[at] * (force[channel, i] + together[at] * freed[i])
                before[channel, at] = now[channel, at] + movable[channel, at] * move
