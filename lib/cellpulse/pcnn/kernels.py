"""The compiled update rule.

A patch of the network is laid out flat, row after row, with a border of neurons whose threshold is infinite. They never
fire, so every loop runs over one long stretch without a test for the edge. Indices are unsigned, since numba would
otherwise check each for being negative and the loops would not vectorise.
"""

import numpy as np
from numba import njit, uint8, uint16, uint32, uint64

# Planes of the float array, planes of the byte array, and places in the array of constants.
STIMULUS, THRESHOLD, FEEDING, LINKING, POTENTIAL, SCRATCH = range(6)
PULSES, SPARE, OWNED, COUNT, WAIT = range(5)
BETA, KEEP_E, GAIN_E, STEP_E, KEEP_F, GAIN_F, KEEP_L, GAIN_L, KEEP_U, UNIT, ONE = range(11)

GRAIN = 256  # stretches start and end at multiples of this, so vector loops are aligned and leave no remainder
BLOCK = 2048  # neurons that go through all stages of a step while they are in the fastest cache
WHITE = 2**23  # the largest level of which GRAIN can be summed in 32 bits

Taps = tuple[np.ndarray, np.ndarray, int]
"""A kernel as an even number of groups of four neighbours that share a weight: offsets (groups, 4), weights (groups,)
and the reach. Offsets count from `reach` places before the neuron. A plain tuple is the quickest to pass to numba."""


@njit(inline="always")
def _drive(total: float, gain: float, unit: bool, one: float) -> float:
    zero = one - one
    return (gain if total > zero else zero) if unit else gain * total


@njit(inline="always")
def _modulated(feeding: float, linking: float, beta: float, one: float) -> float:
    return feeding * (one + beta * linking)


@njit(inline="always")
def _charged(threshold: float, pulse: int, rule: tuple[float, float, float]) -> float:
    keep, step, gain = rule
    return keep * threshold - step + gain * pulse


@njit(inline="always")
def _pair(taps: Taps, j: int, start: int) -> tuple:
    """Where the neighbours of neuron `start` lie, for groups j and j + 1, and the weights of the two."""
    at, weights, reach = taps
    base, k = uint64(start - reach), j + 1
    some = base + at[j, 0], base + at[j, 1], base + at[j, 2], base + at[j, 3]
    others = base + at[k, 0], base + at[k, 1], base + at[k, 2], base + at[k, 3]
    return some, others, weights[j], weights[k]


@njit(inline="always")
def _weighed(pulses: np.ndarray, pair: tuple, i: int) -> float:
    """Pulses are summed as bytes, which is cheap, and only then weighed."""
    (a, b, c, d), (e, f, g, h), first, second = pair
    some = uint8(pulses[a + i] + pulses[b + i] + pulses[c + i] + pulses[d + i])
    others = uint8(pulses[e + i] + pulses[f + i] + pulses[g + i] + pulses[h + i])
    return first * some + second * others


@njit(cache=True, nogil=True)
def _correlate(pulses: np.ndarray, start: int, size: int, taps: Taps, total: np.ndarray) -> None:
    pair = _pair(taps, 0, start)
    for i in range(uint64(size)):
        total[i] = _weighed(pulses, pair, i)
    for group in range(2, len(taps[1]), 2):
        pair = _pair(taps, group, start)
        for i in range(uint64(size)):
            total[i] += _weighed(pulses, pair, i)


@njit(cache=True, nogil=True)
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
    feeding, total = cells[FEEDING if fed else STIMULUS], cells[SCRATCH]
    source = potential if keep_u != 0 else feeding
    shared = feeding_taps[0].ctypes.data == linking_taps[0].ctypes.data
    plain = not (fed or unit or keep_l != 0 or keep_u != 0 or gain_l != 1 or len(linking_taps[1]) > 2)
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
                pair = _pair(linking_taps, 0, start)
                for i in range(stretch):
                    level = threshold[at + i] = _charged(threshold[at + i], before[at + i], rule)
                    after[at + i] = _modulated(stimulus[at + i], _weighed(before, pair, i), beta, one) > level
            else:
                if fed:
                    _correlate(before, start, size, feeding_taps, total)
                    for i in range(stretch):
                        feeding[at + i] = keep_f * feeding[at + i] + gain_f * total[i] + stimulus[at + i]
                if not (fed and shared):
                    _correlate(before, start, size, linking_taps, total)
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
                for i in range(at, at + stretch):
                    frames[step, i] = after[i]
            if len(thresholds):
                for i in range(at, at + stretch):
                    thresholds[step, i] = threshold[i]
    if len(spans) % 2:
        for i in range(uint64(spans[-1, 0]), uint64(spans[-1, 1])):
            marks[PULSES, i] = marks[SPARE, i]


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
    offsets, weights, reach = taps[0], taps[1], uint64(taps[2])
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
            total = zero
            for group in range(0, len(weights), 2):
                total += _weighed(pulses, _pair(taps, group, waiting[n]), uint64(0))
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
def survey(
    cells: np.ndarray,
    marks: np.ndarray,
    constants: np.ndarray,
    starts: np.ndarray,
    taps: Taps,
    spans: np.ndarray,
    plane: int,
    levels: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Run one model per row of `constants`, whose only memory is a threshold from `starts`, without leaving the loop.

    ``sums[model, k]`` takes the number and the summed `levels` of the owned neurons that are set in `plane`, after
    each of k equal parts of the steps. Levels are whole numbers, so no order of adding alters the sum.
    """
    length, steps = uint64(len(levels)), len(spans) // sums.shape[1]
    signature = np.zeros(steps if plane == COUNT else 0, np.int64)
    for model in range(len(constants)):
        start = starts[model]
        for i in range(length):
            cells[THRESHOLD, i] = start if cells[THRESHOLD, i] < np.inf else cells[THRESHOLD, i]
        for i in range(length):
            marks[PULSES, i] = marks[SPARE, i] = marks[COUNT, i] = 0
        for k in range(sums.shape[1]):
            part = spans[k * steps : (k + 1) * steps]
            advance(cells, marks, constants[model], taps, taps, part, signature, marks[:0], cells[:0])
            for block in range(spans[-1, 0], spans[-1, 1], GRAIN):
                count = mass = uint32(0)
                for i in range(uint64(block), uint64(block + GRAIN)):
                    inside = uint32(min(marks[plane, i], marks[OWNED, i]))
                    count, mass = uint32(count + inside), uint32(mass + inside * levels[i])
                sums[model, k, 0] += count
                sums[model, k, 1] += mass
