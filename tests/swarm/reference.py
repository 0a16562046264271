"""Equations 8 to 10 of paper 1, one particle and one coordinate at a time.

Random numbers are drawn in the library's order, so that whole flights can be compared.
"""

import math

import numpy as np


def fly(f, bounds, *, particles, moves, seed, c1, c2, weight=None, cooling=None):
    """The last positions and the history of the best value. `weight(t)` is the inertia; without it, constriction."""
    rng = np.random.default_rng(seed)
    low, high = np.array(bounds, float).T
    x = low + (high - low) * rng.random((particles, len(low)))
    v = (low + (high - low) * rng.random(x.shape) - x) / 2
    own, own_value = x.copy(), [f(point) for point in x]
    history = [min(own_value)]
    temperature = history[0] / math.log(5)
    for t in range(1, moves + 1):
        leader = own_value.index(history[-1])
        if cooling:
            shares = [math.exp(-(value - history[-1]) / temperature) for value in own_value]
            bet = rng.random()
            leader = next(i for i in range(particles) if sum(shares[: i + 1]) / sum(shares) > bet)
            temperature *= cooling
        r1, r2 = rng.random(x.shape), rng.random(x.shape)
        for i, j in np.ndindex(x.shape):
            pull = c1 * r1[i, j] * (own[i, j] - x[i, j]) + c2 * r2[i, j] * (own[leader, j] - x[i, j])
            if weight:
                v[i, j] = weight(t) * v[i, j] + pull
            else:
                c = c1 + c2
                v[i, j] = 2 / abs(2 - c - math.sqrt(c * c - 4 * c)) * (v[i, j] + pull)
            v[i, j] = math.copysign(min(abs(v[i, j]), (high[j] - low[j]) / 2), v[i, j])
            x[i, j] += v[i, j]
            if not low[j] <= x[i, j] <= high[j]:
                x[i, j], v[i, j] = min(max(x[i, j], low[j]), high[j]), -v[i, j] / 2
        for i in range(particles):
            if f(x[i]) < own_value[i]:
                own[i], own_value[i] = x[i], f(x[i])
        history.append(min(own_value))
    return x, history
