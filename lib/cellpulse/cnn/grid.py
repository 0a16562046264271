"""A network in motion: its state, and the rounds of steps that the threads take on its tiles."""

import threading
from functools import lru_cache, reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from cellpulse.cnn import kernels
from cellpulse.cnn.tables import Settings, tabulate
from cellpulse.cnn.template import Template
from cellpulse.cnn.vectors import VECTOR_BYTES
from cellpulse.threads import thread_count, thread_map

TRAVEL = 25  # cells that a change may travel in a round, and that a tile therefore borrows on each side
TILE_WIDTH = 560  # a narrower image borrows nothing at the sides, and takes rounds of twice the length
THREAD_WORK = 600_000  # cell-steps that repay the waking of a thread

_BOUNDARIES = {"zero-flux": kernels.ZERO_FLUX, "periodic": kernels.PERIODIC}
_EMPTY = {code: np.frombuffer(b"", code).reshape(0, 0) for code in "fd"}
_scratch = threading.local()


class Problem(NamedTuple):
    """A template with all that it runs on. Arrays are contiguous, and of one float type."""

    template: Template
    u: np.ndarray  # (channels, H, W)
    x0: np.ndarray | float
    boundary: float | str
    input_boundary: float | str
    bias: np.ndarray | None
    fixed: np.ndarray | None

    @property
    def shape(self) -> tuple[int, int]:
        return self.u.shape[1], self.u.shape[2]


def _readable(array: np.ndarray | float | None, real: np.dtype) -> np.ndarray:
    """A read-only array of floats, empty if there is none, so that the kernels meet a single signature."""
    if not isinstance(array, np.ndarray):
        return _EMPTY[real.char]
    view = array.astype(real, copy=False).view()
    view.setflags(write=False)
    return view


@lru_cache(maxsize=64)
def _settings(dtype: np.dtype, method: str, dt: float, tolerance: float, *boundaries: float | str) -> Settings:
    real = dtype.type
    sides = [
        (_BOUNDARIES[side], real(0)) if isinstance(side, str) else (kernels.FIXED, real(side)) for side in boundaries
    ]
    return Settings(4 if method == "rk4" else 1, real(dt), real(tolerance), *sides[0], *sides[1])


def _tile(halo: tuple[int, int]) -> tuple[int, int]:
    """The largest tile: large beside its halo, and narrow enough for a sweep to stay in the second-level cache."""
    return 32 + 18 * halo[0], max(3 * halo[1], TILE_WIDTH)


@lru_cache(maxsize=32)
def _cut(shape: tuple[int, int], size: tuple[int, int] | None, halo: tuple[int, int]) -> tuple[np.ndarray, int]:
    """Jobs of shape (rows, columns, 5) for like tiles of at most `size`, or for just one; and a plane's cells."""
    halving = size and shape[0] > 6 * halo[0] and shape[0] * shape[1] > 1 << 15
    size = size or shape
    down, across = (-(-length // side) for length, side in zip(shape, size, strict=True))
    if halving and down * across % 2:  # an equal share for two threads
        down += 1
    rows, columns = np.arange(down + 1)[:, None] * shape[0] // down, np.arange(across + 1) * shape[1] // across
    jobs = np.stack(np.broadcast_arrays(rows[:-1], rows[1:], columns[:-1], columns[1:], 0), axis=-1)
    height, width = (min(length, side) + 2 * extra for length, side, extra in zip(shape, size, halo, strict=True))
    return np.ascontiguousarray(jobs), (height + 2) * (width + kernels.LINE // 4) + VECTOR_BYTES


def _workspace(planes: int, cells: int, dtype: np.dtype) -> np.ndarray:
    """This thread's planes, each starting on a cache line and at a different place in its page."""
    key = dtype.char
    work = _scratch.__dict__.get(key)
    if work is None or len(work) != planes or work.shape[1] < cells:
        cells += -cells % 1024 + 80
        flat = np.zeros(planes * cells + kernels.LINE, dtype)
        work = flat[-flat.ctypes.data % kernels.LINE // dtype.itemsize :][: planes * cells].reshape(planes, cells)
        if cells < 1 << 20:
            _scratch.__dict__[key] = work
    return work


class Grid:
    """Advances a problem in rounds. In a round each tile takes several steps on its own, and settled tiles take none.

    `expected` is the number of steps to come, if it is known. It affects only the speed.
    """

    def __init__(
        self, problem: Problem, dt: float = 1.0, method: str = "euler", tolerance: float = 0.0, expected: int = 256
    ) -> None:
        self.dt, self.method, self.tolerance, self.steps, self._expected = dt, method, tolerance, 0, expected
        self.seen = 0  # the kernels' flags for the present state
        self._prepare(problem)

    def _prepare(self, problem: Problem) -> None:
        self.problem, real = problem, problem.u.dtype
        self.net = tabulate(problem.template, real)
        self._given = _readable(problem.u, real), _readable(problem.bias, real), _readable(problem.fixed, real)
        self._source = _readable(problem.x0, real)
        self._constant = real.type(problem.x0 if isinstance(problem.x0, float) else 0)
        self._buffers: list[np.ndarray] = []
        boundaries = problem.boundary, problem.input_boundary
        self._settings = _settings(real, self.method, self.dt, self.tolerance, *boundaries)
        travel = TRAVEL if problem.shape[1] > TILE_WIDTH else 2 * TRAVEL
        longest = travel // (self._settings.stages * max(1, *self.net.reach))
        self.round = max(1, min(self._expected, longest))  # the steps of a full round
        self._tiles, self._cells = self._lay_tiles(self.round)
        self._woken: np.ndarray | bool = True

    def _lay_tiles(self, steps: int) -> tuple[np.ndarray, int]:
        """The jobs for rounds of `steps` steps, and the cells that a plane must hold for them."""
        problem, net, updates = self.problem, self.net, steps * self._settings.stages
        # A halo that wraps round would see the input continue across the seam, unless that is periodic too.
        seam = problem.boundary == "periodic" != problem.input_boundary
        halo = updates * net.reach[0] + net.margin[0], updates * net.reach[1] + net.margin[1]
        tiles, cells = _cut(problem.shape, None if seam else _tile(halo), halo)
        return tiles.copy(), cells

    def _run(self, target: np.ndarray, jobs: np.ndarray, cells: int, steps: int, goals: bool = False) -> int:
        def run(part: np.ndarray) -> int:
            work = _workspace(kernels.INPUT + len(self.problem.u), cells, target.dtype)
            images = *self._given, self._source, self._constant, target
            return kernels.advance(self.net, self._settings, *images, part, steps, goals, work)

        effort = (steps * self._settings.stages + 4) * (1 + len(self.net.feedback) // 8 + len(self.net.moving))
        shares = min(len(jobs) * cells, target.size) * effort // THREAD_WORK
        parts = min(len(jobs), thread_count() * min(1 + shares // 32, 8)) if shares else 1
        seen = run(jobs) if parts <= 1 else reduce(or_, thread_map(run, np.array_split(jobs, parts)))
        if seen & kernels.BROKEN and not self._buffers:
            for name in ("u", "x0", "bias"):
                if (given := getattr(self.problem, name)) is not None and not np.isfinite(given).all():
                    raise ValueError(f"{name} holds NaN or infinity")
        return seen

    def advance(self, steps: int) -> None:
        """Take `steps` steps, or stop with the round in which the state overflows."""
        longest = 256 if self._tiles.size == 5 or self.net.reach == (0, 0) else self.round  # no halo to borrow
        rounds = -(-steps // longest) or not self._buffers
        end = self.steps + steps
        for left in range(rounds, 0, -1):
            if self.seen & kernels.BROKEN:
                return
            self._take_round((end - self.steps) // left)

    def _take_round(self, steps: int) -> None:
        target = self._buffers.pop(0) if len(self._buffers) == 2 else np.empty(self.problem.shape, self.problem.u.dtype)
        if (due := self._due()) is True:
            self.seen = self._run(target, self._tiles.reshape(-1, 5), self._cells, steps)
        else:
            jobs = self._tiles[due]
            self.seen = self._run(target, jobs, self._cells, steps)
            self._tiles[due] = jobs
        self._buffers.append(target)
        self._source = _readable(target, target.dtype)
        self.steps += steps

    def _due(self) -> np.ndarray | bool:
        """The tiles that a change can reach in this round, and those that are out of date in the older buffer."""
        earlier, self._woken = self._woken, True
        if self._tiles.size > 5 and self._buffers and not (woken := self._tiles[..., 4] > 0).all():
            for axis in np.flatnonzero(self.net.reach):
                woken = woken | np.roll(woken, 1, axis) | np.roll(woken, -1, axis)
            self._woken = woken
        return earlier is True or self._woken is True or earlier | self._woken

    @property
    def state(self) -> np.ndarray:
        """The present state. Later rounds overwrite it."""
        if not self._buffers:
            self.advance(0)
        return self._buffers[-1]

    def goals(self) -> np.ndarray:
        """``x + dx/dt``: the state that each cell's neighbourhood is drawing it to."""
        result = np.empty(self.problem.shape, self.problem.u.dtype)
        tiles, cells = self._lay_tiles(0)
        self._run(result, tiles.reshape(-1, 5), cells, 0, goals=True)
        return result

    def slopes(self) -> np.ndarray:
        """``dx/dt`` at the present state."""
        result = self.goals()
        with np.errstate(invalid="ignore", over="ignore"):
            result -= self.state if self._buffers else self.problem.x0
        return result

    def restart(self, state: np.ndarray, steps: int) -> None:
        """Go on from `state`, in its float type, as if `steps` steps had led to it."""
        self._prepare(self.problem._replace(u=self.problem.u.astype(state.dtype, copy=False), x0=state))
        self.steps, self.seen = steps, 0
