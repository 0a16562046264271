"""The cellular network, straight from its equation: dx/dt = -x + A*y + B*u + z + sum of w f(neighbour - centre)."""

import numpy as np


def saturate(x):
    return (np.abs(x + 1) - np.abs(x - 1)) / 2


def neighbours(image, weights, boundary):
    """Each weight, with the image as seen through it."""
    weights = np.asarray(weights, float)
    reach = [(side // 2, side // 2) for side in weights.shape] + [(0, 0)] * (image.ndim - 2)
    if isinstance(boundary, str):
        padded = np.pad(image, reach, {"zero-flux": "edge", "periodic": "wrap"}[boundary])
    else:
        padded = np.pad(image, reach, constant_values=boundary)
    for (i, j), weight in np.ndenumerate(weights):
        yield weight, padded[i : i + image.shape[0], j : j + image.shape[1]]


def slope(x, u, A, B, z, boundary, input_boundary, differences=(), output=saturate, fixed=False):
    """`differences` holds (weights, function, neighbour's signal, centre's signal)."""
    signals = {"input": u, "state": x, "output": output(x)}
    total = z - x + sum(w * y for w, y in neighbours(signals["output"], A, boundary))
    total = total + sum(w * pixel for w, pixel in neighbours(u, B, input_boundary) if w)
    for weights, function, neighbour, centre in differences:
        for w, there in neighbours(signals[neighbour], weights, input_boundary if neighbour == "input" else boundary):
            d = there - signals[centre]
            total = total + w * function(np.linalg.norm(d, axis=2) if d.ndim == 3 else d)
    return np.where(fixed, 0, total)


def integrate(x, dt, steps, method="euler", **network):
    for _ in range(steps):
        k1 = slope(x, **network)
        if method == "euler":
            x = x + dt * k1
        else:
            k2 = slope(x + dt / 2 * k1, **network)
            k3 = slope(x + dt / 2 * k2, **network)
            x = x + dt / 6 * (k1 + 2 * k2 + 2 * k3 + slope(x + dt * k3, **network))
    return x
