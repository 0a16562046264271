"""Run a template on an image."""

from collections.abc import Iterable
from itertools import takewhile

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cellpulse.checks import whole_number
from cellpulse.cnn import arguments, fronts, races, settling
from cellpulse.cnn.grid import Grid
from cellpulse.cnn.run import Run
from cellpulse.cnn.tables import safe_step
from cellpulse.cnn.template import Template


def simulate(
    template: Template | str,
    u: ArrayLike,
    *,
    x0: ArrayLike | str | None = None,
    boundary: float | str | None = None,
    input_boundary: float | str | None = None,
    bias: ArrayLike | None = None,
    fixed: ArrayLike | None = None,
    dt: float | None = None,
    steps: int | None = None,
    method: str | None = None,
    tolerance: float | None = None,
    max_time: float | None = None,
    snapshots: int | Iterable[int] | None = None,
    probes: ArrayLike | None = None,
    rate: bool = False,
) -> Run:
    """Integrate ``dx/dt = -x + A*y + B*u + z + differences`` on an image.

    Parameters
    ----------
    template : Template or str
        The network, or its name in the `library`.
    u : array_like, shape (H, W) or (H, W, channels)
        The input. Floats and signed integers are taken as they are, usually in [-1, 1]; their channels can only be
        read by differences between input pixels. True is +1 and False is -1. A uint8 or uint16 picture is read as
        grey, from -1 for black to +1 for white. float16 and float32 run in float32, and all else in float64.
    x0 : float, "input" or array_like of shape (H, W), optional
        The initial state, read like `u`; by default the template's.
    boundary : "zero-flux", "periodic" or float, optional
        What lies outside the image; by default the template's. A number is the value of every signal there.
    input_boundary : "zero-flux", "periodic" or float, optional
        The same for the input alone.
    bias : array_like, shape (H, W), optional
        A map that is added to z.
    fixed : array_like of bool, shape (H, W), optional
        The fixed-state mask: cells where it is True keep their initial state.
    dt : float, optional
        The step; by default one that is safe for the template.
    steps : int, optional
        Take exactly this many steps. By default, run until the network settles or is seen not to.
    method : {"euler", "rk4"}, optional
        By default Euler's. If `dt` and `steps` are left out too, RK4 is taken wherever Euler's error could change
        the end state.
    tolerance : float, optional
        A cell is at rest when ``|dx/dt| <= tolerance * max(1, |x|)``. By default 1e-9, or 1e-5 in float32.
    max_time : float, optional
        Without `steps`, give up at this simulated time. The default lets a wave visit every cell in turn.
    snapshots : int or iterable of int, optional
        Keep the state after every so many steps, or after the steps listed; 0 is the initial state.
    probes : array_like, shape (cells, 2), optional
        Keep the state of the cells at these ``(row, column)`` positions after every step.
    rate : bool
        Keep the share of converged cells after every step.

    Returns
    -------
    Run
        With ``state``, ``output``, ``steps``, ``converged`` and ``status``. If the network oscillates or diverges,
        ``converged`` is False and reading ``state`` or ``output`` raises `NotSettledError`.

    Examples
    --------
    >>> shift = Template(A=2, B=[[1, 0, 0]])
    >>> simulate(shift, [[True, False, False]], boundary=-1).output.tolist()
    [[-1.0, 1.0, -1.0]]

    One step of size 1 from rest is a plain correlation, which the state holds unclipped:

    >>> simulate(Template(B=[[1, 2, 1]]), [[0.0, 1.0, 0.0]], dt=1, steps=1).state.tolist()
    [[1.0, 2.0, 1.0]]
    """
    problem = arguments.problem(template, u, x0, boundary, input_boundary, bias, fixed)
    template = problem.template
    default_tolerance = 1e-5 if problem.u.dtype == np.float32 else 1e-9
    tolerance = default_tolerance if tolerance is None else arguments.positive(tolerance, "tolerance")
    step = safe_step(template) if dt is None else arguments.positive(dt, "dt")
    if method not in (None, "euler", "rk4"):
        raise ValueError(f"method must be 'euler' or 'rk4', not {method!r}")
    steps = None if steps is None else whole_number(steps, "steps", 0)
    recording = snapshots is not None or probes is not None or rate
    frames, cells = arguments.snapshots(snapshots, steps), arguments.probes(probes, problem.shape)

    if steps is None:
        limit = None if max_time is None else arguments.positive(max_time, "max_time")
        if limit is None and step < 1e-6 * safe_step(template):
            raise ValueError(f"dt={dt} would take millions of steps to settle: give steps, or a larger dt")
        if dt is None and method != "euler" and races.needs_accuracy(problem):
            step, method = step / 2, "rk4"
        grid = Grid(problem, step, method or "euler", tolerance)
        status = settling.settle(grid, limit)
        # The length of the run is known only now, and watching it must not change where it stops.
        records = (
            _record(Grid(problem, grid.dt, grid.method, tolerance), grid.steps, frames, cells, rate)
            if recording
            else {}
        )
    else:
        if max_time is not None:
            raise ValueError("give steps or max_time, not both")
        grid = Grid(problem, step, method or "euler", tolerance, steps)
        records = _record(grid, steps, frames, cells, rate) if recording else {}
        if not recording and steps > fronts.FEWEST_STEPS and grid.net.reach != (0, 0) and fronts.suits(grid):
            fronts.follow(grid, steps, exactly=True)
        grid.advance(steps - grid.steps)
        status = settling.status_now(grid)
    state = grid.state.astype(problem.u.dtype, copy=False)
    return Run(status, grid.steps, grid.dt, grid.method, template, state, **records)


def _record(
    grid: Grid, steps: int, frames: range | list[int], cells: NDArray[np.intp], rate: bool
) -> dict[str, np.ndarray]:
    """Take `steps` steps, stopping wherever something is to be kept."""
    kept = list(takewhile(lambda step: step <= steps, frames))
    slots = {step: slot for slot, step in enumerate(kept)}
    states = np.empty((len(kept), *grid.problem.shape), grid.problem.u.dtype)
    traces = np.empty((steps + 1, len(cells)), states.dtype)
    shares = np.empty(steps + 1 if rate else 0)
    for step in range(steps + 1) if rate or len(cells) else kept:
        grid.advance(step - grid.steps)
        traces[step] = grid.state[cells[:, 0], cells[:, 1]]
        if step in slots:
            states[slots[step]] = grid.state
        if rate:
            shares[step] = settling.converged_share(grid)
    return {"snapshots": states, "snapshot_steps": np.array(kept, np.intp), "probes": traces, "rate": shares}


def derivative(
    template: Template | str,
    u: ArrayLike,
    x: ArrayLike,
    *,
    boundary: float | str | None = None,
    input_boundary: float | str | None = None,
    bias: ArrayLike | None = None,
) -> NDArray[np.floating]:
    """``dx/dt`` of every cell at the state `x`, for phase plots. The arguments are those of `simulate`."""
    problem = arguments.problem(template, u, x, boundary, input_boundary, bias, None)
    return Grid(problem).slopes()
