"""A network in motion: its state, and the rounds of steps that the threads take on its tiles."""

import threading
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from cellpulse.cnn import kernels, tiles
from cellpulse.cnn.tables import Settings, tabulate
from cellpulse.cnn.template import Template
from cellpulse.threads import thread_count, thread_map

# Rows, bytes in a row, and halo: the cells that a change may travel in a round, and that a tile borrows on each side.
TILE = (128, 2048, 25)  # about fills the second-level cache
FRONT_TILE = (48, 1024, 10)  # follows a travelling front more closely
THREAD_WORK = 400_000  # cell-steps that repay the waking of a thread

_BOUNDARIES = {"zero-flux": kernels.ZERO_FLUX, "periodic": kernels.PERIODIC}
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


def _readable(array: np.ndarray | float | None, dtype: type) -> np.ndarray:
    """A read-only view, empty if there is no array, so that the kernels meet a single signature."""
    view = array.view() if isinstance(array, np.ndarray) else np.empty((0, 0), dtype)
    view.setflags(write=False)
    return view


def _workspace(planes: int, cells: int, dtype: np.dtype) -> np.ndarray:
    """This thread's planes, each starting on a cache line and at a different place in its page."""
    key = dtype.char
    work = _scratch.__dict__.get(key)
    if work is None or len(work) != planes or work.shape[1] < cells:
        cells += -cells % 1024 + 5 * kernels.ALIGN
        flat = np.zeros(planes * cells + kernels.ALIGN, dtype)
        work = flat[-flat.ctypes.data % 64 // dtype.itemsize :][: planes * cells].reshape(planes, cells)
        if cells < 1 << 20:
            _scratch.__dict__[key] = work
    return work


class Grid:
    """Advances a problem in rounds. In a round each tile takes several steps on its own, and settled cells take none.

    `steps` is the expected length of the run, if known. It affects only the speed.
    """

    def __init__(
        self, problem: Problem, dt: float = 1.0, method: str = "euler", tolerance: float = 0.0, steps: int | None = None
    ) -> None:
        self.dt, self.method, self.tolerance, self.steps = dt, method, tolerance, 0
        self.seen = 0  # the kernels' flags for the present state
        self._expected = steps
        self._prepare(problem)

    def _prepare(self, problem: Problem) -> None:
        self.problem = problem
        real = problem.u.dtype.type
        self.net = net = tabulate(problem.template, problem.u.dtype)
        stages = 4 if self.method == "rk4" else 1
        self._u, self._bias = _readable(problem.u, real), _readable(problem.bias, real)
        self._held, self._source = _readable(problem.fixed, bool), _readable(problem.x0, real)
        self._constant = real(problem.x0 if isinstance(problem.x0, float) else 0)
        self._buffers: list[np.ndarray] = []
        sides = [
            (_BOUNDARIES[side], real(0)) if isinstance(side, str) else (kernels.FIXED, real(side))
            for side in (problem.boundary, problem.input_boundary)
        ]
        self._settings = Settings(stages, real(self.dt), real(self.tolerance), *sides[0], *sides[1])

        long = self._expected is None or self._expected > 200
        if len(net.constant_terms) and long and problem.u.size > 1 << 14:
            self._work_out_drive()
        self._lay_tiles(*(FRONT_TILE if long and net.amplifies else TILE))

    def _work_out_drive(self) -> None:
        """Replace z, B and the input's differences by the map that they add up to."""
        template, terms = self.problem.template, self.problem.template.differences
        constant = Template(B=template.B, z=template.z, differences=filter(lambda term: term.constant, terms))
        moving = Template(template.A, output=template.output, differences=filter(lambda term: not term.constant, terms))
        drive = Grid(self.problem._replace(template=constant, x0=0.0, fixed=None), steps=0).slopes()
        self._bias, self.net = _readable(drive, float), tabulate(moving, drive.dtype)

    def _lay_tiles(self, height: int, row_bytes: int, travel: int) -> None:
        shape, net = self.problem.shape, self.net
        self.round = max(1, travel // (self._settings.stages * max(1, *net.reach)))  # the steps of a full round
        updates = self.round * self._settings.stages
        halo = [updates * reach + margin for reach, margin in zip(net.reach, net.margin, strict=True)]
        size = max(height, 2 * halo[0]), max(row_bytes // self._u.itemsize, 2 * halo[1])
        # A halo that wraps round would see the input continue across the seam.
        seam = self.problem.boundary == "periodic" != self.problem.input_boundary and net.reads_input
        self._tiles = tiles.cut(shape, shape if seam else size)
        self._jobs = self._tiles.reshape(-1, 1, 4).repeat(2, axis=1)
        self._boxes = np.empty((len(self._jobs), 4), np.int64)
        rows, columns = shape if seam else map(min, shape, size)
        self._cells = (rows + 2 * halo[0] + 2) * (columns + 2 * halo[1] + kernels.ALIGN)

    def _run(self, target: np.ndarray, jobs: np.ndarray, steps: int, area: int, slopes: bool = False) -> int:
        u = self._u if self.net.reads_input or not self._buffers else self._u[:0]  # read once at least, to check it

        def run(part: int) -> int:
            work = _workspace(kernels.INPUT + len(self._u), self._cells, target.dtype)
            images = u, self._bias, self._held, self._source, self._constant, target
            return kernels.advance(self.net, self._settings, *images, jobs, part, parts, steps, slopes, work)

        shares = area * (steps * self._settings.stages + 4) * (1 + len(self.net.moving_terms) // 2) // THREAD_WORK
        parts = min(len(jobs), thread_count() * min(1 + shares // 32, 8)) if shares else 1
        seen = run(0) if parts == 1 else reduce(or_, thread_map(run, range(parts)))
        if seen & kernels.BROKEN and not self._buffers:
            for name in ("u", "x0", "bias"):
                if (given := getattr(self.problem, name)) is not None and not np.isfinite(given).all():
                    raise ValueError(f"{name} holds NaN or infinity")
        return seen

    def advance(self, steps: int) -> None:
        """Take `steps` steps, or stop with the round in which the state overflows."""
        longest = 256 if len(self._jobs) == 1 or self.net.reach == (0, 0) else self.round  # no halo to borrow
        rounds = -(-steps // longest) or not self._buffers
        end = self.steps + steps
        for left in range(rounds, 0, -1):
            if self.seen & kernels.BROKEN:
                return
            self._take_round((end - self.steps) // left)

    def _take_round(self, steps: int) -> None:
        area = self._u[0].size
        if self._buffers:
            down, across = ((steps * self._settings.stages + 1) * reach for reach in self.net.reach)
            area = tiles.wake(self._tiles, self._jobs, self._boxes, down, across, self.problem.boundary == "periodic")
        target = self._buffers.pop(0) if len(self._buffers) == 2 else np.empty(self.problem.shape, self._u.dtype)
        self.seen = self._run(target, self._jobs, steps, area)
        self._buffers.append(target)
        self._source = _readable(target, float)
        self.steps += steps

    @property
    def state(self) -> np.ndarray:
        """The present state. Later rounds overwrite it."""
        return self._buffers[-1]

    def slopes(self) -> np.ndarray:
        """``dx/dt`` at the present state."""
        result = np.empty(self.problem.shape, self._u.dtype)
        self._run(result, self._tiles.reshape(-1, 1, 4).repeat(2, axis=1), 0, result.size, slopes=True)
        return result

    def restarted(self, real: type[np.floating]) -> Problem:
        """The problem that starts from the present state, in the float type `real`."""
        u, x0, bias = self._u.astype(real, copy=False), self.state.astype(real, copy=False), self.problem.bias
        return self.problem._replace(u=u, x0=x0, bias=None if bias is None else bias.astype(real, copy=False))

    def widen(self) -> None:
        """Go on in float64."""
        self._prepare(self.restarted(np.float64))
        self.advance(0)
