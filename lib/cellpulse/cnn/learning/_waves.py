"""Templates for binary tasks in which a wave spreads and no cell switches twice, such as hole filling.

A saturated cell stays where it is while ``s = (A - 1)*y + B*u + z`` has the sign of its output, and leaves otherwise.
Given the order in which cells switch, every "stay" and "switch" is therefore a linear inequality on the template.
The order is unknown, so two steps alternate: read it off the template, and solve for the template that it demands.
"""

import numpy as np

from cellpulse.cnn.learning._examples import distinct, drive_terms
from cellpulse.cnn.learning._fitness import Fitness
from cellpulse.cnn.learning._robust import lightest, products
from cellpulse.cnn.learning._symmetry import tied_sums

_ROUNDS = 12
_PRICE = 100.0  # of a cell that fails to switch, against 1 for a unit of weight


def follow_wave(fitness: Fitness, point: np.ndarray) -> np.ndarray | None:
    """From the order of switching that `point` suggests, the lightest point that keeps to it with a margin of 1."""
    unit = np.eye(len(point))[fitness.centre]
    values = point - unit
    for _ in range(_ROUNDS):
        stay, switch = _inequalities(fitness, values)
        (stay, _), (switch, counts) = distinct(stay), distinct(switch)
        prices = np.concatenate([np.full(stay.shape[1], np.inf), _PRICE * counts])
        before, values = values, lightest(np.hstack([stay, switch]), prices, _cost(fitness), fitness.centre)
        if values is None:
            return None
        if np.allclose(values, before):
            break
    return values + unit


def prune(fitness: Fitness, point: np.ndarray) -> np.ndarray:
    """A flawless point no heavier than the flawless `point`, which has a better chance on unseen images.

    An order of switching holds on to whichever needless weights gave rise to it, so each is taken out in turn.
    """
    for index in range(fitness.split):
        if index != fitness.centre and point[index]:
            rival = follow_wave(fitness, np.where(np.arange(len(point)) == index, 0, point))
            if rival is None or (_cost(fitness) * (np.abs(rival) - np.abs(point))).sum() > -1e-6:
                continue
            if fitness.error(fitness.outputs(fitness.template(rival))) == 0:
                point = rival
    return point


def _cost(fitness: Fitness) -> np.ndarray:
    """How many weights each coordinate of a point stands for."""
    return np.concatenate([np.bincount(fitness.feedback.ravel()), np.bincount(fitness.control.ravel()), [1]])


def _inequalities(fitness: Fitness, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lead each example to its target, the most willing cells first; return the columns of stays and of switches."""
    boundary = fitness.blank.boundary
    stays, switches = [], [np.empty((len(values), 0))]
    for u, target, x0 in fitness.examples:
        y, wanted, drive = x0.copy(), target.ravel(), drive_terms(u, fitness.control, boundary)
        earlier = np.full((fitness.split, u.size), np.nan)
        while True:
            feedback = tied_sums(y, fitness.feedback, boundary)
            columns, waiting = np.vstack([feedback, drive]) * wanted, y.ravel() != wanted
            stays.append(columns[:, ~waiting & (feedback != earlier).any(axis=0)])
            if not waiting.any():
                break
            push = products(values, columns)
            moving = waiting & (push >= min(1, push[waiting].max()) - 1e-6)
            switches.append(columns[:, moving])
            y.flat[moving], earlier = wanted[moving], feedback
    return np.hstack(stays), np.hstack(switches)
