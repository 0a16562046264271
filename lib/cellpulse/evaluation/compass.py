"""The compass operator (Ruzon and Tomasi, 2001), paper 2's third rival, with an exact earth mover's distance."""

import math
from functools import lru_cache, partial

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from cellpulse.cnn.template import number_or
from cellpulse.evaluation.color_windows import unit_rgb, whole_number
from cellpulse.threads import thread_map

_DIAMETERS = 12  # 15 degrees apart
_SATURATION = 14.0  # the Lab distance at which the ground cost reaches 1 - 1/e
_RAYS = 512  # per wedge, to integrate the pixels' areas to about 1e-6
_ROWS = 8  # per job: busy rows cost far more than flat ones, so equal bands would not balance


def compass(image: ArrayLike, *, sigma: float = 0.94, clusters: int = 10, least_scatter: float = 100.0) -> np.ndarray:
    """Edge strength as the largest difference between the colour distributions in the two halves of a disc.

    The disc's CIE Lab colours are quantised by binary splitting. For each of 12 diameters, the weighted histograms of
    the halves are compared by their earth mover's distance, with the ground cost ``1 - exp(-distance / 14)``. The
    strength is the top of a parabola through the largest of the 12 and its neighbours.

    The cost saturates, so strong edges all look alike, and a step of under 3.5 Lab units is not split and gives 0.

    Parameters
    ----------
    image : array_like, shape (H, W, 3) or (H, W)
        sRGB in [0, 1], or any other image that `cellpulse.images.to_unit` takes. It is continued by its own border.
    sigma : float
        From 0.3 to 8. The disc's radius is 3 sigma. The default is paper 2's.
    clusters : int
        The most colours in a disc, from 2 to 64.
    least_scatter : float
        A cluster is split only if its summed squares along its main axis exceed this. The default is that of Ruzon's
        program.

    Returns
    -------
    (H, W) float64 array
        In [0, 1]. Each value belongs to the lower right corner of its pixel, on which the disc is centred.

    Examples
    --------
    >>> compass([[0.0, 0.0, 0.0, 1.0, 1.0, 1.0]]).round(2).tolist()
    [[0.04, 0.39, 1.0, 0.39, 0.04, 0.0]]
    """
    from skimage.color import rgb2lab

    if not 0.3 <= number_or(sigma, "sigma") <= 8:
        raise ValueError(f"sigma must lie between 0.3 and 8, not {sigma!r}")
    if number_or(least_scatter, "least_scatter") < 1e-6:
        raise ValueError(f"least_scatter must be at least 1e-6, not {least_scatter!r}")
    settings = whole_number(clusters, "clusters", 2, 64), float(least_scatter)
    lab = np.ascontiguousarray(rgb2lab(unit_rgb(image)))
    strength = np.empty(lab.shape[:2])
    rows = partial(_compass_rows, lab, *_disc(float(sigma)), *settings, strength)
    thread_map(rows, range(0, len(lab), _ROWS))
    return strength


@lru_cache(maxsize=4)
def _disc(sigma: float) -> tuple[np.ndarray, np.ndarray]:
    """The (n, 2) offsets of the disc's pixels, and for each its (n, 12) weight in one half minus that in the other."""
    radius, reach = 3 * sigma, math.ceil(3 * sigma)
    offsets = np.mgrid[1 - reach : reach + 1, 1 - reach : reach + 1].reshape(2, -1).T
    areas = np.empty((len(offsets), 2 * _DIAMETERS))
    for wedge in range(2 * _DIAMETERS):
        angles = np.pi / _DIAMETERS * (wedge + (np.arange(_RAYS) + 0.5) / _RAYS)
        # Each ray from the centre crosses the lines that bound a pixel, and is inside it from `enters` to `leaves`.
        crossings = np.array([offsets - 1, offsets])[..., None] / np.array([np.sin(angles), np.cos(angles)])
        enters = crossings.min(axis=0).max(axis=1).clip(0, radius)
        leaves = crossings.max(axis=0).min(axis=1).clip(enters, radius)
        areas[:, wedge] = (leaves**2 - enters**2).sum(axis=1)
    r = np.hypot(*(offsets - 0.5).T)[:, None]
    weights = areas * r * np.exp(-(r**2) / (2 * sigma**2))
    sides = np.where(
        (np.arange(2 * _DIAMETERS)[:, None] - np.arange(_DIAMETERS)) % (2 * _DIAMETERS) < _DIAMETERS, 1, -1
    )
    inside = areas.any(axis=1)
    return offsets[inside], (weights[inside, :, None] * sides).sum(axis=1) / (weights.sum() / 2)


@njit(cache=True, nogil=True, error_model="numpy")
def _describe(colours: np.ndarray, labels: np.ndarray, label: int, least: float, record: np.ndarray) -> None:
    """Write a cluster's mean, main axis and scatter along that axis to its row of `record`; 0 if under `least`."""
    count = x = y = z = 0.0
    for p in range(len(labels)):
        member = 1.0 * (labels[p] == label)
        count, x, y, z = (
            count + member,
            x + member * colours[p, 0],
            y + member * colours[p, 1],
            z + member * colours[p, 2],
        )
    x, y, z = x / count, y / count, z / count
    xx = xy = xz = yy = yz = zz = 0.0
    for p in range(len(labels)):
        member = 1.0 * (labels[p] == label)
        dx, dy, dz = member * (colours[p, 0] - x), member * (colours[p, 1] - y), member * (colours[p, 2] - z)
        xx, xy, xz, yy, yz, zz = xx + dx * dx, xy + dx * dy, xz + dx * dz, yy + dy * dy, yz + dy * dz, zz + dz * dz
    record[label, 0], record[label, 1], record[label, 2], record[label, 6] = x, y, z, 0.0
    if xx + yy + zz <= least:
        return
    # Squaring the scatter matrix over and over leaves only its main axis, in every row.
    a, b, c, d, e, f = xx, xy, xz, yy, yz, zz
    for _ in range(40):
        scale = 1 / (a + d + f) ** 2
        a, b, c, d, e, f = (
            (a * a + b * b + c * c) * scale, (a * b + b * d + c * e) * scale, (a * c + b * e + c * f) * scale,
            (b * b + d * d + e * e) * scale, (b * c + d * e + e * f) * scale, (c * c + e * e + f * f) * scale,
        )  # fmt: skip
        if a + d + f > 1 - 1e-7:
            break
    u, v, w = (a, b, c) if a >= d and a >= f else (b, d, e) if d >= f else (c, e, f)
    record[label, 3], record[label, 4], record[label, 5] = u, v, w
    along = xx * u * u + yy * v * v + zz * w * w + 2 * (xy * u * v + xz * u * w + yz * v * w)
    record[label, 6] = along / (u * u + v * v + w * w)


@njit(cache=True, nogil=True)
def _split(colours: np.ndarray, least: float, labels: np.ndarray, record: np.ndarray) -> int:
    """Binary splitting (Orchard and Bouman, 1991): cut the widest cluster across its main axis; returns the count."""
    for p in range(len(labels)):
        labels[p] = 0
    widest = count = np.int64(0)
    while True:
        _describe(colours, labels, count, least, record)
        if count:
            _describe(colours, labels, widest, least, record)
        count += 1
        widest = np.int64(0)
        for label in range(count):
            widest = label if record[label, 6] > record[widest, 6] else widest
        if count == len(record) or record[widest, 6] <= least:
            return count
        for p in range(len(labels)):
            height = 0.0
            for channel in range(3):
                height += (colours[p, channel] - record[widest, channel]) * record[widest, 3 + channel]
            labels[p] = count if (labels[p] == widest) & (height > 1e-9) else labels[p]


@njit(cache=True, nogil=True)
def _squared(first: np.ndarray, i: int, second: np.ndarray, j: int) -> float:
    x, y, z = first[i, 0] - second[j, 0], first[i, 1] - second[j, 1], first[i, 2] - second[j, 2]
    return x * x + y * y + z * z


@njit(cache=True, nogil=True)
def _transport(excess: np.ndarray, count: int, cost: np.ndarray, work: np.ndarray, links: np.ndarray) -> float:
    """The least cost of moving each positive `excess` to the negative ones, by successive shortest paths.

    Earth goes along the cheapest route to a hole that is not yet full; the route may divert earlier deliveries.
    Prices on the full holes keep every step's cost positive, so Dijkstra's search finds it. The first `count` values
    of `excess` are used up; `work` and `links` are scratch arrays of `count` + 2 and 5 rows.
    """
    piles, holes, donor, previous, done = links[0], links[1], links[2], links[3], links[4]
    price, reach, flow = work[0], work[1], work[2:]
    m = n = 0
    for i in range(count):
        piles[m], holes[n] = i, i
        m, n = m + (excess[i] > 0), n + (excess[i] < 0)
    for j in range(n):
        price[j] = 0.0
    total = 0.0
    for i in range(m):
        for j in range(n):
            flow[i, j] = 0.0
        while excess[piles[i]] > 1e-14:
            for j in range(n):
                reach[j], donor[j], previous[j], done[j] = cost[piles[i], holes[j]] + price[j], i, -1, 0
            while True:
                end, nearest = -1, np.inf
                for j in range(n):
                    if not done[j] and reach[j] < nearest:
                        end, nearest = j, reach[j]
                if end < 0:  # every hole is full: what is left is rounding
                    return total
                if excess[holes[end]] < 0:
                    break
                done[end] = 1
                for k in range(i):
                    if flow[k, end] > 0:
                        back = nearest - price[end] - cost[piles[k], holes[end]]
                        for j in range(n):
                            onward = back + cost[piles[k], holes[j]] + price[j]
                            if not done[j] and onward < reach[j]:
                                reach[j], donor[j], previous[j] = onward, k, end
            amount, j = min(excess[piles[i]], -excess[holes[end]]), end
            while previous[j] >= 0:
                amount, j = min(amount, flow[donor[j], previous[j]]), previous[j]
            j = end
            while previous[j] >= 0:
                flow[donor[j], j] += amount
                flow[donor[j], previous[j]] -= amount
                j = previous[j]
            flow[i, j] += amount
            excess[piles[i]] -= amount
            excess[holes[end]] += amount
            total += amount * nearest
            for j in range(n):
                price[j] += done[j] * (nearest - reach[j])
    return total


@njit(cache=True, nogil=True, error_model="numpy")
def _peak(distances: np.ndarray) -> float:
    """The top of the parabola through the largest of a ring of values and its neighbours; the highest, if some tie."""
    largest = 0.0
    for distance in distances:
        largest = max(largest, distance)
    peak = largest
    for i in range(len(distances)):
        before, middle, after = distances[i - 2], distances[i - 1], distances[i]
        bend = 2 * middle - before - after
        if middle > largest - 1e-9 and bend > 1e-8:
            peak = max(peak, middle + (after - before) ** 2 / (8 * bend))
    return min(peak, 1.0)


@njit(cache=True, nogil=True, error_model="numpy")
def _compass_rows(
    lab: np.ndarray, offsets: np.ndarray, halves: np.ndarray, most: int, least: float, strength: np.ndarray, start: int
) -> None:
    """The ground cost is a metric, so what the two halves share stays put and only their difference is moved."""
    height, width, _ = lab.shape
    colours, labels = np.empty((len(offsets), 3)), np.empty(len(offsets), np.int64)
    record, cost, excess = np.empty((most, 7)), np.empty((most, most)), np.empty((_DIAMETERS, most))
    work, links, distances = np.empty((most + 2, most)), np.empty((5, most), np.int64), np.empty(_DIAMETERS)
    for i in range(start, min(start + _ROWS, height)):
        for j in range(width):
            for p in range(len(offsets)):
                row, column = min(max(i + offsets[p, 0], 0), height - 1), min(max(j + offsets[p, 1], 0), width - 1)
                for channel in range(3):
                    colours[p, channel] = lab[row, column, channel]
            count = _split(colours, least, labels, record)
            if count == 1:
                strength[i, j] = 0.0
                continue
            for a in range(count):
                for b in range(a):
                    cost[a, b] = cost[b, a] = 1 - math.exp(-math.sqrt(_squared(record, a, record, b)) / _SATURATION)
                for diameter in range(_DIAMETERS):
                    excess[diameter, a] = 0.0
            for p in range(len(offsets)):
                nearest, least_squared = 0, np.inf
                for a in range(count):
                    squared = _squared(colours, p, record, a)
                    nearest, least_squared = (a, squared) if squared < least_squared else (nearest, least_squared)
                for diameter in range(_DIAMETERS):
                    excess[diameter, nearest] += halves[p, diameter]
            for diameter in range(_DIAMETERS):
                distances[diameter] = _transport(excess[diameter], count, cost, work, links)
            strength[i, j] = _peak(distances)
