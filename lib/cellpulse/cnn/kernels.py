"""The compiled loops: copy a window of the image into the cache, take several steps there, and copy it back.

A window is stored flat, one plane of `work` for each quantity, so that a neighbour is a fixed offset and a step is one
long loop over vectors of cells. That loop runs through the margins, and up to a vector beyond either end. What it
leaves there is never read by a cell that is copied back, so each cell sees the same operations in the same order
wherever the windows fall.

A large window is swept once from top to bottom, each step following just behind the one before, so that its rows are
still in the cache.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from numpy import ndarray

from cellpulse.cnn.vectors import VECTOR_BYTES, beside, copy, entry, inline, inner, load, pointer, root, store, where

if TYPE_CHECKING:
    from cellpulse.cnn.tables import Network, Settings

Cells = Any  # a pointer into an array
Vector = Any  # neighbouring cells, in registers

# Planes. The two outputs take turns to be read and written. Further channels follow INPUT.
STATE, OUTPUT, OTHER_OUTPUT, DRIVE, SUM, HELD, START, SLOPES, INPUT = range(9)
FIXED, ZERO_FLUX, PERIODIC = range(3)
CHANGING, RESTLESS, CREEPING, BROKEN = 1, 2, 4, 8  # what `advance` has seen; `_judge` defines them
BAND = 1 << 15  # bytes of a plane that take a step together
LINE = 64  # bytes in a cache line, to which the length of a row is rounded up


class Window(NamedTuple):
    """A part of the image, or of its surroundings."""

    top: int
    bottom: int
    left: int
    right: int


@inner
def _inside(index: int, length: int, boundary: int) -> int:
    """The index that stands for `index` under a zero-flux or periodic boundary."""
    if boundary == PERIODIC:
        return index % length
    return 0 if index < 0 else index if index < length else length - 1


@inner
def _fetch(
    work: Cells, plane: int, stride: int, lanes: int, window: Window, image: ndarray, boundary: int, outside: float
) -> None:
    """Copy a window of `image` into a plane. An empty image is `outside` everywhere."""
    (height, width), pixels = image.shape, pointer(image)
    first, last = max(window.left, 0), min(window.right, width)
    for row in range(window.top, window.bottom):
        line = plane + row * stride
        for i in range(line + window.left, line + window.left + stride, lanes):
            store(work, i, outside)
        if height == 0 or (boundary == FIXED and not 0 <= row < height):
            continue
        source = _inside(row, height, boundary) * width
        copy(work, line + first, pixels, source + first, last - first)
        column = window.left if window.left < 0 else last
        while boundary != FIXED and column < window.right:
            work[line + column] = pixels[source + _inside(column, width, boundary)]
            column = last if column == -1 else column + 1


@inner
def _surround(
    work: Cells, plane: int, stride: int, window: Window, field: Window, top: int, bottom: int, run: Settings
) -> None:
    """Renew the boundary, which is the part of `window` outside `field`, next to the rows from `top` to `bottom`."""
    boundary, outside = run.boundary, run.outside
    column = window.left if window.left < field.left else field.right
    while column < window.right:
        twin = field.left + _inside(column - field.left, field.right - field.left, boundary)
        for line in range(plane + top * stride, plane + bottom * stride, stride):
            work[line + column] = outside if boundary == FIXED else work[line + twin]
        column = field.right if column == field.left - 1 else column + 1
    row = window.top if window.top < top == field.top else field.bottom
    while row < (window.bottom if bottom == field.bottom else field.top):
        line = plane + row * stride + window.left
        twin = field.top + _inside(row - field.top, field.bottom - field.top, boundary)
        if boundary == FIXED:
            for i in range(line, line + stride):
                work[i] = outside
        else:
            copy(work, line, work, line + (twin - row) * stride, stride)
        row = field.bottom if row == field.top - 1 else row + 1


@inline
def _clip(x: Vector, low: float, high: float) -> Vector:
    x = where(x < low, low, x)
    return where(x > high, high, x)


@inline
def _evaluate(pieces: ndarray, first: int, last: int, x: Vector) -> Vector:
    """A piecewise-linear function, from its rows of `Piecewise.pieces`."""
    value = pieces[first].beyond + pieces[first].slope * (x - pieces[first].knot)
    for row in range(first + 1, last):
        piece = pieces[row]
        on_line = piece.beyond + piece.slope * (x - piece.knot)
        value = where(x > piece.knot, on_line, where(x == piece.knot, piece.at, value))
    return value


@inner
def _add_differences(
    work: Cells, total: int, base: int, span: tuple[int, int, int], stride: int, terms: ndarray, pieces: ndarray,
    signals: tuple[int, int, int], channels: int, size: int,
) -> None:  # fmt: skip
    """``total = base +`` functions of neighbour minus centre; for a colour input, of their Euclidean distance."""
    for i in range(span[0], span[1], span[2]):
        goal = load(work, base + i)
        for term in terms:
            there, here = signals[term.neighbour] + i + term.down * stride + term.right, signals[term.centre] + i
            d = load(work, there) - load(work, here)
            if channels > 1 and signals[term.neighbour] == signals[0]:
                squares = d * d
                for channel in range(size, channels * size, size):
                    d = load(work, there + channel) - load(work, here + channel)
                    squares = squares + d * d
                d = root(squares)
            goal = goal + term.weight * _evaluate(pieces, term.first, term.last, d)
        store(work, total + i, goal)


@inline
def _add_triple(total: Vector, work: Cells, at: int, lanes: int, weights: tuple[float, float, float]) -> Vector:
    """Shifting a vector is quicker than loading one that straddles cache lines."""
    middle = load(work, at)
    left, right = beside(middle, work[at - 1], work[at + lanes])
    return total + weights[0] * left + weights[1] * middle + weights[2] * right


@inline
def _add_taps(total: Vector, work: Cells, at: int, stride: int, lanes: int, taps: ndarray) -> Vector:
    """`total` plus the weighted neighbours of the cells from `at` on."""
    for tap in taps:
        there = at + tap.down * stride + tap.right
        if tap.triple:
            total = _add_triple(total, work, there, lanes, (tap.before, tap.weight, tap.after))
        else:
            total = total + tap.weight * load(work, there)
    return total


@inline
def _add_square(total: Vector, work: Cells, at: int, stride: int, lanes: int, rows: tuple) -> Vector:
    """`_add_taps` for a full 3x3 matrix, whose weights then stay in registers."""
    total = _add_triple(total, work, at - stride, lanes, rows[0])
    total = _add_triple(total, work, at, lanes, rows[1])
    return _add_triple(total, work, at + stride, lanes, rows[2])


@inline
def _runge_kutta(work: Cells, start: int, slopes: int, x: Vector, slope: Vector, dt: float, stage: int) -> Vector:
    """The state after one of the four stages of a step."""
    if stage == 0:
        store(work, start, x)
    total = slope if stage == 0 else load(work, slopes) + slope * (1 if stage == 3 else 2)
    store(work, slopes, total)
    return load(work, start) + dt * (total / 6 if stage == 3 else slope * (1.0 if stage == 2 else 0.5))


@inline
def _judge(x: Vector, goal: Vector, counted: int, dt: float, tolerance: float, low: float, high: float) -> int:
    """What the cells in the lanes `counted` are doing."""
    slope, scale = goal - x, where(x < 0, 0 - x, x)
    limit = tolerance * where(scale < 1, 1, scale)
    seen = CHANGING if counted & (x + dt * slope != x) else 0
    seen |= RESTLESS if counted & ((slope > limit) | (slope < 0 - limit)) else 0
    seen |= CREEPING if counted & (_clip(goal, low, high) != _clip(x, low, high)) else 0
    return seen | (BROKEN if counted & (slope * 0 != 0) else 0)


@inner
def _extent(first: int, last: int, halo: int, margin: int, length: int, boundary: int) -> tuple[int, int, int, int]:
    """Along one axis: the cells that a job holds, and those of them that evolve."""
    first, last, whole = first - halo - margin, last + halo + margin, last - first == length
    if boundary == PERIODIC and not whole:
        return first, last, first, last
    return max(first, -margin), min(last, length + margin), max(first, 0), min(last, length)


@entry
def advance(
    net: Network, run: Settings, u: ndarray, bias: ndarray, held: ndarray, source: ndarray, constant: float,
    target: ndarray, jobs: ndarray, steps: int, goals: bool, planes: ndarray,
) -> int:  # fmt: skip
    """Take `steps` steps of ``dx/dt = goal - x`` from `source` (or `constant`, if it is empty) into `target`.

    A job is a row of (top, bottom, left, right, seen), whose last entry is set to what its cells are doing. If `goals`,
    the target gets the goals instead of the states. `u` holds a plane for each channel; `bias` and `held` may be empty.
    """
    height, width = target.shape
    work, size, lanes = pointer(planes), planes.shape[1], VECTOR_BYTES // planes.itemsize
    dt, low, high, rk4, holds = run.dt, net.low, net.high, run.stages > 1, held.shape[0] > 0
    channels, updates, seen = u.shape[0], steps * run.stages, 0
    state, drive, sums, feedback, pieces = STATE * size, DRIVE * size, SUM * size, net.feedback, net.pieces
    for j in range(jobs.shape[0]):
        job = Window(jobs[j, 0], jobs[j, 1], jobs[j, 2], jobs[j, 3])
        rows = _extent(job.top, job.bottom, updates * net.reach[0], net.margin[0], height, run.boundary)
        columns = _extent(job.left, job.right, updates * net.reach[1], net.margin[1], width, run.boundary)
        window = Window(rows[0], rows[1], columns[0], columns[1])
        field = Window(rows[2], rows[3], columns[2], columns[3])
        stride = window.right - window.left + (window.left - window.right) % (LINE // planes.itemsize)
        origin = (1 - window.top) * stride - window.left  # where cell (0, 0) would be, in a plane with one spare row
        start, stop, flags = stride, (1 + window.bottom - window.top) * stride, 0

        for channel in range(channels):
            plane = (INPUT + channel) * size
            _fetch(work, plane + origin, stride, lanes, window, u[channel], run.input_boundary, run.input_outside)
            store(work, plane + stop, 0)
            for i in range(plane + start, plane + stop, lanes):
                flags |= BROKEN if load(work, i) * 0 != 0 else 0
        outside = run.outside if source.shape[0] else constant
        _fetch(work, state + origin, stride, lanes, window, source, run.boundary, outside)
        if bias.shape[0]:
            _fetch(work, drive + origin, stride, lanes, window, bias, run.boundary, outside)
        if holds:
            _fetch(work, HELD * size + origin, stride, lanes, window, held, run.boundary, outside)

        # A sweep cannot wrap from the top to the bottom, nor read a state that the rows above have moved on from.
        whole = net.reads_states or stride < lanes or (run.boundary == PERIODIC and window.top < field.top)
        lag = 0 if whole else net.reach[0] + 1
        band = window.bottom - window.top if whole else 1 + BAND // (stride * planes.itemsize)
        for front in range(field.top, field.bottom + (updates + 1) * lag, band):
            for update in range(-1, updates + 1):  # the first only sets the outputs, and the last finds the goals
                halo = (updates - update) * net.reach[0]  # the rows that still matter
                top, bottom = max(job.top - halo, field.top), min(job.bottom + halo, field.bottom)
                above, below = max(front - (update + 1) * lag, top), min(front - (update + 1) * lag + band, bottom)
                if above >= below:
                    continue
                start = (1 + top - window.top) * stride
                stop = start + (below - top) * stride
                start += -(-(above - top) * stride // lanes) * lanes  # where the band before ran on to
                output, other = (OUTPUT + update % 2) * size, (OTHER_OUTPUT - update % 2) * size
                span, signals, base = (start, stop, lanes), (INPUT * size, state, output), drive

                if update == 0:
                    for i in range(start, stop, lanes):
                        total = where(-1 if bias.shape[0] else 0, load(work, drive + i), 0)
                        total = _add_taps(total, work, INPUT * size + i, stride, lanes, net.control)
                        store(work, drive + i, total + net.z)
                if update == 0 and net.constant.shape[0]:
                    _add_differences(work, drive, drive, span, stride, net.constant, pieces, signals, channels, size)
                if update >= 0 and net.moving.shape[0]:
                    _add_differences(work, sums, drive, span, stride, net.moving, pieces, signals, channels, size)
                    base = sums

                for i in range(start, stop if update >= 0 else start, lanes):
                    x, goal = load(work, state + i), load(work, base + i)
                    if net.is_square:
                        goal = _add_square(goal, work, output + i, stride, lanes, net.square)
                    else:
                        goal = _add_taps(goal, work, output + i, stride, lanes, feedback)
                    if holds:
                        goal = where(load(work, HELD * size + i) > 0, x, goal)
                    if update == updates:
                        store(work, sums + i, goal)
                        continue
                    if rk4:
                        x = _runge_kutta(work, START * size + i, SLOPES * size + i, x, goal - x, dt, update % 4)
                    else:
                        x = x + dt * (goal - x)
                    store(work, state + i, x)
                    store(work, other + i, _clip(x, low, high))

                if update < 0 or net.output_pieces[1]:
                    first, last = net.output_pieces
                    for i in range(start, stop, lanes):
                        x = load(work, state + i)
                        store(work, other + i, _evaluate(pieces, first, last, x) if last else _clip(x, low, high))
                for turn in range(1 + net.reads_states if update < updates else 0):
                    _surround(work, (state if turn else other) + origin, stride, window, field, above, below, run)
                for row in range(above, below if update == updates else above):
                    first, count = origin + row * stride + job.left, job.right - job.left
                    copy(pointer(target), row * width + job.left, work, (sums if goals else state) + first, count)
                    for i in range(0, count, lanes):
                        counted = -1 if count - i >= lanes else (1 << (count - i)) - 1
                        x, goal = load(work, state + first + i), load(work, sums + first + i)
                        flags |= _judge(x, goal, counted, dt, run.tolerance, low, high)
        jobs[j, 4] = flags
        seen |= flags
    return seen
