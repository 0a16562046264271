"""Flaws in crops of AITEX. DATA_DIR holds images/ and truth/ (like names, flaws white), and clean/ for sound cloth."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter
from skimage.filters import threshold_otsu

from benchmarks.quality._masks import Knob, Values, fire, pairs, part, read_grey, search
from benchmarks.quality.common import bootstrap, print_table, write_tuned
from cellpulse.evaluation.masks import dice
from cellpulse.methods.defects import defects, stimulus, weigh
from cellpulse.pcnn.segmentation import pso_pcnn

MOVES = 30
ALLOWED = 0.0015  # share of clean cloth that may be flagged in tuning; well under the 0.5% wanted on other crops
KNOBS = {
    "tone_lines": Knob(0, 1, 0.4, "share of the brightness score that is taken along lines"),
    "pattern_lines": Knob(0, 1, 0.6, "the same for the score of a broken pattern"),
    "pattern": Knob(0.5, 1.3, 0.9, "weight of a broken pattern against brightness"),
    "seed": Knob(3.5, 7, 4.6, "score, in standard deviations, that a seed needs"),
    "floor": Knob(2, 6, 2.7, "lowest score that two firing neighbours capture"),
    "peak_share": Knob(0.3, 0.7, 0.55, "the same, as a share of the highest score nearby"),
    "beta": Knob(0.1, 2, 0.5, "linking strength"),
}

Method = Callable[[np.ndarray], np.ndarray]


def band_pass(cloth: np.ndarray) -> np.ndarray:
    """Gaussian sigma 2.5 less sigma 25, beyond four robust standard deviations from its median."""
    band = gaussian_filter(cloth, 2.5) - gaussian_filter(cloth, 25)
    departure = np.abs(band - np.median(band))
    return departure > 4 * 1.4826 * np.median(departure)


def tune(folder: Path) -> None:
    values = search(_merit(folder), KNOBS, MOVES)
    source = "two thirds of 26 flawed and 24 clean 256x256 crops of AITEX"
    write_tuned("defects", values, {name: knob.meaning for name, knob in KNOBS.items()}, source=source)


def report(folder: Path) -> None:
    flawed = pairs(folder, held_out=True)
    clean = [read_grey(path) for path in part(folder / "clean", held_out=True)]

    def scores(method: Method) -> np.ndarray:
        return np.array([dice(method(cloth), truth) for cloth, truth in flawed])

    def row(name: str, method: Method, rival: Method) -> list[str]:
        found, flagged = scores(method), [method(cloth).mean() for cloth in clean]
        lead = bootstrap(found - scores(rival))
        return [name, f"{bootstrap(found):.2f}", f"{lead:+.2f}", f"{bootstrap(flagged):.2%}"]

    methods: dict[str, Method] = {
        "PSO-PCNN, entropy (paper 4)": lambda cloth: _smaller(pso_pcnn(cloth, fitness="entropy").mask),
        "Otsu": lambda cloth: _smaller(cloth > threshold_otsu(cloth)),
        "Band-pass": band_pass,
        "`defects`": defects,
    }
    print_table(
        [f"Method, on {len(flawed)} flawed and {len(clean)} clean crops", "Dice", "Less band-pass", "Clean flagged"],
        (row(name, method, band_pass) for name, method in methods.items()),
    )
    print()

    def retuned(**fixed: float) -> Method:
        values = search(_merit(folder), KNOBS, MOVES, **fixed)
        return lambda cloth: fire(stimulus(weigh(cloth), values), values)

    def ablations() -> Iterator[list[str]]:
        yield row("No linking", retuned(beta=0.0), defects)
        yield row("No line templates", retuned(tone_lines=0.0, pattern_lines=0.0), defects)
        yield row("No cancelling template", retuned(pattern=0.0), defects)

    print_table(["Ablation, tuned afresh", "Dice", "Less `defects`", "Clean flagged"], ablations())


def _smaller(mask: np.ndarray) -> np.ndarray:
    return mask if mask.mean() <= 0.5 else ~mask


def _merit(folder: Path) -> Callable[[Values], float]:
    """Mean Dice, less a steep price for flagging more clean cloth than is allowed."""
    flawed = [(weigh(cloth), truth) for cloth, truth in pairs(folder, held_out=False)]
    clean = [weigh(read_grey(path)) for path in part(folder / "clean", held_out=False)]

    def merit(values: Values) -> float:
        found = np.mean([dice(fire(stimulus(evidence, values), values), truth) for evidence, truth in flawed])
        flagged = np.mean([fire(stimulus(evidence, values), values).mean() for evidence in clean])
        return float(found - 100 * max(flagged - ALLOWED, 0))

    return merit
