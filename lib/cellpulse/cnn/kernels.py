"""The compiled loops."""

import numpy as np


def evaluate(pieces: np.ndarray, arguments: np.ndarray, values: np.ndarray) -> None:
    values[:] = pieces[0, 2] + pieces[0, 3] * (arguments - pieces[0, 0])
    for x, at, beyond, slope in pieces[1:]:
        values[:] = np.where(arguments > x, beyond + slope * (arguments - x), np.where(arguments == x, at, values))
