"""Decide when a network has settled, and when it never will."""

import math

import numpy as np

from cellpulse.cnn import fronts
from cellpulse.cnn.grid import Grid
from cellpulse.cnn.kernels import BROKEN, CHANGING, CREEPING, RESTLESS
from cellpulse.cnn.tables import jump_height
from cellpulse.cnn.template import Template

SWINGS = 8  # changes of direction that make an oscillation
ROUNDING = 16  # units in the last place that dx/dt may be off by


def _creep(grid: Grid) -> float:
    """The largest ``|dx/dt|`` among the cells that saturation does not hold."""
    x, goals, rails = grid.state, grid.goals(), (grid.net.low, grid.net.high)
    return float(np.abs(goals - x).max(where=np.clip(goals, *rails) != np.clip(x, *rails), initial=0))


def _contracts(template: Template) -> bool:
    """Whether the feedback is so weak that all motion dies out quickly."""
    linear = all(term.constant for term in template.differences) and not template.output.jumps
    return linear and np.abs(template.A).sum() * template.output.steepest <= 0.9


def _dying_out(grid: Grid, real: type[np.floating]) -> bool:
    """Whether what motion is left in a network at rest adds up to no more than the tolerance.

    A small ``dx/dt`` is not enough: it is also small beside an unstable equilibrium, and in slow diffusion. So look a
    little ahead, and extrapolate. Motion at the rounding error of `real` need only not grow.
    """
    if not grid.seen & CREEPING or _contracts(grid.problem.template):
        return True
    steps = min(math.ceil(1 / grid.dt), 64)
    ahead = Grid(grid.problem._replace(x0=grid.state), grid.dt, grid.method, grid.tolerance, steps)
    ahead.advance(steps)
    now, later, scale = _creep(grid), _creep(ahead), max(1.0, float(np.abs(grid.state).max()))
    if later <= now <= ROUNDING * np.finfo(real).eps * scale:
        return True
    return later < now and now * steps * grid.dt <= (1 - later / now) * grid.tolerance * scale


def status_now(grid: Grid) -> str:
    """The status of a run that ends here because its steps are over."""
    if grid.seen & BROKEN:
        return "diverged"
    return "settled" if not grid.seen & RESTLESS and _dying_out(grid, grid.state.dtype.type) else "running"


def converged_share(grid: Grid) -> float:
    """The share of cells whose output is where its neighbours are driving it."""
    output = grid.problem.template.output
    with np.errstate(invalid="ignore", over="ignore"):
        return float(np.mean(np.abs(output(grid.goals()) - output(grid.state)) <= grid.tolerance))


class _Watch:
    """Follows the cell that is moving fastest. A passing wave turns it once or twice, and an oscillation for ever."""

    def __init__(self, grid: Grid) -> None:
        self.slopes = grid.slopes()
        self.cell = np.unravel_index(np.abs(self.slopes).argmax(), self.slopes.shape)
        self.trace: list[float] = []

    def swings(self) -> bool:
        """Whether the cell went to and fro, about as widely at the end as at the start."""
        moves = np.diff(self.trace)
        if np.count_nonzero(np.diff(moves[moves != 0] > 0)) < SWINGS:
            return False
        first, *_, last = (np.ptp(part) for part in np.array_split(self.trace, 3))
        return bool(0.9 * first <= last <= 2 * first)


def settle(grid: Grid, max_time: float | None) -> str:
    """Advance `grid` until it settles or shows that it will not, and return its status."""
    height, width = grid.problem.shape
    template, coupled = grid.problem.template, grid.net.reach != (0, 0)

    def step_at(time: float) -> int:
        return math.ceil(min(time / grid.dt, 1e18))

    last_step = step_at(max_time or 1e5 + 50 * height * width * coupled)
    last_front_step = step_at(max_time or 1e10)  # the few cells of a front are cheap to wait for
    next_front = (0 if coupled else fronts.FEWEST_STEPS) if fronts.suits(grid) else math.inf
    # Pulses may cross the image one after another before it settles, so no swing counts until they have had time to.
    next_watch = step_at(100 + 2 * (height + width) if coupled else 10)
    next_look, watch, short = 0, None, False

    while True:
        short = not short
        # Rounds lengthen with the run, and vary so that no period hides between them.
        steps = min(max(grid.steps // 8, step_at(1)), max(1, grid.round - short))
        if grid.steps >= next_front:
            steps = 0 if fronts.follow(grid, last_front_step) else steps
            next_front = max(2 * grid.steps, fronts.FEWEST_STEPS)
        grid.advance(max(0, min(steps, last_step - grid.steps)))
        single = grid.state.dtype == np.float32
        if grid.seen & BROKEN:
            return "diverged"
        at_rest, stuck = not grid.seen & RESTLESS, not grid.seen & CHANGING
        if at_rest and (grid.steps >= next_look or stuck):
            if _dying_out(grid, np.float64) or (stuck and not single):
                return "settled"
            next_look = grid.steps + grid.steps // 8
        if single and (at_rest or stuck):  # what is left to decide is below the resolution of float32
            grid.restart(grid.state.astype(np.float64), grid.steps)
        elif stuck or grid.steps >= last_step:
            return "unsettled"

        if watch:
            watch.trace.append(float(grid.state[watch.cell]))
        if grid.steps >= next_watch:
            earlier, watch, next_watch = watch, _Watch(grid), 2 * grid.steps
            if earlier and earlier.swings():
                if not (single and np.ptp(earlier.trace) < 1e-3 * max(1, *np.abs(earlier.trace))):
                    return "chattering" if jump_height(template) else "oscillating"
                grid.restart(grid.state.astype(np.float64), grid.steps)
            elif earlier and _drifts(grid, earlier.slopes, watch.slopes):
                return "diverged"


def _drifts(grid: Grid, earlier: np.ndarray, slopes: np.ndarray) -> bool:
    """Whether a linear network moves at a constant speed, which it then keeps for ever."""
    template = grid.problem.template
    linear = template.output.rails == (-np.inf, np.inf) and all(term.constant for term in template.differences)
    return linear and np.abs(slopes - earlier).max() < 1e-6 * np.abs(slopes).max()
