"""Turn a template into the kernels' tables, and find the step that is safe for it."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cellpulse.cnn.template import SIGNALS, Template

Tap = tuple[int, int, float]  # rows down, columns right, weight


class Network(NamedTuple):
    """A template as tables. Every real number has the float type of the run."""

    control: np.ndarray  # the taps of B
    feedback: np.ndarray  # the taps of A
    is_square: bool  # whether A is 3x3 and has no zero
    square: tuple  # its rows if so, and else filler of the same type
    constant: np.ndarray  # differences between inputs: taps with their two signals and their rows of `pieces`
    moving: np.ndarray  # the other differences
    pieces: np.ndarray  # `Piecewise.pieces` of all functions
    output_pieces: tuple[int, int]  # the output function's rows; with none it clips to [low, high]
    low: Any
    high: Any
    z: Any
    reach: tuple[int, int]  # rows and columns over which cells act on each other
    margin: tuple[int, int]  # the same, counting the input too
    reads_states: bool  # whether a difference reads a neighbour's state


class Settings(NamedTuple):
    """How to run it."""

    stages: int  # 1 for Euler, 4 for Runge-Kutta
    dt: Any
    tolerance: Any
    boundary: int
    outside: Any
    input_boundary: int
    input_outside: Any


def _taps(matrix: NDArray[np.float64]) -> list[Tap]:
    """The neighbours that count."""
    above, before = matrix.shape[0] // 2, matrix.shape[1] // 2
    return [(i - above, j - before, w) for i, row in enumerate(matrix.tolist()) for j, w in enumerate(row) if w]


def _strips(matrix: NDArray[np.float64]) -> list[tuple[Any, ...]]:
    """The taps, with three that lie side by side joined into the middle one."""
    taps, strips = _taps(matrix), []
    while taps:
        down, right, weight = taps.pop(0)
        if len(taps) > 1 and taps[1][:2] == (down, right + 2):
            strips.append((*taps.pop(0), weight, taps.pop(0)[2], True))
        else:
            strips.append((down, right, weight, 0, 0, False))
    return strips


def _reach(taps: list[Any]) -> tuple[int, int]:
    return max((abs(tap[0]) for tap in taps), default=0), max((abs(tap[1]) for tap in taps), default=0)


@lru_cache
def _row_types(real: np.dtype) -> tuple[np.dtype, ...]:
    tap = [("down", np.int64), ("right", np.int64), ("weight", real)]
    strip = [*tap, ("before", real), ("after", real), ("triple", bool)]
    difference = tap + [(name, np.int64) for name in ("neighbour", "centre", "first", "last")]
    piece = [(name, real) for name in ("knot", "at", "beyond", "slope")]
    return tuple(np.dtype(fields, align=True) for fields in (strip, difference, piece))


@lru_cache(maxsize=256)
def tabulate(template: Template, real: np.dtype) -> Network:
    """The template's terms, a row for each neighbour that counts."""
    pieces = [] if template.output.rails else template.output.pieces.tolist()
    output_pieces = 0, len(pieces)
    constant: list[tuple[Any, ...]] = []
    moving: list[tuple[Any, ...]] = []
    for term in template.differences:
        first, signals = len(pieces), (SIGNALS.index(term.neighbour), SIGNALS.index(term.centre))
        pieces += term.function.pieces.tolist()
        (constant if term.constant else moving).extend(
            (*tap, *signals, first, len(pieces)) for tap in _taps(term.weights)
        )

    control, feedback = _taps(template.B), _taps(template.A)
    strip, difference, piece = _row_types(real)
    low, high = template.output.rails or (-np.inf, np.inf)
    return Network(
        control=np.array(_strips(template.B), strip),
        feedback=np.array(_strips(template.A), strip),
        is_square=template.A.shape == (3, 3) and len(feedback) == 9,
        square=tuple(map(tuple, np.resize(template.A, (3, 3)).astype(real))),
        constant=np.array(constant, difference),
        moving=np.array(moving, difference),
        pieces=np.array(list(map(tuple, pieces)), piece),
        output_pieces=output_pieces,
        low=real.type(low),
        high=real.type(high),
        z=real.type(template.z),
        reach=_reach([*feedback, *(row for row in moving if SIGNALS[row[3]] != "input")]),
        margin=_reach([*control, *feedback, *constant, *moving]),
        reads_states=any(term.neighbour == "state" for term in template.differences),
    )


@lru_cache(maxsize=256)
def jump_height(template: Template) -> float:
    """How far ``dx/dt`` can jump as the states change continuously."""
    terms = [term for term in template.differences if not term.constant]
    height = sum(np.abs(term.weights).sum() * term.function.jumps for term in terms)
    weight = np.abs(template.A).sum() + sum(np.abs(term.weights).sum() * term.function.steepest for term in terms)
    return float(height + weight * template.output.jumps)


@lru_cache(maxsize=256)
def safe_step(template: Template) -> float:
    """The step that `simulate` takes by default: at most 1, and too short for any mode to overshoot.

    It is the inverse of a bound on the eigenvalues of the network's Jacobian (Gershgorin's). If neighbours only excite
    each other, only the decaying modes count. A jump in the template allows a cell a move of about 0.1 a step.
    """
    gain = template.output.steepest
    own = float(template.A[template.A.shape[0] // 2, template.A.shape[1] // 2])
    others = [w for down, right, w in _taps(template.A) if down or right]
    if not template.output.rails:
        bound = 1 + gain * abs(own)
    else:
        bound = 1 - own if all(w > 0 for w in others) else abs(1 - own)
    bound += gain * sum(map(abs, others))
    for term in template.differences:
        slope = sum({"input": 0, "state": 1, "output": gain}[signal] for signal in (term.neighbour, term.centre))
        bound += np.abs(term.weights).sum() * term.function.steepest * slope
    return float(1 / max(1, bound, 5 * jump_height(template)))
