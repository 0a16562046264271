"""Piecewise-linear functions, given as points."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True, init=False)
class Piecewise:
    """A function drawn by joining points with straight lines.

    Parameters
    ----------
    points : array_like, shape (n, 2)
        ``(x, value)`` pairs from left to right. Two points at one ``x`` make a jump, on which the function takes
        their mean. Three give the value to the left, on the jump and to the right.
    extend : bool
        Continue the first and last lines beyond the points. By default the function is level there.

    Examples
    --------
    >>> sign = Piecewise([(0, -1), (0, 1)])
    >>> sign([-3, 0, 0.2]).tolist()
    [-1.0, 0.0, 1.0]
    """

    points: tuple[tuple[float, float], ...]
    extend: bool

    def __init__(self, points: ArrayLike, extend: bool = False) -> None:
        try:
            pairs = np.array(points, dtype=float)
        except (TypeError, ValueError):
            pairs = np.empty(0)
        if pairs.ndim != 2 or pairs.shape[1] != 2 or not len(pairs) or not np.isfinite(pairs).all():
            raise ValueError("points must be a list of finite (x, value) pairs")
        x = pairs[:, 0]
        if (x[1:] < x[:-1]).any() or (x[3:] == x[:-3]).any():
            raise ValueError("points must run from left to right, with at most three at one x")
        if not isinstance(extend, bool):
            raise ValueError(f"extend must be true or false, not {extend!r}")
        if extend and x[0] == x[-1]:
            raise ValueError("extend needs points at two different x")
        object.__setattr__(self, "points", tuple(map(tuple, pairs.tolist())))
        object.__setattr__(self, "extend", extend)

    @classmethod
    def step(cls, threshold: float, below: float, above: float) -> "Piecewise":
        """`above` where the argument exceeds `threshold`, and `below` elsewhere, the threshold included."""
        return cls([(threshold, below), (threshold, below), (threshold, above)])

    @cached_property
    def pieces(self) -> NDArray[np.float64]:
        """Rows of ``(x, value at x, value just beyond x, slope beyond x)``, for each point at a bend or a jump.

        An extra first row runs leftwards from the first of them, and each later row rightwards from its own.
        """
        knots = [(x, [value for _, value in group]) for x, group in groupby(self.points, lambda point: point[0])]
        slopes = [(after[0] - before[-1]) / (x1 - x0) for (x0, before), (x1, after) in pairwise(knots)]
        first, last = (slopes[0], slopes[-1]) if self.extend else (0.0, 0.0)
        bends = [
            (x, values, before, after)
            for (x, values), (before, after) in zip(knots, pairwise([first, *slopes, last]), strict=True)
            if before != after or len(set(values)) > 1
        ] or [(*knots[0], first, last)]
        x, values, before, _ = bends[0]
        rows = [(x, values[0], values[0], before)]
        for x, values, _, after in bends:
            rows.append((x, values[1] if len(values) == 3 else sum(values) / len(values), values[-1], after))
        return np.array(rows)

    @cached_property
    def steepest(self) -> float:
        """The largest absolute slope, jumps aside."""
        return float(np.abs(self.pieces[:, 3]).max())

    @cached_property
    def jumps(self) -> float:
        """The height of all jumps together."""
        return sum(abs(after - before) for (x0, before), (x1, after) in pairwise(self.points) if x0 == x1)

    @cached_property
    def rails(self) -> tuple[float, float] | None:
        """``(low, high)`` if the function is ``clip(x, low, high)``, which has a faster path."""
        if any(x != value for x, value in self.points):
            return None
        return (-np.inf, np.inf) if self.extend else (self.points[0][0], self.points[-1][0])

    def __call__(self, x: ArrayLike) -> NDArray[np.floating]:
        """The function's values, in the shape of `x`."""
        given = np.asarray(x)
        arguments = given.astype(np.float32 if given.dtype == np.float32 else np.float64, copy=False)
        if self.rails:
            return np.clip(arguments, *self.rails)
        pieces = self.pieces.astype(arguments.dtype)
        rows = np.searchsorted(pieces[1:, 0], arguments, "right")
        knot, at, beyond, slope = (column[rows] for column in pieces.T)
        return np.where(arguments == knot, at, beyond + slope * (arguments - knot))


SATURATION = Piecewise([(-1, -1), (1, 1)])
"""The standard output function, ``clip(x, -1, 1)``."""

LINEAR = Piecewise([(-1, -1), (1, 1)], extend=True)
"""The identity: as an output function, it gives a linear network for data of any range."""

SIGN = Piecewise([(0, -1), (0, 1)])
"""-1, 0 or +1."""

ABSOLUTE = Piecewise([(-1, 1), (0, 0), (1, 1)], extend=True)
"""The absolute value."""
