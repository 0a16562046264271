"""The three rival detectors and Pratt's figure, written straight from their definitions."""

import math
from functools import cache
from itertools import combinations, product

import numpy as np
from scipy.optimize import linprog
from skimage.color import rgb2lab


def pratt(found, truth, alpha):
    ideal, alphas = np.argwhere(truth), np.broadcast_to(alpha, found.shape)
    total = sum(1 / (1 + alphas[tuple(p)] * ((ideal - p) ** 2).sum(axis=1).min()) for p in np.argwhere(found))
    return total / max(truth.sum(), found.sum())


def at_every_pixel(function, image, offsets):
    height, width, _ = image.shape
    result = np.empty((height, width))
    for i, j in np.ndindex(height, width):
        window = [image[min(max(i + di, 0), height - 1), min(max(j + dj, 0), width - 1)] for di, dj in offsets]
        result[i, j] = function(np.array(window))
    return result


def square(size):
    return list(product(range(-(size // 2), size // 2 + 1), repeat=2))


def vector_dispersion(image, k, central, size):
    def strength(window):
        ranked = sorted(window, key=lambda x: round(sum(math.dist(x, y) for y in window), 9))
        return min(math.dist(outlier, np.mean(ranked[:central], axis=0)) for outlier in ranked[-k:])

    return at_every_pixel(strength, image, square(size))


def robust_gradient(image, s, size):
    def strength(window):
        distance = {(a, b): math.dist(window[a], window[b]) for a, b in combinations(range(len(window)), 2)}
        for _ in range(s):
            furthest = max(distance, key=lambda pair: round(distance[pair], 10))
            distance = {pair: d for pair, d in distance.items() if pair[0] not in furthest and pair[1] not in furthest}
        return max(distance.values())

    return at_every_pixel(strength, image, square(size))


def earth_movers_distance(first, second, cost):
    """The whole transport problem, as a linear programme; nothing is cancelled beforehand."""
    n = len(first)
    margins = np.vstack([np.kron(np.eye(n), np.ones(n)), np.kron(np.ones(n), np.eye(n))])
    return linprog(cost.ravel(), A_eq=margins[:-1], b_eq=np.r_[first, second][:-1]).fun


def clipped(polygon, axis, limit, sign):
    """The part of a convex polygon where ``sign * (coordinate - limit) >= 0``."""
    kept = []
    for p, q in zip(polygon, polygon[1:] + polygon[:1], strict=True):
        before, after = sign * (p[axis] - limit), sign * (q[axis] - limit)
        if before >= 0:
            kept.append(p)
        if before * after < 0:
            kept.append(tuple(a + (b - a) * before / (before - after) for a, b in zip(p, q, strict=True)))
    return kept


@cache
def wedges(sigma):
    """Each pixel's weight in each of the 24 wedges; its area there comes from clipping a polygon."""
    weights = {}
    for di, dj in product(range(1 - math.ceil(3 * sigma), math.ceil(3 * sigma) + 1), repeat=2):
        areas = []
        for wedge in range(24):
            arc = np.radians(np.linspace(15 * wedge, 15 * wedge + 15, 100))
            polygon = [(0, 0), *((3 * sigma * math.sin(t), 3 * sigma * math.cos(t)) for t in arc)]
            for side in ((0, di - 1, 1), (0, di, -1), (1, dj - 1, 1), (1, dj, -1)):
                polygon = clipped(polygon, *side)
            sides = zip(polygon, polygon[1:] + polygon[:1], strict=True)
            areas.append(abs(sum(p[0] * q[1] - p[1] * q[0] for p, q in sides)) / 2)
        r = math.hypot(di - 0.5, dj - 0.5)
        if sum(areas) > 1e-12:
            weights[di, dj] = np.array(areas) * r * math.exp(-r * r / (2 * sigma * sigma))
    return weights


def binary_split(points, most, least_scatter):
    def main_axis(cluster):
        centred = cluster - cluster.mean(axis=0)
        values, vectors = np.linalg.eigh(centred.T @ centred)
        return values[-1], centred @ vectors[:, -1]

    clusters = [points]
    while len(clusters) < most:
        widest = max(range(len(clusters)), key=lambda i: main_axis(clusters[i])[0])
        scatter, heights = main_axis(clusters[widest])
        if scatter <= least_scatter:
            break
        clusters[widest : widest + 1] = clusters[widest][heights > 0], clusters[widest][heights <= 0]
    return np.array([cluster.mean(axis=0) for cluster in clusters])


def peak(ring, tie=1e-9):
    """The highest top of a parabola through a largest value of the ring and its neighbours."""
    tops = []
    for i in np.flatnonzero(np.array(ring) > max(ring) - tie):
        a, b = (ring[i - 1] + ring[i - 11]) / 2 - ring[i], (ring[i - 11] - ring[i - 1]) / 2
        tops.append(ring[i] - b * b / (4 * a) if a < -tie else ring[i])
    return min(max(tops), 1)


def compass(image, sigma, clusters, least_scatter):
    weights = np.array(list(wedges(sigma).values()))

    def strength(window):
        centres = binary_split(window, clusters, least_scatter)
        nearest = np.linalg.norm(window[:, None] - centres, axis=2).argmin(axis=1)
        cost = 1 - np.exp(-np.linalg.norm(centres[:, None] - centres, axis=2) / 14)
        halves = [np.bincount(nearest, np.roll(weights, -w, 1)[:, :12].sum(1), len(centres)) for w in range(24)]
        halves = [half / half.sum() for half in halves]
        return peak([earth_movers_distance(halves[w], halves[w + 12], cost) for w in range(12)])

    return at_every_pixel(strength, rgb2lab(image), list(wedges(sigma)))
