"""Ink on the degraded pages of DIBCO. DATA_DIR holds images/ and truth/, with like names and the ink black."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from skimage.filters import threshold_otsu

from benchmarks.quality._masks import Knob, Method, Pair, Values, fire, pairs, scores, search
from benchmarks.quality.common import bootstrap, print_table, write_tuned
from cellpulse.evaluation.masks import dice
from cellpulse.images.pages import discs
from cellpulse.methods._relief import flatten, prepare
from cellpulse.methods.adaptive import adaptive, cues, stimulus
from cellpulse.pcnn.segmentation import pso_pcnn

MOVES = 14
KNOBS = {
    "ridge": Knob(0, 3, 1.4, "weight of depth over that of the surroundings, which favours hairlines"),
    "rim": Knob(-0.1, 0.3, 0.1, "weight of the slope, which moves outlines outwards"),
    "gain": Knob(0.3, 1.2, 0.5, "stimulus of a pixel that lies on the surface"),
    "thin_gain": Knob(0, 2, 0.6, "added to gain, over the width in pixels (8 at least)"),
    "seed_slope": Knob(0.2, 1.2, 0.6, "slope that a seed needs, over that of a typical outline"),
    "seed_depth": Knob(0.6, 1.8, 1.1, "depth that a seed needs"),
    "beta": Knob(0.1, 1, 0.4, "linking strength"),
}
_SAUVOLA = {"window": Knob(11, 151, 51), "k": Knob(0.05, 0.5, 0.2)}
_FLAT_FIELD = {"closing": Knob(9, 71, 31), "blur": Knob(1, 51, 15), "factor": Knob(0.6, 1.4, 1)}


def sauvola(page: np.ndarray, window: float = 51, k: float = 0.2) -> np.ndarray:
    """Sauvola's threshold on a page in [0, 1]."""
    mean, square = (cv2.blur(part, (round(window) | 1,) * 2) for part in (page, page * page))
    return page <= mean * (1 + k * (2 * np.sqrt(np.maximum(square - mean * mean, 0)) - 1))


def flat_field(page: np.ndarray, closing: float = 31, blur: float = 15, factor: float = 1) -> np.ndarray:
    """`factor` times Otsu's threshold, on the page over its background: a grey closing, then a box blur."""
    closed = cv2.morphologyEx(page, cv2.MORPH_CLOSE, np.ones((round(closing) | 1,) * 2, np.uint8))
    depth = 1 - page / np.maximum(cv2.blur(closed, (round(blur) | 1,) * 2), 1e-6)
    return depth > factor * threshold_otsu(depth)


def tune(folder: Path) -> None:
    values = search(_merit(folder), KNOBS, MOVES)
    source = "two thirds of DIBCO 2009-2011, with spoilt and rescaled copies, and generated discs"
    write_tuned("adaptive", values, {name: knob.meaning for name, knob in KNOBS.items()}, source=source)


def report(folder: Path) -> None:
    pages = _pages(folder, held_out=True)
    baseline, ours = scores(flat_field, pages), scores(adaptive, pages)

    def row(name: str, f: np.ndarray, rival: np.ndarray = baseline) -> list[str]:
        return [name, f"{bootstrap(f):.3f}", f"{bootstrap(f - rival):+.3f}"]

    def methods() -> Iterator[list[str]]:
        yield row("PSO-PCNN (paper 4)", scores(lambda page: ~pso_pcnn(page).mask, pages))
        yield row("Otsu", scores(lambda page: page <= threshold_otsu(page), pages))
        yield row("Sauvola", scores(sauvola, pages))
        yield row("Flat-field + Otsu", baseline)
        yield row("`adaptive`", ours)
        yield row("Sauvola, tuned", scores(_tuned_rival(sauvola, _SAUVOLA, folder), pages))
        yield row("Flat-field + Otsu, tuned", scores(_tuned_rival(flat_field, _FLAT_FIELD, folder), pages))

    def changes() -> Iterator[list[str]]:
        for name, change in _CHANGES.items():
            changed = [change(pair) for pair in pages]
            yield [name, *(f"{scores(method, changed).mean():.3f}" for method in (flat_field, adaptive))]

    def ablations() -> Iterator[list[str]]:
        for name, level, fixed in ("No linking", False, {"beta": 0.0}), ("Flat threshold surface", True, {}):
            values = search(_merit(folder, level=level), KNOBS, MOVES, **fixed)
            yield row(name, np.array([_scorer(*pair, level=level)(values) for pair in pages]), ours)

    print_table([f"Method, on {len(pages)} pages", "F", "Less flat-field"], methods())
    print()
    print_table(["The same pages", "Flat-field + Otsu", "`adaptive`"], changes())
    print()
    print_table(["Ablation, tuned afresh", "F", "Less `adaptive`"], ablations())


def _pages(folder: Path, *, held_out: bool) -> list[Pair]:
    return [(page.astype(np.float32), ~paper) for page, paper in pairs(folder, held_out=held_out)]


def _bands(folder: Path) -> list[Pair]:
    """The 192 rows around the middle of the ink on each page for tuning."""
    pages = _pages(folder, held_out=False)
    tops = [max(int(np.median(np.nonzero(ink)[0])) - 96, 0) for _, ink in pages]
    return [(page[top : top + 192], ink[top : top + 192]) for (page, ink), top in zip(pages, tops, strict=True)]


def _tuned_rival(method: Callable[..., np.ndarray], knobs: Mapping[str, Knob], folder: Path) -> Method:
    bands = _bands(folder)
    return partial(method, **search(lambda values: scores(partial(method, **values), bands).mean(), knobs, MOVES))


def _scorer(image: np.ndarray, truth: np.ndarray, *, level: bool = False) -> Callable[[Values], float]:
    """F as a function of the values. With `level`, the threshold surface is flat."""
    relief = flatten(*prepare(image), "dark" if image[truth].mean() < image[~truth].mean() else "bright")
    if relief is None:
        return lambda values: 0.0
    seen = cues(relief)._replace(surface=np.ones_like(relief.depth)) if level else cues(relief)
    return lambda values: dice(fire(stimulus(relief, seen, values), values), truth)


def _merit(folder: Path, *, level: bool = False) -> Callable[[Values], float]:
    """Mean F. Half its weight keeps the values from fitting clean pages, one resolution or ink alone."""
    bands = _bands(folder)
    pieces = [(page[:, :512][:, -384:], ink[:, :512][:, -384:]) for page, ink in bands]
    groups = [
        (0.5, bands),
        (0.2, [_shown_through(piece) for piece in pieces]),
        (0.05, [_faded(piece) for piece in pieces[::3]]),
        (0.1, [_rescaled(piece, 2 if number % 3 == 0 else 0.6) for number, piece in enumerate(pieces[1::2])]),
        (0.15, [discs(radius=radius, rng=radius) for radius in (4, 6, 9, 13, 20, 30, 45)]),
    ]
    scorers = [(weight / len(cases), _scorer(*case, level=level)) for weight, cases in groups for case in cases]
    return lambda values: sum(weight * score(values) for weight, score in scorers)


def _rescaled(pair: Pair, factor: float) -> Pair:
    how = cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR
    page, ink = (cv2.resize(part.astype(np.float32), None, fx=factor, fy=factor, interpolation=how) for part in pair)
    return page, ink > 0.5


def _darkening(page: np.ndarray) -> np.ndarray:
    """The share of the light that the marks on `page` take away."""
    return 1 - page / np.maximum(cv2.morphologyEx(page, cv2.MORPH_CLOSE, np.ones((31, 31), np.uint8)), 1e-6)


def _shown_through(pair: Pair) -> Pair:
    """The page with its own marks behind it: mirrored, blurred and 60% as strong."""
    page, ink = pair
    return page * (1 - 0.6 * cv2.GaussianBlur(np.roll(_darkening(page)[:, ::-1], 17, axis=0), (0, 0), 1.3)), ink


def _faded(pair: Pair) -> Pair:
    """The page with marks that fade to 40% at the left."""
    page, ink = pair
    darkening, strength = _darkening(page), np.linspace(0.4, 1, page.shape[1], dtype=np.float32)
    return page * (1 - strength * darkening) / np.maximum(1 - darkening, 0.01), ink


_CHANGES: dict[str, Callable[[Pair], Pair]] = {
    "Rescaled by 0.6": partial(_rescaled, factor=0.6),
    "Rescaled by 2": partial(_rescaled, factor=2),
    "Added show-through": _shown_through,
    "Fading ink": _faded,
    "Black margin": lambda pair: (np.pad(pair[0], 60, constant_values=0.05), np.pad(pair[1], 60)),
}
