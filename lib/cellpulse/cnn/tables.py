"""Turn a template into the kernels' tables, and find the step that is safe for it."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cellpulse.cnn import kernels
from cellpulse.cnn.kernels import SCATTERED
from cellpulse.cnn.template import Template

Tap = tuple[int, int, float]  # rows down, columns right, weight

_PLANES = {"input": kernels.INPUT, "state": kernels.STATE, "output": kernels.OUTPUT}


class Network(NamedTuple):
    """A template as tables. Every real number has the float type of the run."""

    # A term is a row of (neighbour's plane, centre's plane, first tap, last tap + 1, first piece, last piece + 1).
    # It is linear, with BLOCK or SCATTERED taps, or a function of one difference.
    constant_terms: np.ndarray  # those that read only the input
    moving_terms: np.ndarray
    ends_linear: bool  # whether the last moving term is linear
    taps: np.ndarray  # rows of (rows down, columns right)
    weights: np.ndarray  # one for each tap
    pieces: np.ndarray  # `Piecewise.pieces` of all functions
    output_pieces: int  # so many come first, and are the output function; with none it clips to [low, high]
    low: Any
    high: Any
    z: Any
    reach: tuple[int, int]  # rows and columns over which cells act on each other
    margin: tuple[int, int]  # the same, counting the input too
    reads_states: bool  # whether a term reads a neighbour's state
    reads_input: bool
    contracts: bool  # whether the feedback is so weak that all motion dies out quickly
    amplifies: bool  # whether it is strong enough to carry a front across the image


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


def _passes(matrix: NDArray[np.float64]) -> Iterator[list[Tap]]:
    """The taps in groups that one pass can add, filled up with zero weights."""
    taps = _taps(matrix)
    near = {(down, right): w for down, right, w in taps if max(abs(down), abs(right)) <= 1}
    if len(near) <= SCATTERED:
        near = {}
    taps = [tap for tap in taps if tap[:2] not in near]
    for first in range(0, len(taps), SCATTERED):
        yield (taps[first : first + SCATTERED] + [(0, 0, 0.0)] * SCATTERED)[:SCATTERED]
    if near:
        yield [(*place, near.get(place, 0.0)) for place in product((-1, 0, 1), (-1, 0, 1))]


def _reach(taps: list[Tap]) -> tuple[int, int]:
    return max((abs(tap[0]) for tap in taps), default=0), max((abs(tap[1]) for tap in taps), default=0)


@lru_cache(maxsize=256)
def tabulate(template: Template, dtype: np.dtype) -> Network:
    """The template's terms, cut into the passes that the kernels make."""
    real = dtype.type
    pieces = [] if template.output.rails else template.output.pieces.tolist()
    output_pieces = len(pieces)
    terms: list[tuple[int, ...]] = []
    taps: list[Tap] = []

    def add(neighbour: str, centre: str, group: list[Tap], first_piece: int) -> None:
        terms.append((_PLANES[neighbour], _PLANES[centre], len(taps), len(taps) + len(group), first_piece, len(pieces)))
        taps.extend(group)

    for signal, matrix in (("input", template.B), ("output", template.A)):
        split = len(terms)
        for term in template.differences:
            if term.constant == (signal == "input"):
                first_piece = len(pieces)
                pieces += term.function.pieces.tolist()
                for tap in _taps(term.weights):
                    add(term.neighbour, term.centre, [tap], first_piece)
        for group in _passes(matrix):
            add(signal, signal, group, len(pieces))

    coupling = [tap for term in terms if term[0] != kernels.INPUT for tap in taps[term[2] : term[3]]]
    linear = all(term.constant for term in template.differences) and not template.output.jumps
    low, high = template.output.rails or (-np.inf, np.inf)
    return Network(
        constant_terms=np.array(terms[:split], np.int64).reshape(-1, 6),
        moving_terms=np.array(terms[split:], np.int64).reshape(-1, 6),
        ends_linear=bool(template.A.any()),
        taps=np.array([tap[:2] for tap in taps], np.int64).reshape(-1, 2),
        weights=np.array([tap[2] for tap in taps], real),
        pieces=np.array(pieces, real).reshape(-1, 4),
        output_pieces=output_pieces,
        low=real(low),
        high=real(high),
        z=real(template.z),
        reach=_reach(coupling),
        margin=_reach(taps),
        reads_states=any(term[0] == kernels.STATE for term in terms),
        reads_input=any(kernels.INPUT in term[:2] for term in terms),
        contracts=linear and bool(np.abs(template.A).sum() * template.output.steepest <= 0.9),
        amplifies=bool(template.A.max() > 1),
    )


def jump_height(template: Template) -> float:
    """How far ``dx/dt`` can jump as the states change continuously."""
    terms = [term for term in template.differences if not term.constant]
    height = sum(np.abs(term.weights).sum() * term.function.jumps for term in terms)
    weight = np.abs(template.A).sum() + sum(np.abs(term.weights).sum() * term.function.steepest for term in terms)
    return float(height + weight * template.output.jumps)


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
