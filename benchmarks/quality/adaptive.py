"""Ink on the degraded pages of DIBCO. DATA_DIR holds images/ and truth/, with like names and the ink black."""

from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
from skimage.filters import threshold_otsu, threshold_sauvola

from benchmarks.quality._masks import Knob, Pair, Values, fire, pairs, search
from benchmarks.quality.common import bootstrap, print_table, write_tuned
from cellpulse.evaluation.masks import dice
from cellpulse.images.pages import discs
from cellpulse.methods.adaptive import adaptive, flatten, stimulus
from cellpulse.pcnn.segmentation import pso_pcnn

MOVES = 24
KNOBS = {
    "reach": Knob(0.7, 2.0, 1.0, "spread of the edges' levels into the threshold surface, in half widths"),
    "log_doubt": Knob(-4, -1, -2.5, "log10 of the edge weight at which the surface is half way to far_level"),
    "far_level": Knob(0.4, 1.3, 1.0, "the surface far from any edge; 1 is the depth on a typical outline"),
    "ridge": Knob(0, 4, 1.5, "weight of depth over that of the surroundings, which favours hairlines"),
    "rim": Knob(-0.2, 0.4, 0.1, "weight of the slope, which moves outlines outwards"),
    "gain": Knob(0.15, 1.5, 0.5, "stimulus of a pixel that lies on the surface"),
    "thin_gain": Knob(0, 3, 0.6, "added to gain, over the width in pixels (8 at least)"),
    "seed_slope": Knob(0.2, 1.4, 0.5, "slope that a seed needs, over that of a typical outline"),
    "seed_depth": Knob(0.5, 2, 1.1, "depth that a seed needs"),
    "beta": Knob(0.1, 2, 0.4, "linking strength"),
}


def flat_field(page: np.ndarray) -> np.ndarray:
    """Otsu's threshold on the page over its background: a 31x31 closing, then a 15x15 mean."""
    background = cv2.blur(cv2.morphologyEx(page, cv2.MORPH_CLOSE, np.ones((31, 31), np.uint8)), (15, 15))
    depth = 1 - page / np.maximum(background, 1e-6)
    return depth > threshold_otsu(depth)


def tune(folder: Path) -> None:
    values = search(_merit(folder), KNOBS, MOVES)
    source = "two thirds of DIBCO 2009-2011, with rescaled and show-through copies, and generated discs"
    write_tuned("adaptive", values, {name: knob.meaning for name, knob in KNOBS.items()}, source=source)


def report(folder: Path) -> None:
    pages = _pages(folder, held_out=True)

    def scores(method: Callable[[np.ndarray], np.ndarray], cases: list[Pair] = pages) -> np.ndarray:
        return np.array([dice(method(page), ink) for page, ink in cases])

    baseline = scores(flat_field)
    ours = scores(adaptive)
    methods = {
        "PSO-PCNN (paper 4)": scores(lambda page: ~pso_pcnn(page).mask),
        "Otsu": scores(lambda page: page <= threshold_otsu(page)),
        "Sauvola": scores(lambda page: page <= threshold_sauvola(page, 51, 0.2, r=0.5)),
        "Flat-field + Otsu": baseline,
        "`adaptive`": ours,
    }
    print_table(
        [f"Method, on {len(pages)} pages", "F", "Less flat-field"],
        ([name, f"{bootstrap(f):.3f}", f"{bootstrap(f - baseline):+.3f}"] for name, f in methods.items()),
    )
    print()
    changes: dict[str, Callable[[Pair], Pair]] = {
        "Rescaled by 0.6": lambda pair: _rescaled(pair, 0.6),
        "Rescaled by 2": lambda pair: _rescaled(pair, 2),
        "Added show-through": _shown_through,
        "Black margin": lambda pair: (np.pad(pair[0], 60, constant_values=0.05), np.pad(pair[1], 60)),
    }
    print_table(
        ["The same pages", "Flat-field + Otsu", "`adaptive`"],
        (
            [name, *(f"{scores(method, list(map(change, pages))).mean():.3f}" for method in (flat_field, adaptive))]
            for name, change in changes.items()
        ),
    )
    print()

    def ablations() -> Iterator[list[str]]:
        merit = _merit(folder)
        for name, fixed in {"No linking": {"beta": 0.0}, "Flat threshold surface": {"log_doubt": 9.0}}.items():
            values = search(merit, KNOBS, MOVES, **fixed)
            f = np.array([_scorer(page, ink)(values) for page, ink in pages])
            yield [name, f"{bootstrap(f):.3f}", f"{bootstrap(f - ours):+.3f}"]

    print_table(["Ablation, tuned afresh", "F", "Less `adaptive`"], ablations())


def _pages(folder: Path, *, held_out: bool) -> list[Pair]:
    return [(page, ~paper) for page, paper in pairs(folder, held_out=held_out)]


def _scorer(image: np.ndarray, truth: np.ndarray) -> Callable[[Values], float]:
    relief = flatten(image, "dark" if image[truth].mean() < image[~truth].mean() else "bright")
    return lambda values: dice(fire(stimulus(relief, values), values), truth) if relief else 0.0


def _merit(folder: Path) -> Callable[[Values], float]:
    """Mean F. The pages weigh 60%; the rest keeps the values from fitting one resolution, or ink alone."""
    pages = _pages(folder, held_out=False)
    pieces = [_middle(pair) for pair in pages]
    groups = [
        (0.6, pages),
        (0.15, [_shown_through(piece) for piece in pieces]),
        (0.1, [_rescaled(piece, 2 if number % 3 == 0 else 0.6) for number, piece in enumerate(pieces)]),
        (0.15, [discs(radius=radius, rng=radius) for radius in (4, 6, 9, 13, 20, 30, 45)]),
    ]
    scorers = [(weight / len(cases), _scorer(*case)) for weight, cases in groups for case in cases]
    return lambda values: sum(weight * score(values) for weight, score in scorers)


def _middle(pair: Pair) -> Pair:
    """A piece of up to 256x384 around the middle of the ink."""
    row, column = np.median(np.nonzero(pair[1]), axis=1).astype(int)
    window = np.s_[max(row - 128, 0) : row + 128, max(column - 192, 0) : column + 192]
    return pair[0][window], pair[1][window]


def _rescaled(pair: Pair, factor: float) -> Pair:
    how = cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR
    page, ink = (cv2.resize(part.astype(float), None, fx=factor, fy=factor, interpolation=how) for part in pair)
    return page, ink > 0.5


def _shown_through(pair: Pair) -> Pair:
    """The page with its own ink behind it: mirrored, blurred and half as strong."""
    page, ink = pair
    strength = 1 - np.median(page[ink]) / np.median(page[~ink])
    back = cv2.GaussianBlur(np.roll(ink[:, ::-1], 17, axis=0).astype(float), (0, 0), 2)
    return page * (1 - 0.5 * strength * back), ink
