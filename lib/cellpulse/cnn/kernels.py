"""The compiled loops: copy a window of the image into the cache, take several steps there, and copy it back.

A window is stored flat, one plane of `work` for each quantity, so that a neighbour is a fixed offset and every pass is
one long loop that vectorises. Passes run over whole rows. What they leave in the margins is never read by a cell that
is copied back, so each cell sees the same operations in the same order wherever the windows fall.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numba import njit
from numpy import ndarray

if TYPE_CHECKING:
    from cellpulse.cnn.tables import Network, Settings

# Planes. The two outputs take turns to be read and written, as do the two sums. Further channels follow INPUT.
STATE, OUTPUT, OTHER_OUTPUT, DRIVE, SUM, OTHER_SUM, HELD, START, SLOPES, ARGUMENT, VALUE, INPUT = range(12)
FIXED, ZERO_FLUX, PERIODIC = range(3)
CHANGING, RESTLESS, CREEPING, BROKEN = 1, 2, 4, 8  # what `advance` has seen; `_finish` defines them
BLOCK, SCATTERED = 9, 5  # one pass adds the 3x3 block around a cell, or so many taps from anywhere
ALIGN = 16  # cells in the widest vector

# No kernel allocates, so none needs reference counts, which would cost more than a short row does.
_entry = njit(cache=True, nogil=True, error_model="numpy", _nrt=False)
_inner = njit(error_model="numpy", _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)


class Window(NamedTuple):
    """The part of the image that a plane holds, after one spare row."""

    top: int
    bottom: int
    left: int
    right: int
    stride: int


@_inner
def _inside(index: int, length: int, boundary: int) -> int:
    """The index that stands for `index` under a zero-flux or periodic boundary."""
    return index % length if boundary == PERIODIC else min(max(index, 0), length - 1)


@_inner
def _at(window: Window, row: int, column: int) -> int:
    return (row - window.top + 1) * window.stride + column - window.left


@_inner
def _load(plane: ndarray, image: ndarray, window: Window, boundary: int, outside: float) -> bool:
    """Copy a window of `image`, and say if it is finite. An empty image is `outside` everywhere."""
    height, width = image.shape
    first, last = max(window.left, 0), min(window.right, width)
    finite = True
    for row in range(window.top, window.bottom):
        line = plane[_at(window, row, window.left) :]
        if height == 0 or (boundary == FIXED and not 0 <= row < height):
            for i in range(window.stride):
                line[i] = outside
            continue
        pixels = image[_inside(row, height, boundary)]
        source, target = pixels[first:], line[first - window.left :]
        for i in range(last - first):
            target[i] = source[i]
            finite &= source[i] - source[i] == 0
        for i in range(first - window.left + window.right - last):
            column = window.left + i if window.left + i < 0 else last + window.left + i - first
            line[column - window.left] = outside if boundary == FIXED else pixels[_inside(column, width, boundary)]
    return finite


@_inner
def _surround(plane: ndarray, window: Window, field: Window, boundary: int, outside: float) -> None:
    """Renew the boundary: the cells of `window` that lie outside `field`."""
    for i in range(field.left - window.left + window.right - field.right):
        column = window.left + i if window.left + i < field.left else field.right + window.left + i - field.left
        shift = _inside(column - field.left, field.right - field.left, boundary) + field.left - column
        for at in range(_at(window, field.top, column), _at(window, field.bottom, column), window.stride):
            plane[at] = outside if boundary == FIXED else plane[at + shift]
    for i in range(field.top - window.top + window.bottom - field.bottom):
        row = window.top + i if window.top + i < field.top else field.bottom + window.top + i - field.top
        twin = _inside(row - field.top, field.bottom - field.top, boundary) + field.top
        target, source = plane[_at(window, row, window.left) :], plane[_at(window, twin, window.left) :]
        for j in range(window.stride):
            target[j] = outside if boundary == FIXED else source[j]


@_entry
def evaluate(pieces: ndarray, arguments: ndarray, values: ndarray) -> None:
    """Fill `values` with a piecewise-linear function of `arguments`."""
    for piece in range(len(pieces)):
        knot, at, beyond, slope = pieces[piece, 0], pieces[piece, 1], pieces[piece, 2], pieces[piece, 3]
        for i in range(len(values)):
            x, before = arguments[i], values[i]
            on_line = beyond + slope * (x - knot)
            values[i] = on_line if (piece == 0) | (x > knot) else at if x == knot else before


@_inner
def _euler(x: float, goal: float, step: tuple[float, float, float]) -> tuple[float, float]:
    """The state and clipped output after a step of ``dx/dt = goal - x``; `step` is (dt, low, high)."""
    moved = x + step[0] * (goal - x)
    return moved, min(max(moved, step[1]), step[2])


@_inner
def _add_taps(
    total: ndarray, base: ndarray, plane: ndarray, start: int, stride: int, taps: ndarray, w: ndarray,
    x: ndarray, step: tuple[float, float, float], stepping: bool,
) -> None:  # fmt: skip
    """``total = base + weighted neighbours``. If `stepping`, move `x` towards that instead; `total` gets the output."""
    w0, w1, w2, w3, w4 = w[0], w[1], w[2], w[3], w[4]
    if len(w) == BLOCK:
        w5, w6, w7, w8 = w[5], w[6], w[7], w[8]
        above, level, below = plane[start - stride - 1 :], plane[start - 1 :], plane[start + stride - 1 :]

        def block(i: int) -> float:
            goal = base[i] + w0 * above[i] + w1 * above[i + 1] + w2 * above[i + 2]
            goal = goal + w3 * level[i] + w4 * level[i + 1] + w5 * level[i + 2]
            return goal + w6 * below[i] + w7 * below[i + 1] + w8 * below[i + 2]

        if stepping:  # a branch inside the loop would halve its speed
            for i in range(len(total)):
                x[i], total[i] = _euler(x[i], block(i), step)
        else:
            for i in range(len(total)):
                total[i] = block(i)
        return
    p0 = plane[start + taps[0, 0] * stride + taps[0, 1] :]
    p1 = plane[start + taps[1, 0] * stride + taps[1, 1] :]
    p2 = plane[start + taps[2, 0] * stride + taps[2, 1] :]
    p3 = plane[start + taps[3, 0] * stride + taps[3, 1] :]
    p4 = plane[start + taps[4, 0] * stride + taps[4, 1] :]

    def scattered(i: int) -> float:
        return base[i] + w0 * p0[i] + w1 * p1[i] + w2 * p2[i] + w3 * p3[i] + w4 * p4[i]

    if stepping:
        for i in range(len(total)):
            x[i], total[i] = _euler(x[i], scattered(i), step)
    else:
        for i in range(len(total)):
            total[i] = scattered(i)


@_inner
def _subtract(work: ndarray, neighbour: int, centre: int, start: int, stop: int, offset: int) -> None:
    """Put neighbour minus centre in the ARGUMENT plane; for a colour input, their Euclidean distance."""
    result = work[ARGUMENT, start:stop]
    channels = len(work) - INPUT if neighbour == INPUT else 1
    for channel in range(channels):
        there, here = work[neighbour + channel, start + offset :], work[centre + channel, start:]
        for i in range(len(result)):
            d, before = there[i] - here[i], result[i]
            result[i] = d if channels == 1 else d * d if channel == 0 else before + d * d
    if channels > 1:
        for i in range(len(result)):
            result[i] = np.sqrt(result[i])


@_inner
def _add_terms(
    work: ndarray, net: Network, terms: ndarray, start: int, stop: int, stride: int, output: int,
    step: tuple[float, float, float], stepping: bool,
) -> int:  # fmt: skip
    """The plane that holds DRIVE plus `terms`. If `stepping`, the last term is linear, and takes the step."""
    result, x = DRIVE, work[STATE, start:stop]
    for t in range(len(terms)):
        neighbour = output if terms[t, 0] == OUTPUT else terms[t, 0]
        centre = output if terms[t, 1] == OUTPUT else terms[t, 1]
        taps, weights = net.taps[terms[t, 2] : terms[t, 3]], net.weights[terms[t, 2] : terms[t, 3]]
        base, last = work[result, start:stop], stepping and t == len(terms) - 1
        result = OUTPUT + OTHER_OUTPUT - output if last else OTHER_SUM if result == SUM else SUM
        total = work[result, start:stop]
        if len(taps) > 1:
            _add_taps(total, base, work[neighbour], start, stride, taps, weights, x, step, last)
        else:
            _subtract(work, neighbour, centre, start, stop, taps[0, 0] * stride + taps[0, 1])
            values, weight = work[VALUE, start:stop], weights[0]
            evaluate(net.pieces[terms[t, 4] : terms[t, 5]], work[ARGUMENT, start:stop], values)
            for i in range(len(total)):
                total[i] = base[i] + weight * values[i]
    return result


@_inner
def _runge_kutta(x: ndarray, origin: ndarray, slopes: ndarray, goal: ndarray, dt: float, stage: int) -> None:
    """One of the four stages of a step of ``dx/dt = goal - x``."""
    real = x.dtype.type
    weight, ahead = real(2 if 0 < stage < 3 else 1), dt / real(2 if stage < 2 else 1)
    for i in range(len(goal)):
        slope, start, so_far = goal[i] - x[i], origin[i], slopes[i]
        start, so_far = (x[i], slope) if stage == 0 else (start, so_far + weight * slope)
        origin[i], slopes[i] = start, so_far
        x[i] = start + ahead * (so_far / real(6) if stage == 3 else slope)


@_inner
def _finish(
    state: ndarray, goals: ndarray, marks: ndarray, window: Window, net: Network, run: Settings, job: ndarray,
    target: ndarray, slopes: bool,
) -> int:  # fmt: skip
    """Copy a job's states or slopes out, shrink it to the box around its busy cells, and say what they are doing."""
    top, bottom, left, right = job[0], job[1], job[2], job[3]
    one, seen = state.dtype.type(1), 0
    for i in range(right - left):
        marks[i] = 0
    job[0], job[1], job[2], job[3] = bottom, top, right, left
    for row in range(top, bottom):
        x, goal = state[_at(window, row, left) :], goals[(row - top) * window.stride + left - window.left :]
        result = target[row, left:right]
        changing = restless = creeping = broken = False
        for i in range(len(result)):
            slope = goal[i] - x[i]
            changes = x[i] + run.dt * slope != x[i]
            hurries = abs(slope) > run.tolerance * max(one, abs(x[i]))
            creeps = min(max(goal[i], net.low), net.high) != min(max(x[i], net.low), net.high)
            changing, restless, creeping = changing | changes, restless | hurries, creeping | creeps
            broken |= slope - slope != 0
            mark = changes | hurries | creeps
            marks[i] = one if mark else marks[i]
            result[i] = slope if slopes else x[i]
        seen |= CHANGING * changing | RESTLESS * restless | CREEPING * creeping | BROKEN * broken
        if changing or restless or creeping:
            job[0], job[1] = min(job[0], row), row + 1
    for i in range(right - left):
        if marks[i]:
            job[2], job[3] = min(job[2], left + i), left + i + 1
    return seen


@_inner
def _catch_up(source: ndarray, target: ndarray, job: ndarray, stale: ndarray) -> None:
    """Copy the `stale` box, unless `job` is about to overwrite it; `job` is the stale one next time."""
    if stale[0] < job[0] or stale[1] > job[1] or stale[2] < job[2] or stale[3] > job[3]:
        for row in range(stale[0], stale[1]):
            new, old = source[row, stale[2] :], target[row, stale[2] : stale[3]]
            for i in range(len(old)):
                old[i] = new[i]
    for side in range(4):
        stale[side] = job[side]


@_inner
def _extent(first: int, last: int, halo: int, margin: int, length: int, boundary: int) -> tuple[int, int, int, int]:
    """Along one axis: the cells that a job holds, and those of them that evolve."""
    first, last, whole = first - halo - margin, last + halo + margin, last - first == length
    if boundary == PERIODIC and not whole:
        return first, last, first, last
    return max(first, -margin), min(last, length + margin), max(first, 0), min(last, length)


@_entry
def advance(
    net: Network, run: Settings, u: ndarray, bias: ndarray, held: ndarray, source: ndarray, constant: float,
    target: ndarray, jobs: ndarray, part: int, parts: int, steps: int, slopes: bool, work: ndarray,
) -> int:  # fmt: skip
    """Take `steps` steps from `source` (or `constant`, if it is empty) in ``jobs[part::parts]``, into `target`.

    A job is two boxes of (top, bottom, left, right): the one to compute, and the one computed last time, which is out
    of date in `target`. `u` holds a plane for each channel; it, `bias` and `held` may be empty.
    """
    height, width = target.shape
    zero, updates, seen = work.dtype.type(0), steps * run.stages, 0
    step, fused = (run.dt, net.low, net.high), net.ends_linear and run.stages == 1 and len(held) == 0
    for j in range(part, len(jobs), parts):
        job, stale = jobs[j, 0], jobs[j, 1]
        _catch_up(source, target, job, stale)
        if job[0] >= job[1]:
            continue
        rows = _extent(job[0], job[1], updates * net.reach[0], net.margin[0], height, run.boundary)
        columns = _extent(job[2], job[3], updates * net.reach[1], net.margin[1], width, run.boundary)
        stride = (columns[1] - columns[0] + ALIGN - 1) // ALIGN * ALIGN
        window = Window(rows[0], rows[1], columns[0], columns[1], stride)
        field = Window(rows[2], rows[3], columns[2], columns[3], stride)
        for channel in range(len(u)):
            if not _load(work[INPUT + channel], u[channel], window, run.input_boundary, run.input_outside):
                seen |= BROKEN
        _load(work[DRIVE], bias, window, run.boundary, zero)
        _load(work[STATE], source, window, run.boundary, run.outside if len(source) else constant)
        if len(held):
            _load(work[HELD], held, window, run.boundary, zero)

        start, stop, output = stride, _at(window, window.bottom, window.left), np.int64(OUTPUT)
        for update in range(updates + 1):
            x, y = work[STATE, start:stop], work[output, start:stop]
            if net.output_pieces:
                evaluate(net.pieces[: net.output_pieces], x, y)
            elif update == 0 or run.stages > 1:
                for i in range(len(x)):
                    y[i] = min(max(x[i], net.low), net.high)
            for plane in range(1 + net.reads_states):
                _surround(work[STATE if plane else output], window, field, run.boundary, run.outside)

            halo = (updates - update) * net.reach[0]  # the rows that still matter
            start = _at(window, max(job[0] - halo, field.top), window.left)
            stop = _at(window, min(job[1] + halo, field.bottom), window.left)
            if update == 0:
                plane = _add_terms(work, net, net.constant_terms, start, stop, stride, output, step, np.bool_(False))
                drive, total = work[DRIVE, start:stop], work[plane, start:stop]
                for i in range(len(drive)):
                    drive[i] = (drive[i] if plane == DRIVE else total[i]) + net.z
            stepping = fused and update < updates
            plane = _add_terms(work, net, net.moving_terms, start, stop, stride, output, step, stepping)
            output = OUTPUT + OTHER_OUTPUT - output
            if stepping:
                continue
            x, y, goal = work[STATE, start:stop], work[output, start:stop], work[plane, start:stop]
            if len(held):
                holds = work[HELD, start:stop]
                for i in range(len(goal)):
                    here, free = x[i], goal[i]
                    goal[i] = here if holds[i] else free
            if update == updates:
                seen |= _finish(work[STATE], goal, work[VALUE], window, net, run, job, target, slopes)
            elif run.stages == 1:
                for i in range(len(goal)):
                    x[i], y[i] = _euler(x[i], goal[i], step)
            else:
                _runge_kutta(x, work[START, start:stop], work[SLOPES, start:stop], goal, run.dt, update % 4)
    return seen
