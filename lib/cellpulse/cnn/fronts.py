"""Follow a front cell by cell, while nearly all of the image is saturated and only waits for it.

These are the steps of Euler's method, taken only where an output is moving. Any other cell has a constant goal, so its
state after n steps has a closed form, ``goal + (x - goal) (1 - dt)^n``, which is applied when the cell is next needed.
The cost then grows with the area that the front sweeps, and not with the time that it takes.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cellpulse.cnn.grid import Grid
from cellpulse.cnn.vectors import entry, inner, pointer

FEWEST_CELLS, FEWEST_STEPS = 1 << 14, 32  # below these, stepping every cell is as quick
CROWD = 12  # it is also quicker when more than one cell in so many is moving

_QUEUED, _ROSE, _FELL = 1, 2, 4  # a cell's marks; one that is marked as queued and is not, never wakes


class _Links(NamedTuple):
    """Flat offsets to a cell's neighbours, with a row for each kind of cell: inside, at the top, in a corner..."""

    kinds: np.ndarray  # of each cell
    taps: np.ndarray  # to the cells that it reads; beyond a fixed boundary, to the end of the image or further
    weights: np.ndarray
    readers: np.ndarray  # to the cells that read it


class _Cells(NamedTuple):
    """Flat arrays. `x` and `marks` end with one more cell, which stands for all beyond a fixed boundary."""

    x: np.ndarray  # the state at step `since`
    goal: np.ndarray  # unchanged from then on
    since: np.ndarray
    drive: np.ndarray  # all that the goal does not owe to feedback
    marks: np.ndarray


class _Rules(NamedTuple):
    dt: float
    closed: np.ndarray  # the share of the gap to a constant goal that 0, 1, 2... steps close
    rails: tuple[float, float]
    locks: tuple[float, float]  # drives beyond which no neighbour can move a saturated cell, so it is left alone
    idle: float  # a pull on the output that is not worth following
    patience: float  # the steps that the average cell may take in one call


@inner
def _clip(x: float, rails: tuple[float, float]) -> float:
    x = rails[0] if x < rails[0] else x
    return rails[1] if x > rails[1] else x


@inner
def _locked(x: float, drive: float, rails: tuple[float, float], locks: tuple[float, float]) -> bool:
    return ((x <= rails[0]) & (drive <= locks[0])) | ((x >= rails[1]) & (drive >= locks[1]))


@entry
def _follow(
    cells: _Cells, links: _Links, rules: _Rules, queues: np.ndarray, room: np.ndarray, steps: int, exactly: bool
) -> tuple[int, bool]:
    """Take up to `steps` steps; return how many, and whether all outputs have stopped.

    Stop early when they have (unless `exactly`), when one turns back, or when more are moving than `room` holds.
    """
    x, goal, since, drive = pointer(cells.x), pointer(cells.goal), pointer(cells.since), pointer(cells.drive)
    marks, kinds, weights = pointer(cells.marks), pointer(links.kinds), pointer(links.weights)
    taps, readers, closed, moved = pointer(links.taps), pointer(links.readers), pointer(rules.closed), pointer(room)
    size, tap_count, reader_count = cells.goal.size, links.taps.shape[1], links.readers.shape[1]
    dt, rails, locks, idle, oldest = rules.dt, rules.rails, rules.locks, rules.idle, rules.closed.size - 1
    queue, now, later = pointer(queues), 0, queues.shape[1]
    count, step, turned, budget = 0, 0, False, rules.patience * size
    for cell in range(size):
        marks[cell] = _locked(x[cell], drive[cell], rails, locks)
        if abs(_clip(goal[cell], rails) - _clip(x[cell], rails)) > idle:
            if count == room.size:
                return 0, False
            queue[count] = cell
            count += 1

    while 0 < count <= room.size and step < steps and budget > 0 and not turned:
        for k in range(count):
            cell = queue[now + k]
            first, total = kinds[cell] * tap_count, drive[cell]
            for t in range(tap_count):
                total += weights[t] * _clip(x[min(cell + taps[first + t], size)], rails)
            state = x[cell] + closed[min(step - since[cell], oldest)] * (goal[cell] - x[cell])
            moved[k], goal[cell], since[cell] = state + dt * (total - state), total, step + 1
        changed = waiting = 0
        for k in range(count):  # without branches, which could not be predicted
            cell, new = queue[now + k], moved[k]
            old, x[cell], output = x[cell], new, _clip(new, rails)
            change, pull = output - _clip(old, rails), _clip(goal[cell], rails) - output
            rose, fell, pulled = change > idle * dt, change < -idle * dt, (new != old) & (abs(pull) > idle)
            queued = pulled | _locked(new, drive[cell], rails, locks)
            marks[cell] = marks[cell] & ~_QUEUED | _QUEUED * queued | _ROSE * rose | _FELL * fell
            turned |= marks[cell] >= _ROSE + _FELL
            queue[later + waiting] = queue[now + changed] = cell
            waiting, changed = waiting + pulled, changed + (rose | fell)
        for k in range(changed):
            cell = queue[now + k]
            first = kinds[cell] * reader_count
            for t in range(reader_count):
                there = min(cell + readers[first + t], size)
                queue[later + waiting], mark = there, marks[there]
                waiting, marks[there] = waiting + 1 - (mark & _QUEUED), mark | _QUEUED
        now, later, count, step, budget = later, now, waiting, step + 1, budget - count

    end = steps if exactly and not count else step
    for cell in range(size if exactly or count else 0):
        x[cell] += closed[min(end - since[cell], oldest)] * (goal[cell] - x[cell])
    return end, count == 0


def _offsets(length: int, span: int, boundary: float | str, beyond: int) -> tuple[np.ndarray, np.ndarray]:
    """Along one axis: the rows of `span` offsets to a cell's neighbours, and the row that each cell has."""
    short = min(length, span)  # the middle of a longer axis adds no new kind of cell
    places = np.r_[: short // 2 + 1, length - (short - 1) // 2 : length][:, None]
    wanted = places + np.arange(span) - span // 2
    found = wanted % length if boundary == "periodic" else wanted.clip(0, length - 1)
    offsets = np.where((found == wanted) | isinstance(boundary, str), found - places, beyond)
    return offsets, np.searchsorted(places[:, 0], np.arange(length), "right").astype(np.int16) - 1


def _links(A: np.ndarray, shape: tuple[int, int], boundary: float | str) -> _Links:
    beyond = 2 * math.prod(shape)
    (down, rows), (right, columns) = (_offsets(*sizes, boundary, beyond) for sizes in zip(shape, A.shape, strict=True))
    offsets = (shape[1] * down[:, None, :, None] + right[None, :, None, :]).reshape(-1, A.size)
    reading, (i, j) = A[::-1, ::-1] != 0, (A.shape[0] // 2, A.shape[1] // 2)
    if boundary == "zero-flux":  # a cell at the border also stands in for those beyond it, and so has nearer readers
        for row, column in np.argwhere(reading):
            reading[min(row, i) : max(row, i) + 1, min(column, j) : max(column, j) + 1] = True
    taps, readers = offsets.take(np.flatnonzero(A), 1), offsets.take(np.flatnonzero(reading), 1)
    return _Links(np.add.outer(rows * len(right), columns), taps, A[A != 0], readers)


def _rules(A: np.ndarray, low: float, high: float, dt: float, exactly: bool) -> _Rules:
    own, others = A.item(A.size // 2), np.outer(np.delete(A, A.size // 2), (low, high))
    locks = (1 - own) * low - others.max(axis=1).sum().item(), (1 - own) * high - others.min(axis=1).sum().item()
    # Unless feedback can amplify it, a pull of the size of rounding errors leads nowhere.
    idle = 1e-13 if np.abs(A).sum() <= 1 else 0.0
    closed = 1 - (1 - dt) ** np.arange(2 + 40 / dt)
    return _Rules(dt, closed, (low, high), (-math.inf, math.inf) if exactly else locks, idle, patience=50 / dt)


def suits(grid: Grid) -> bool:
    """Whether the network is one of saturating cells with linear feedback, and large enough to gain."""
    problem, A, low, high = grid.problem, grid.problem.template.A, grid.net.low, grid.net.high
    return bool(
        problem.u[0].size >= FEWEST_CELLS
        and grid.method == "euler"
        and 1e-4 <= grid.dt <= 1
        and problem.fixed is None
        and not len(grid.net.moving)
        and A.item(A.size // 2) >= 1
        and A.size <= 15 * 15
        and math.isfinite(low)
        and (isinstance(problem.boundary, str) or low <= problem.boundary <= high)
    )


def follow(grid: Grid, last_step: int, *, exactly: bool = False) -> bool:
    """Advance `grid` towards `last_step`, for as long as few outputs move and none turns back; say if it moved.

    Unless `exactly`, only the outputs keep time: once they have all stopped, the states go to rest at once, and the
    steps that they would have needed are counted.
    """
    problem, dt, size = grid.problem, grid.dt, math.prod(grid.problem.shape)
    template, real = problem.template, problem.u.dtype
    x, marks = np.empty(size + 1), np.full(size + 1, _QUEUED, np.uint8)
    x[-1] = 0 if isinstance(problem.boundary, str) else problem.boundary
    state = x[:-1].reshape(problem.shape)
    state[:] = grid.state if grid.steps else problem.x0
    goal, drive = grid.goals(), Grid(problem._replace(template=replace(template, A=np.zeros((1, 1))), x0=0.0)).goals()
    goal, drive = (plane.astype(float, copy=False).reshape(-1) for plane in (goal, drive))

    cells = _Cells(x, goal, np.zeros(size, np.int64), drive, marks)
    links, room = _links(template.A, problem.shape, problem.boundary), np.empty(size // CROWD + 1)
    queues = np.empty((2, min(room.size * links.readers.shape[1], size) + 1), np.int64)
    rules = _rules(template.A, float(grid.net.low), float(grid.net.high), dt, exactly)
    steps, stopped = _follow(cells, links, rules, queues, room, last_step - grid.steps, exactly)
    del cells, goal, drive, queues
    if steps:
        state = state.astype(real, copy=False)
        if stopped and not exactly:
            state = Grid(problem._replace(x0=state)).goals()
            steps += int(np.searchsorted(rules.closed, 1 - grid.tolerance))
        grid.restart(state, min(grid.steps + steps, last_step))
    return steps > 0
