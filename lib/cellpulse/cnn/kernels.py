"""The compiled loops: copy a window of the image into the cache, take several steps there, and copy it back.

A window is stored flat, one plane of `work` for each quantity, so that a neighbour is a fixed offset and every pass is
one long loop that vectorises. Passes run over whole rows. What they leave in the margins is never read by a cell that
is copied back, so each cell sees the same operations in the same order wherever the windows fall.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy import ndarray

STATE, OUTPUT, DRIVE, SUM, OTHER_SUM, HELD, START, SLOPES, ARGUMENT, VALUE, INPUT = range(11)  # planes; INPUT is last
FIXED, ZERO_FLUX, PERIODIC = range(3)
CHANGING, RESTLESS, CREEPING, BROKEN = 1, 2, 4, 8  # what `advance` has seen; `_finish` defines them
WIDE, NARROW = 9, 5  # taps of a linear term that one pass adds
ALIGN = 16  # cells in the widest vector

# No kernel allocates, so none needs reference counts, which would cost more than a short row does.
_entry = njit(cache=True, nogil=True, error_model="numpy", _nrt=False)
_inner = njit(error_model="numpy", _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)


class Network(NamedTuple):
    """A template as tables. Every real number has the float type of the run."""

    terms: ndarray  # rows of (neighbour's plane, centre's plane, first tap, last tap + 1, first piece, last piece + 1)
    constant_terms: int  # so many come first, and read only the input
    taps: ndarray  # rows of (rows down, columns right)
    weights: ndarray  # one for each tap
    pieces: ndarray  # `Piecewise.pieces` of all functions; a term with none is linear
    output_pieces: int  # so many come first, and are the output function; with none it clips to [low, high]
    low: Any
    high: Any
    z: Any
    reach: tuple[int, int]  # rows and columns over which cells act on each other
    margin: tuple[int, int]  # the same, counting the input too
    reads_states: bool  # whether a term reads a neighbour's state
    reads_input: bool
    amplifies: bool  # whether the feedback is strong enough to carry a front across the image


class Settings(NamedTuple):
    """How to run it."""

    stages: int  # 1 for Euler, 4 for Runge-Kutta
    dt: Any
    tolerance: Any
    boundary: int
    outside: Any
    input_boundary: int
    input_outside: Any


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
def _add_taps(
    total: ndarray, base: ndarray, plane: ndarray, start: int, stride: int, taps: ndarray, w: ndarray
) -> None:
    """``total = base + weighted neighbours``, for NARROW or WIDE taps."""
    last = len(w) - 1
    p0, w0 = plane[start + taps[0, 0] * stride + taps[0, 1] :], w[0]
    p1, w1 = plane[start + taps[1, 0] * stride + taps[1, 1] :], w[1]
    p2, w2 = plane[start + taps[2, 0] * stride + taps[2, 1] :], w[2]
    p3, w3 = plane[start + taps[3, 0] * stride + taps[3, 1] :], w[3]
    p4, w4 = plane[start + taps[4, 0] * stride + taps[4, 1] :], w[4]
    if last < NARROW:
        for i in range(len(total)):
            total[i] = base[i] + w0 * p0[i] + w1 * p1[i] + w2 * p2[i] + w3 * p3[i] + w4 * p4[i]
        return
    p5, w5 = plane[start + taps[5, 0] * stride + taps[5, 1] :], w[5]
    p6, w6 = plane[start + taps[6, 0] * stride + taps[6, 1] :], w[6]
    p7, w7 = plane[start + taps[7, 0] * stride + taps[7, 1] :], w[7]
    p8, w8 = plane[start + taps[8, 0] * stride + taps[8, 1] :], w[8]
    for i in range(len(total)):
        half = base[i] + w0 * p0[i] + w1 * p1[i] + w2 * p2[i] + w3 * p3[i] + w4 * p4[i]
        total[i] = half + w5 * p5[i] + w6 * p6[i] + w7 * p7[i] + w8 * p8[i]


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
def _add_terms(work: ndarray, net: Network, terms: ndarray, start: int, stop: int, stride: int) -> int:
    """The plane that holds DRIVE plus `terms`. Two take turns, as a loop in place would not vectorise."""
    result = DRIVE
    for t in range(len(terms)):
        neighbour, centre, first, last = terms[t, 0], terms[t, 1], terms[t, 2], terms[t, 3]
        pieces = net.pieces[terms[t, 4] : terms[t, 5]]
        base, result = work[result, start:stop], OTHER_SUM if result == SUM else SUM
        total = work[result, start:stop]
        if len(pieces) == 0:
            _add_taps(total, base, work[neighbour], start, stride, net.taps[first:last], net.weights[first:last])
        else:
            _subtract(work, neighbour, centre, start, stop, net.taps[first, 0] * stride + net.taps[first, 1])
            values, weight = work[VALUE, start:stop], net.weights[first]
            evaluate(pieces, work[ARGUMENT, start:stop], values)
            for i in range(len(total)):
                total[i] = base[i] + weight * values[i]
    return result


@_inner
def _euler(x: ndarray, y: ndarray, goal: ndarray, dt: float, low: float, high: float) -> None:
    """One step of ``dx/dt = goal - x``."""
    for i in range(len(goal)):
        moved = x[i] + dt * (goal[i] - x[i])
        x[i], y[i] = moved, min(max(moved, low), high)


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

        start, stop = stride, _at(window, window.bottom, window.left)
        for update in range(updates + 1):
            x, y = work[STATE, start:stop], work[OUTPUT, start:stop]
            if net.output_pieces:
                evaluate(net.pieces[: net.output_pieces], x, y)
            elif update == 0 or run.stages > 1:
                for i in range(len(x)):
                    y[i] = min(max(x[i], net.low), net.high)
            for plane in range(STATE if net.reads_states else OUTPUT, OUTPUT + 1):
                _surround(work[plane], window, field, run.boundary, run.outside)

            halo = (updates - update) * net.reach[0]  # the rows that still matter
            start = _at(window, max(job[0] - halo, field.top), window.left)
            stop = _at(window, min(job[1] + halo, field.bottom), window.left)
            x, y = work[STATE, start:stop], work[OUTPUT, start:stop]
            if update == 0:
                drive = work[DRIVE, start:stop]
                total = work[_add_terms(work, net, net.terms[: net.constant_terms], start, stop, stride), start:stop]
                for i in range(len(drive)):
                    drive[i] = (total[i] if net.constant_terms else drive[i]) + net.z
            goal = work[_add_terms(work, net, net.terms[net.constant_terms :], start, stop, stride), start:stop]
            if len(held):
                holds = work[HELD, start:stop]
                for i in range(len(goal)):
                    here, free = x[i], goal[i]
                    goal[i] = here if holds[i] else free

            if update == updates:
                seen |= _finish(work[STATE], goal, work[VALUE], window, net, run, job, target, slopes)
            elif run.stages == 1:
                _euler(x, y, goal, run.dt, net.low, net.high)
            else:
                _runge_kutta(x, work[START, start:stop], work[SLOPES, start:stop], goal, run.dt, update % 4)
    return seen
