"""The compiled update rule.

A patch of the network is laid out flat, row after row, with a border of neurons whose threshold is infinite. They never
fire, so every loop runs over one long stretch without a test for the edge. Indices are unsigned, since numba would
otherwise check each for being negative and the loops would not vectorise.
"""

from typing import Any

import numpy as np
from numba import njit, uint8, uint16, uint32, uint64

# Planes of the float array, planes of the byte array, and places in the array of constants.
STIMULUS, THRESHOLD, FEEDING, LINKING, POTENTIAL, SCRATCH = range(6)
PULSES, SPARE, OWNED, COUNT, WAIT, HEARD = range(6)
BETA, KEEP_E, GAIN_E, STEP_E, KEEP_F, GAIN_F, KEEP_L, GAIN_L, KEEP_U, UNIT, ONE = range(11)

GRAIN = 256  # stretches start and end at multiples of this, so vector loops are aligned and leave no remainder
BLOCK = 4096  # neurons that go through all stages of a step while they are in the fastest cache
WHITE = 2**24  # the level of a white pixel, when greys are summed as whole numbers
QUEUED, FLIPPED = 1, 2  # bits of SPARE during fast linking

Taps = tuple[np.ndarray, np.ndarray, int]
"""A kernel as a sum of terms, each of four neighbours and perhaps four more at twice their weight.

It holds places (terms, 9), weights (terms,) and the reach. A row of places has the offsets of the eight, counted from
`reach` before the neuron, then a byte that is 0 if the last four are left out. A plain tuple is quick to pass."""

# Nothing here allocates, so arrays need no reference counts; inner functions need no way in from Python.
_jit: Any = njit  # its stubs lack these options
_kernel = _jit(cache=True, nogil=True, _nrt=False, no_cfunc_wrapper=True)
_called = _jit(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
_inlined = _jit(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True)


@_inlined
def _drive(total: float, gain: float, unit: bool, one: float) -> float:
    zero = one - one
    return (gain if total > zero else zero) if unit else gain * total


@_inlined
def _modulated(feeding: float, linking: float, beta: float, one: float) -> float:
    return feeding * (one + beta * linking)


@_inlined
def _charged(threshold: float, pulse: int, rule: tuple[float, float, float]) -> float:
    keep, step, gain = rule
    decayed = keep * threshold - step
    return decayed + gain if pulse else decayed


@_inlined
def _places(at: np.ndarray, term: int, base: int) -> tuple:
    some = base + at[term, 0], base + at[term, 1], base + at[term, 2], base + at[term, 3]
    doubled = base + at[term, 4], base + at[term, 5], base + at[term, 6], base + at[term, 7]
    return some, doubled, uint8(at[term, 8])


@_inlined
def _heard(pulses: np.ndarray, places: tuple, i: int) -> int:
    """One term of the kernel at neuron `i`, before its weight."""
    (a, b, c, d), (e, f, g, h), wanted = places
    doubled = uint8(pulses[e + i] + pulses[f + i] + pulses[g + i] + pulses[h + i]) & wanted
    return uint8(pulses[a + i] + pulses[b + i] + pulses[c + i] + pulses[d + i] + doubled + doubled)


@_called
def _listen(pulses: np.ndarray, at: np.ndarray, term: int, base: int, size: int, heard: np.ndarray) -> None:
    """Summing in a loop of bytes alone lets each instruction serve four to eight times as many neurons."""
    places = _places(at, term, base)
    for i in range(size):
        heard[i] = _heard(pulses, places, i)


@_called
def _correlate(pulses: np.ndarray, start: int, size: int, taps: Taps, heard: np.ndarray, total: np.ndarray) -> None:
    at, weights, reach = taps
    for term in range(len(weights)):
        weight = weights[term]
        _listen(pulses, at, term, uint64(start - reach), size, heard)
        for i in range(size):
            total[i] = total[i] + weight * heard[i] if term else weight * heard[i]


@_called
def _copy(source: np.ndarray, target: np.ndarray, start: int, size: int) -> None:
    for i in range(start, start + size):
        target[i] = source[i]


@_kernel
def tally(marks: np.ndarray, plane: int, start: int, size: int) -> int:
    """Add the pulses of a stretch to each neuron's count and wait, and return how many of the owned ones fire."""
    firing = 0
    for block in range(start, start + size, BLOCK):
        part = uint16(0)
        for i in range(uint64(block), uint64(min(block + BLOCK, start + size))):
            pulse = marks[plane, i]
            count = marks[COUNT, i] = uint8(marks[COUNT, i] + pulse)
            marks[WAIT, i] += count == 0
            part = uint16(part + (pulse & marks[OWNED, i]))
        firing += int(part)
    return firing


@_kernel
def advance(
    cells: np.ndarray,
    marks: np.ndarray,
    constants: np.ndarray,
    linking_taps: Taps,
    feeding_taps: Taps,
    spans: np.ndarray,
    signature: np.ndarray,
    frames: np.ndarray,
    thresholds: np.ndarray,
) -> None:
    """Take step n on the stretch ``spans[n] = start, stop``; fill those of the last three arrays that are not empty.

    A front sweeps the patch once. Each step follows the one before just far enough behind to see all its neighbours'
    pulses, so a block is still in the cache when its next step comes.
    """
    beta, one, unit = constants[BETA], constants[ONE], constants[UNIT] > 0
    rule = constants[KEEP_E], constants[STEP_E], constants[GAIN_E]
    keep_f, gain_f = constants[KEEP_F], constants[GAIN_F]
    keep_l, gain_l, keep_u = constants[KEEP_L], constants[GAIN_L], constants[KEEP_U]
    stimulus, threshold, linking, potential = cells[STIMULUS], cells[THRESHOLD], cells[LINKING], cells[POTENTIAL]
    fed = keep_f != 0 or gain_f != 0
    feeding, total, heard = cells[FEEDING if fed else STIMULUS], cells[SCRATCH], marks[HEARD]
    source = potential if keep_u != 0 else feeding
    shared = feeding_taps[0].ctypes.data == linking_taps[0].ctypes.data
    plain = not (fed or unit or keep_l != 0 or keep_u != 0 or gain_l != 1 or len(linking_taps[1]) > 1)
    lag = -(-linking_taps[2] // GRAIN) * GRAIN

    for front in range(spans[0, 0], spans[-1, 1] + lag * len(spans), BLOCK):
        for step in range(len(spans)):
            start = max(front - lag * step, spans[step, 0])
            size = min(front - lag * step + BLOCK, spans[step, 1]) - start
            if size <= 0:
                continue
            plane, at, stretch = 1 - step % 2, uint64(start), uint64(size)
            before, after = marks[1 - plane], marks[plane]
            if plain:  # nothing stands between the neighbours and the comparison, so one loop does
                weight = linking_taps[1][0]
                _listen(before, linking_taps[0], np.int64(0), uint64(start - linking_taps[2]), stretch, heard)
                for i in range(stretch):
                    level = threshold[at + i] = _charged(threshold[at + i], before[at + i], rule)
                    after[at + i] = _modulated(stimulus[at + i], weight * heard[i], beta, one) > level
            else:
                if fed:
                    _correlate(before, start, stretch, feeding_taps, heard, total)
                    for i in range(stretch):
                        feeding[at + i] = keep_f * feeding[at + i] + gain_f * total[i] + stimulus[at + i]
                if not (fed and shared):
                    _correlate(before, start, stretch, linking_taps, heard, total)
                if keep_l != 0:
                    for i in range(stretch):
                        total[i] = linking[at + i] = keep_l * linking[at + i] + _drive(total[i], gain_l, unit, one)
                elif unit or gain_l != 1:
                    for i in range(stretch):
                        total[i] = _drive(total[i], gain_l, unit, one)
                if keep_u != 0:
                    for i in range(stretch):
                        activity = _modulated(feeding[at + i], total[i], beta, one)
                        potential[at + i], total[i] = keep_u * potential[at + i] + activity, 0  # modulated already
                for i in range(stretch):
                    level = threshold[at + i] = _charged(threshold[at + i], before[at + i], rule)
                    after[at + i] = _modulated(source[at + i], total[i], beta, one) > level
            if len(signature):
                signature[step] += tally(marks, plane, start, size)
            if len(frames):
                _copy(after, frames[step], at, stretch)
            if len(thresholds):
                _copy(threshold, thresholds[step], at, stretch)
    if len(spans) % 2:
        _copy(marks[SPARE], marks[PULSES], uint64(spans[-1, 0]), uint64(spans[-1, 1] - spans[-1, 0]))


@_called
def _enqueue(marks: np.ndarray, at: np.ndarray, reach: int, changed: np.ndarray, waiting: np.ndarray) -> int:
    """Put the `changed` neurons and all that hear them in `waiting`, once each, and return their number."""
    count = 0
    for neuron in changed:
        for tap in range(8 * len(at) + 1):
            i = np.uint64(neuron) + (reach - at[(tap - 1) >> 3, (tap - 1) & 7] if tap else np.uint64(0))
            if marks[OWNED, i] and not marks[SPARE, i] & QUEUED:
                marks[SPARE, i] |= QUEUED
                waiting[count] = i
                count += 1
    return count


@_kernel
def link(
    cells: np.ndarray,
    marks: np.ndarray,
    constants: np.ndarray,
    taps: Taps,
    carried: np.ndarray,
    queues: np.ndarray,
    passes: int,
) -> bool:
    """Up to `passes` passes of fast linking on a patch that is the whole image; true if the pulses came to rest.

    All neurons update together, but a pass looks only at the neighbours of those that changed in the pass before, so a
    wave costs what it covers. `carried` is what remains of U[n-1], if the model has that memory.
    """
    beta, one, unit, gain_l = constants[BETA], constants[ONE], constants[UNIT] > 0, constants[GAIN_L]
    zero, leaky, carries = one - one, constants[KEEP_L] != 0, constants[KEEP_U] != 0
    feeding = cells[FEEDING if constants[KEEP_F] != 0 or constants[GAIN_F] != 0 else STIMULUS]
    threshold, pulses, flags = cells[THRESHOLD], marks[PULSES], marks[SPARE]
    offsets, weights, reach = taps[0], taps[1], uint64(taps[2])
    changed, waiting = queues[0], queues[1]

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
        candidates = _enqueue(marks, offsets, reach, changed[:changes], waiting)
        previous, changes, repeats = changes, 0, 0
        for n in range(candidates):
            i = uint64(waiting[n])
            total = zero
            for term in range(len(weights)):
                total += weights[term] * _heard(pulses, _places(offsets, term, i - reach), uint64(0))
            total = _drive(total, gain_l, unit, one)
            activity = _modulated(feeding[i], total, beta, one)
            if leaky:
                cells[LINKING, i] = total
            if carries:
                activity = cells[POTENTIAL, i] = carried[i] + activity
            flips = (activity > threshold[i]) != (pulses[i] == 1)
            repeats += flips and flags[i] >= FLIPPED
            flags[i] = FLIPPED if flips else 0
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


@_kernel
def survey(
    cells: np.ndarray,
    marks: np.ndarray,
    models: np.ndarray,
    taps: Taps,
    spans: np.ndarray,
    signature: np.ndarray,
    levels: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Run many models whose only memory is the threshold. A row of `models` holds the constants, then E[0].

    After each of k equal parts of the steps, ``sums[model, k]`` takes the number and the summed `levels` of the owned
    neurons that fire, or that have fired if `signature` is not empty. Levels are whole, so no order alters their sum.
    """
    threshold, owned, chosen = cells[THRESHOLD], marks[OWNED], marks[COUNT if len(signature) else PULSES]
    steps = len(spans) // sums.shape[1]
    for model in range(len(models)):
        start = models[model, -1]
        for i in range(uint64(len(levels))):
            threshold[i] = start if threshold[i] < np.inf else threshold[i]
        for i in range(uint64(len(levels))):
            marks[PULSES, i] = marks[COUNT, i] = 0
        for k in range(sums.shape[1]):
            part = spans[k * steps : (k + 1) * steps]
            advance(cells, marks, models[model], taps, taps, part, signature, marks[:0], cells[:0])
            count, mass = uint32(0), uint64(0)
            for i in range(uint64(spans[-1, 0]), uint64(spans[-1, 1])):
                inside = min(chosen[i], owned[i])
                count, mass = uint32(count + inside), mass + uint32(levels[i] & uint32(0 - inside))
            sums[model, k, 0], sums[model, k, 1] = count, mass
