"""An explorer's controls, as plain descriptions: a run with no reader never has to build a widget.

A control that is named like a notebook parameter takes its value from there, and needs no `value`.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any


@dataclass(frozen=True)
class Control:
    _: KW_ONLY
    value: Any = None
    label: str = ""


@dataclass(frozen=True)
class Slider(Control):
    """A number from `low` to `high`; a whole one if all three arguments are."""

    low: float
    high: float
    step: float = 1


@dataclass(frozen=True)
class Player(Control):
    """A frame number from `low` to `high`, with a play button."""

    low: int
    high: int


@dataclass(frozen=True)
class Choice(Control):
    """One of `options`."""

    options: Sequence[Any]


@dataclass(frozen=True)
class Matrix(Control):
    """A nested list of numbers, each in a box whose arrows move it by `step`."""

    step: float = 0.1


@dataclass(frozen=True)
class Picture(Control):
    """A bundled image or an upload. The explorer receives its pixels, in [0, 1] and at most `longest` a side."""

    color: bool = False
    longest: int = 512
