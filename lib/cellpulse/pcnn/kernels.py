"""The compiled update rule.

A patch of the network is laid out flat, row after row, with a border of neurons whose threshold is infinite. They never
fire, so every loop runs over one long stretch without a test for the edge. Indices are unsigned, since numba would
otherwise check each for being negative and the loops would not vectorise.
"""

from typing import NamedTuple

import numpy as np
from numba import njit, uint8, uint16, uint64

# Planes of the float array, planes of the byte array, and places in the array of constants.
STIMULUS, THRESHOLD, FEEDING, LINKING, POTENTIAL = range(5)
PULSES, SPARE, OWNED, COUNT, WAIT = range(5)
BETA, KEEP_E, GAIN_E, STEP_E, KEEP_F, GAIN_F, KEEP_L, GAIN_L, KEEP_U, UNIT, ONE = range(11)

GRAIN = 256  # stretches start and end at multiples of this, so vector loops are aligned and leave no remainder
BLOCK = 2048  # neurons that go through all stages of a step while they are in the fastest cache


class Taps(NamedTuple):
    """A kernel as groups of four neighbours that share a weight; the number of groups is even."""

    offsets: np.ndarray  # (groups, 4), counted from `reach` places before the neuron
    weights: np.ndarray  # (groups,)
    reach: int


@njit(inline="always")
def _drive(total: float, gain: float, unit: bool, one: float) -> float:
    zero = one - one
    return (gain if total > zero else zero) if unit else gain * total


@njit(inline="always")
def _modulated(feeding: float, linking: float, beta: float, one: float) -> float:
    return feeding * (one + beta * linking)


@njit(cache=True, nogil=True)
def _correlate(pulses: np.ndarray, start: int, size: int, taps: Taps, total: np.ndarray) -> None:
    """Sum pulses as bytes, which is cheap, and only then weigh them."""
    offsets, weights, base = taps.offsets, taps.weights, uint64(start - taps.reach)
    zero = weights[0] - weights[0]
    for j in range(0, len(weights), 2):
        a, b, c, d = base + offsets[j, 0], base + offsets[j, 1], base + offsets[j, 2], base + offsets[j, 3]
        k = j + 1
        e, f, g, h = base + offsets[k, 0], base + offsets[k, 1], base + offsets[k, 2], base + offsets[k, 3]
        first, second = weights[j], weights[k]
        for i in range(uint64(size)):
            some = uint8(pulses[a + i] + pulses[b + i] + pulses[c + i] + pulses[d + i])
            others = uint8(pulses[e + i] + pulses[f + i] + pulses[g + i] + pulses[h + i])
            total[i] = (total[i] if j else zero) + (first * some + second * others)


@njit(cache=True, nogil=True)
def tally(marks: np.ndarray, plane: int, start: int, size: int) -> int:
    """Add the pulses of a stretch to each neuron's count and wait, and return how many of the owned ones fire."""
    pulses, owned, count, wait = marks[plane], marks[OWNED], marks[COUNT], marks[WAIT]
    firing = 0
    for block in range(start, start + size, BLOCK):
        part = uint16(0)
        for i in range(uint64(block), uint64(min(block + BLOCK, start + size))):
            pulse = pulses[i]
            so_far = uint8(count[i] + pulse)
            count[i] = so_far
            wait[i] += so_far == 0
            part = uint16(part + (pulse & owned[i]))
        firing += part
    return firing


@njit(cache=True, nogil=True)
def advance(
    cells: np.ndarray,
    marks: np.ndarray,
    constants: np.ndarray,
    linking_taps: Taps,
    feeding_taps: Taps,
    spans: np.ndarray,
    total: np.ndarray,
    signature: np.ndarray,
    frames: np.ndarray,
    thresholds: np.ndarray,
) -> None:
    """Take one step on each stretch ``spans[n] = start, stop``. Pulses alternate between PULSES and SPARE.

    `total` is scratch for a block. `signature`, `frames` and `thresholds` are filled unless they are empty.
    """
    beta, one, unit = constants[BETA], constants[ONE], constants[UNIT] > 0
    keep_e, gain_e, step_e = constants[KEEP_E], constants[GAIN_E], constants[STEP_E]
    keep_f, gain_f = constants[KEEP_F], constants[GAIN_F]
    keep_l, gain_l, keep_u = constants[KEEP_L], constants[GAIN_L], constants[KEEP_U]
    stimulus, threshold, linking, potential = cells[STIMULUS], cells[THRESHOLD], cells[LINKING], cells[POTENTIAL]
    fed = keep_f != 0 or gain_f != 0
    feeding = cells[FEEDING if fed else STIMULUS]
    shared = feeding_taps.offsets.ctypes.data == linking_taps.offsets.ctypes.data

    for step in range(len(spans)):
        plane = 1 - step % 2
        before, after = marks[1 - plane], marks[plane]
        for start in range(spans[step, 0], spans[step, 1], BLOCK):
            size = min(BLOCK, spans[step, 1] - start)
            at, stretch = uint64(start), uint64(size)
            if fed:
                _correlate(before, start, size, feeding_taps, total)
                for i in range(stretch):
                    feeding[at + i] = keep_f * feeding[at + i] + gain_f * total[i] + stimulus[at + i]
            if not (fed and shared):
                _correlate(before, start, size, linking_taps, total)
            if keep_l != 0 or unit or gain_l != 1:
                for i in range(stretch):
                    total[i] = _drive(total[i], gain_l, unit, one)
            if keep_l != 0:
                for i in range(stretch):
                    total[i] = linking[at + i] = keep_l * linking[at + i] + total[i]
            for i in range(stretch):
                activity = _modulated(feeding[at + i], total[i], beta, one)
                if keep_u != 0:
                    activity = potential[at + i] = keep_u * potential[at + i] + activity
                level = threshold[at + i] = keep_e * threshold[at + i] - step_e + gain_e * before[at + i]
                after[at + i] = activity > level
            if len(signature):
                signature[step] += tally(marks, plane, start, size)
        if len(frames):
            for i in range(uint64(len(after))):
                frames[step, i] = after[i]
        if len(thresholds):
            for i in range(uint64(len(after))):
                thresholds[step, i] = threshold[i]


@njit(cache=True, nogil=True)
def link(
    cells: np.ndarray,
    marks: np.ndarray,
    constants: np.ndarray,
    taps: Taps,
    carried: np.ndarray,
    queues: np.ndarray,
    passes: int,
) -> bool:
    """Up to `passes` passes of fast linking on PULSES; true if the pulses came to rest.

    All neurons update together, but a pass looks only at the neighbours of those that changed in the pass before, so a
    wave costs what it covers. `carried` is what remains of U[n-1], if the model has that memory.
    """
    beta, one, unit, gain_l = constants[BETA], constants[ONE], constants[UNIT] > 0, constants[GAIN_L]
    zero, leaky, carries = one - one, constants[KEEP_L] != 0, constants[KEEP_U] != 0
    feeding = cells[FEEDING if constants[KEEP_F] != 0 or constants[GAIN_F] != 0 else STIMULUS]
    threshold, pulses, flags = cells[THRESHOLD], marks[PULSES], marks[SPARE]
    offsets, weights, reach = taps.offsets, taps.weights, uint64(taps.reach)
    changed, waiting = queues[0], queues[1]
    queued, flipped = 1, 2  # bits of `flags`

    # A neuron that is silent, has silent neighbours and would not fire unaided can be left out of the first pass.
    changes = 0
    for i in range(uint64(len(pulses))):
        flags[i] = 0
        activity = feeding[i]
        if leaky:
            cells[LINKING, i] = zero
        if carries:
            activity = cells[POTENTIAL, i] = carried[i] + activity
        if pulses[i] or activity > threshold[i]:
            changed[changes] = i
            changes += 1

    done = 0
    while done < passes:
        candidates = 0
        for n in range(changes):
            for tap in range(offsets.size + 1):
                i = uint64(changed[n]) + (reach - offsets[tap >> 2, tap & 3] if tap < offsets.size else uint64(0))
                if not flags[i] & queued and threshold[i] < np.inf:
                    flags[i] |= queued
                    waiting[candidates] = i
                    candidates += 1
        previous, changes, repeats = changes, 0, 0
        for n in range(candidates):
            i = uint64(waiting[n])
            total, base = zero, i - reach
            for j in range(0, len(weights), 2):
                some = others = uint8(0)
                for tap in range(4):
                    some = uint8(some + pulses[base + offsets[j, tap]])
                    others = uint8(others + pulses[base + offsets[j + 1, tap]])
                total += weights[j] * some + weights[j + 1] * others
            total = _drive(total, gain_l, unit, one)
            activity = _modulated(feeding[i], total, beta, one)
            if leaky:
                cells[LINKING, i] = total
            if carries:
                activity = cells[POTENTIAL, i] = carried[i] + activity
            flips = (activity > threshold[i]) != (pulses[i] == 1)
            repeats += flips and flags[i] >= flipped
            flags[i] = flipped if flips else 0
            if flips:
                changed[changes] = i
                changes += 1
        if changes == 0:
            return True
        for n in range(changes):
            pulses[changed[n]] ^= 1
        done += 1
        if repeats == changes == previous:  # two patterns alternate: only the parity of the cap still matters
            passes = done + (passes - done) % 2
    return False


@njit(cache=True, nogil=True)
def weigh(chosen: np.ndarray, owned: np.ndarray, levels: np.ndarray) -> tuple[int, int]:
    """How many owned neurons are chosen, and the sum of their whole-number levels, which no order of adding alters."""
    count = mass = 0
    for i in range(len(chosen)):
        inside = (chosen[i] != 0) & owned[i]
        count += inside
        mass += levels[i] if inside else 0
    return count, mass
