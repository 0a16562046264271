"""Tell whether Euler's method is sure to reach the same end as the differential equation."""

from functools import lru_cache

import numpy as np

from cellpulse.cnn.grid import Grid, Problem
from cellpulse.cnn.storage import in_library
from cellpulse.cnn.tables import jump_height, tabulate
from cellpulse.cnn.template import Difference, Template


def _evens_out(term: Difference) -> bool:
    """Whether the term only ever draws a cell towards its neighbours."""
    like = term.centre != "input" and term.neighbour in ("input", term.centre)
    return like and term.weights.min() >= 0 and term.function.pieces[:, 3].min() >= 0


@lru_cache(maxsize=256)
def _forgives(template: Template) -> bool:
    """Whether an error on the way leaves the end of a run unchanged, or a jump makes a higher order useless."""
    A, moving = template.A, [term for term in template.differences if not term.constant]
    if tabulate(template, np.dtype(float)).reach == (0, 0) or jump_height(template) or in_library(template):
        return True
    if template.output.rails == (-np.inf, np.inf) and not moving and np.array_equal(A, A[::-1, ::-1]):
        return True  # linear, and with no mode that turns
    return np.abs(A).sum() * template.output.steepest <= 1 + 1e-12 and all(map(_evens_out, moving))


def _moves_one_way(problem: Problem) -> bool:
    """Whether cells only excite each other, and all outputs start to move in one direction.

    They then keep to it, and stop at the first equilibrium on their way, whatever the step.
    """
    template, rails = problem.template, problem.template.output.rails
    if not rails or template.A.min() < 0 or not all(term.constant for term in template.differences):
        return False
    if np.min(problem.x0) >= rails[1] or np.max(problem.x0) <= rails[0]:
        return True
    pull = Grid(problem).goals().clip(*rails) - np.clip(problem.x0, *rails)
    return bool(pull.min() >= 0 or pull.max() <= 0)


def needs_accuracy(problem: Problem) -> bool:
    """Whether Euler's error could pick the winner of a race between cells, or sustain a damped oscillation."""
    return not (_forgives(problem.template) or _moves_one_way(problem))
