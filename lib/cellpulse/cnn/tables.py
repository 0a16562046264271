"""Turn a template into the kernels' tables, and find the step that is safe for it."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from cellpulse.cnn import kernels
from cellpulse.cnn.kernels import NARROW, WIDE, Network
from cellpulse.cnn.template import Template

_PLANES = {"input": kernels.INPUT, "state": kernels.STATE, "output": kernels.OUTPUT}


def _taps(matrix: NDArray[np.float64]) -> list[tuple[int, int, float]]:
    """``(rows down, columns right, weight)`` of the neighbours that count."""
    above, before = matrix.shape[0] // 2, matrix.shape[1] // 2
    return [(i - above, j - before, w) for i, row in enumerate(matrix.tolist()) for j, w in enumerate(row) if w]


def _reach(taps: list[tuple[int, int, float]]) -> tuple[int, int]:
    return max((abs(tap[0]) for tap in taps), default=0), max((abs(tap[1]) for tap in taps), default=0)


@lru_cache(maxsize=256)
def tabulate(template: Template, real: type[np.floating]) -> Network:
    """The template's terms, cut into the passes that the kernels make."""
    pieces = [] if template.output.rails else template.output.pieces.tolist()
    output_pieces = len(pieces)
    terms: list[tuple[int, ...]] = []
    taps: list[tuple[int, int, float]] = []

    def add(neighbour: str, centre: str, group: list[tuple[int, int, float]], first_piece: int) -> None:
        terms.append((_PLANES[neighbour], _PLANES[centre], len(taps), len(taps) + len(group), first_piece, len(pieces)))
        taps.extend(group)

    for signal, matrix in (("input", template.B), ("output", template.A)):
        linear = _taps(matrix)
        for first in range(0, len(linear), WIDE):
            group = linear[first : first + WIDE]
            padding = (NARROW if len(group) <= NARROW else WIDE) - len(group)
            add(signal, signal, group + [(0, 0, 0.0)] * padding, len(pieces))
        for term in template.differences:
            if term.constant == (signal == "input"):
                first_piece = len(pieces)
                pieces += term.function.pieces.tolist()
                for tap in _taps(term.weights):
                    add(term.neighbour, term.centre, [tap], first_piece)
        if signal == "input":
            constant_terms = len(terms)

    coupling = [tap for term in terms if term[0] != kernels.INPUT for tap in taps[term[2] : term[3]]]
    low, high = template.output.rails or (-np.inf, np.inf)
    return Network(
        terms=np.array(terms, np.int64).reshape(-1, 6),
        constant_terms=constant_terms,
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
        amplifies=bool(np.abs(template.A).sum() > 1 and template.A.max() > 1),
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
