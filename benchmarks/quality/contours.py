"""Tune `contours` on the train split of BSDS500, and score it on the val split."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy import ndimage
from skimage.color import rgb2gray
from skimage.feature import canny

from benchmarks.quality.common import bootstrap, find, print_table, write_tuned
from cellpulse import detect_edges, read_image, swarm
from cellpulse.evaluation.boundaries import match_boundaries, pool, read_annotations
from cellpulse.images import shapes
from cellpulse.methods import tuned
from cellpulse.methods._cues import CUES, SCALES, combine, normalise, perceive
from cellpulse.methods.contours import contours, odds, trace
from cellpulse.threads import thread_map

Case = tuple[np.ndarray, list[np.ndarray]]  # an image, and a boundary map per annotator

COMMENTS = {name: f"weights, finest scale first, of {meaning}" for name, meaning in CUES.items()} | {
    "bias": "added to the log odds",
    "grey_bias": "added too, for a picture without colour",
    "threshold": "the odds at which a neuron fires by itself",
    "beta": "linking strength",
}


def load(folder: Path, split: str) -> list[Case]:
    """The images of one split, from the data set's own layout."""
    return [
        (read_image(path), read_annotations(folder / "groundTruth" / split / f"{path.stem}.mat"))
        for path in find(folder, f"images/{split}/*.jpg")
    ]


def grey(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def scene(seed: int) -> Case:
    """Plain shapes, grey or coloured. Photographs alone teach that a faint edge is never a boundary."""
    rng = np.random.default_rng([1, seed])
    labels = shapes.random_labels((256, 256), rng)
    colours = rng.permutation(np.linspace(0.05, 0.95, 10))[:, None] + seed % 2 * rng.normal(0, 0.1, (10, 3))
    image = ndimage.gaussian_filter(colours[labels], rng.choice([0, 0, 1, 2, 4]), axes=(0, 1))
    image += rng.choice([0, 0, 0.02, 0.08]) * rng.standard_normal((*labels.shape, 1))
    return image.clip(0, 1), [shapes.boundaries(labels)]


def examples(case: Case, every: int, coupled: bool) -> np.ndarray:
    """A row for one crest pixel in `every`: its cues, greyness, 1, and the share of annotators who drew near it."""
    image, truths = case
    picture = normalise(image)
    crests, scales = perceive(picture, coupled=coupled)
    pixels = tuple(axis[::every] for axis in np.nonzero(crests[: image.shape[0], : image.shape[1]]))
    maps = list(scales)
    columns = [
        combine([cues[name] * (scale == chosen) for scale, cues in enumerate(maps)])[pixels]
        for name in CUES
        for chosen in range(SCALES)
    ]
    near = [cv2.distanceTransform(np.uint8(~truth), cv2.DIST_L2, 5)[pixels] < 2.5 for truth in truths]
    ones = np.ones(len(pixels[0]))
    return np.column_stack([*columns, picture.greyness * ones, ones, np.mean(near, axis=0)])


def fit_weights(cases: Sequence[Case], *, coupled: bool = True) -> dict[str, Any]:
    """Let the swarm minimise the logistic loss of the odds, which is smooth and far cheaper than F."""
    jobs = [(case, 24) for case in cases]
    jobs += [((grey(image), truths), 24) for image, truths in cases[::3]]
    jobs += [(scene(seed), 8) for seed in range(len(cases) * 3 // 10)]
    rows = np.concatenate(thread_map(lambda job: examples(*job, coupled), jobs))
    cues, drawn = rows[:, :-1], rows[:, -1]

    # A swarm crawls along narrow valleys, so it searches in coordinates in which the cues are uncorrelated.
    penalty = 1e-4
    moments = np.einsum("ni,nj->ij", cues, cues) / len(cues) + 10 * penalty * np.eye(cues.shape[1])
    basis = np.linalg.inv(np.linalg.cholesky(moments))
    white = np.einsum("ni,ki->nk", cues, basis).astype(np.float32)
    pull = np.einsum("n,nk->k", drawn, white) / len(cues)
    parts = np.array_split(white, -(-len(white) // 4096))

    def loss(points: np.ndarray) -> np.ndarray:
        trial = np.ascontiguousarray(points.T, np.float32)
        total = sum(np.log(1 + np.exp(part @ trial)).sum(axis=0, dtype=np.float64) for part in parts)
        return total / len(cues) - points @ pull + penalty / 2 * ((points @ basis) ** 2).sum(axis=1)

    bounds = [(-5, 5)] * len(basis)
    start = np.random.default_rng(0).normal(0, 0.3, (32, len(basis)))
    best = swarm.minimize(loss, bounds, "pso", particles=32, maxiter=700, speed_limit=0.03, x0=start, rng=0)
    *table, grey_bias, bias = (best.x @ basis).tolist()
    return dict(zip(CUES, np.reshape(table, (-1, SCALES)).tolist(), strict=True), bias=bias, grey_bias=grey_bias)


def score(detect: Callable[[np.ndarray], np.ndarray], cases: Sequence[Case]) -> np.ndarray:
    """The four counts of each image."""
    return np.array(thread_map(lambda case: match_boundaries(detect(case[0]), case[1]), cases))


def search(detect: Callable[..., np.ndarray], bounds: list[tuple[float, float]], cases: Sequence[Case]) -> list[float]:
    """The further arguments with which `detect` has the highest F."""

    def loss(points: np.ndarray) -> list[float]:
        return [-pool(score(lambda image, point=point: detect(image, *point), cases)).f for point in points]

    free = sum(low < high for low, high in bounds)
    return swarm.minimize(loss, bounds, "pso", particles=3 + free, maxiter=3 * free, speed_limit=0.3, rng=0).x.tolist()


def fit_linking(cases: Sequence[Case], weights: dict[str, Any], *, coupled: bool = True, most: float = 3) -> dict:
    """The threshold and a linking strength up to `most`, by F itself on every second image."""
    stimuli = thread_map(lambda case: (odds(case[0], weights, coupled=coupled), case[1]), cases[::2])
    bounds = [(0.14, 0.34), (0, most)]  # the geometric mean of the odds needed with and without a firing neighbour
    middle, beta = search(lambda odds, middle, beta: trace(odds, middle * (1 + beta) ** 0.5, beta), bounds, stimuli)
    return {"threshold": middle * (1 + beta) ** 0.5, "beta": beta}


def tune(folder: Path) -> None:
    """Rewrite data/tuned/contours.yaml."""
    cases = load(folder, "train")
    weights = fit_weights(cases)
    source = f"the {len(cases)} images of BSDS500's train split, and generated shapes"
    write_tuned("contours", weights | fit_linking(cases, weights), COMMENTS, source=source)


def _canny(image: np.ndarray, sigma: float = 3, high: float = 0.16, share: float = 0.4) -> np.ndarray:
    return canny(rgb2gray(image), sigma, share * high, high)


def _variant(image: np.ndarray, values: dict[str, Any], coupled: bool) -> np.ndarray:
    return trace(odds(image, values, coupled=coupled), values["threshold"], values["beta"])


def _methods(train: Sequence[Case]) -> Iterator[tuple[str, Callable[[np.ndarray], np.ndarray]]]:
    yield "Canny, sigma 3, thresholds 0.064 and 0.16", _canny
    sigma, high = search(_canny, [(1.5, 4.5), (0.1, 0.35)], train[::2])
    yield (
        f"Canny, tuned: sigma {sigma:.1f}, thresholds {0.4 * high:.3f} and {high:.3f}",
        lambda x: _canny(x, sigma, high),
    )
    yield "Paper 1's template", partial(detect_edges, method="template")
    yield "Paper 2's colour network", partial(detect_edges, method="color")
    yield "**`contours`**", contours
    yield "`contours`, given grey copies", lambda image: contours(grey(image))
    weights = dict(tuned("contours"))
    yield "without linking", partial(_variant, values=weights | fit_linking(train, weights, most=0), coupled=True)
    weights = fit_weights(train, coupled=False)
    values = weights | fit_linking(train, weights, coupled=False)
    yield "without diffusion", partial(_variant, values=values, coupled=False)


def report(folder: Path) -> None:
    """Print the table of docs/quality.md. The second Canny and the ablations are tuned afresh on the train split."""
    train, cases = load(folder, "train"), load(folder, "val")
    ours = score(contours, cases)

    def row(name: str, detect: Callable[[np.ndarray], np.ndarray]) -> list[str]:
        counts = score(detect, cases)
        f = bootstrap(counts, lambda rows: pool(rows).f)
        lead = bootstrap(np.hstack([counts, ours]), lambda rows: pool(rows[:, :4]).f - pool(rows[:, 4:]).f)
        total = pool(counts)
        return [name, f"{total.precision:.2f}", f"{total.recall:.2f}", f"{f:.3f}", f"{lead:+.3f}" if lead.value else ""]

    header = ["Method", "Precision", "Recall", "F", "F minus that of `contours`"]
    print_table(header, (row(*method) for method in _methods(train)))
