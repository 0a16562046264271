"""Impulse noise on the photographs of BSDS500: tuned on its training split, reported on its validation split."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
from skimage.metrics import peak_signal_noise_ratio
from skimage.restoration import inpaint_biharmonic

from benchmarks.quality.common import bootstrap, find, print_table, write_tuned
from cellpulse import swarm
from cellpulse.cnn.filters import selective
from cellpulse.images import read_image
from cellpulse.images.noise import impulse_noise
from cellpulse.methods import tuned
from cellpulse.methods.impulses import find_impulses
from cellpulse.methods.restore import DENSE, SPARSE, fill, restore

DENSITIES = (SPARSE, 0.5, DENSE)

# name: (lowest, start, highest, meaning)
SEARCHED = {
    "diagonal_bend": (0.1, 1, 5, "weight of the diagonal second differences"),
    "slope": (0.02, 0.5, 20, "weight of the first differences along rows and columns"),
    "diagonal_slope": (0.02, 0.5, 20, "weight of the diagonal first differences"),
    "twist": (0.005, 0.1, 2, "weight of the mixed third differences"),
    "reach": (1, 1.8, 5, "Gaussian sigma, in pixels, over which a difference's size is averaged"),
    "floor": (2e-4, 2e-3, 2e-2, "added to each size, as a share of the contrast"),
    "evenness": (0.005, 0.04, 0.8, "added to each size, as a share of the local roughness"),
    "trust": (0.5, 2.5, 4, "all weights fall with this power of the local roughness"),
    "momentum": (0.05, 0.4, 0.85, "share of its last move that a cell repeats"),
}
# name: (value at each density, meaning)
CHOSEN = {
    "bend": ([1, 1], "chosen: the second differences along rows and columns are the unit of weight"),
    "plate_steps": ([8, 2], "chosen: steps of the thin-plate template, before any steering"),
    "steps": ([5, 10], "chosen for speed: steps per round"),
}


def biharmonic(noisy: np.ndarray) -> np.ndarray:
    """The baseline: scikit-image's inpainting of every sample at 0 or 255."""
    mask = (noisy == 0) | (noisy == 255)
    if noisy.ndim == 3:
        return np.dstack([biharmonic(channel) for channel in np.moveaxis(noisy, 2, 0)])
    return np.rint(255 * inpaint_biharmonic(noisy, mask)).astype(np.uint8)


def _grey(photograph: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(photograph, cv2.COLOR_RGB2GRAY)


def _search(
    crops: list[np.ndarray], densities: Sequence[float], sparse: Mapping[str, float] | None
) -> dict[str, float]:
    """The best values at the sparse end or, given those, at the dense end."""
    cases = []
    for density in densities:
        for seed, clean in enumerate(crops):
            noisy = impulse_noise(clean, density, rng=seed)
            cases.append((clean, noisy, find_impulses(noisy)))

    def loss(point: np.ndarray) -> float:
        values = {name: pair for name, (pair, _) in CHOSEN.items()}
        for name, value in zip(SEARCHED, np.exp(point), strict=True):
            values[name] = [sparse[name] if sparse else value, value]
        return -np.mean([peak_signal_noise_ratio(clean, fill(noisy, mask, values)) for clean, noisy, mask in cases])

    low, start, high = np.log([row[:3] for row in SEARCHED.values()]).T
    bounds = list(zip(low, high, strict=True))
    found = swarm.minimize(
        lambda points: list(map(loss, points)), bounds, x0=start, particles=12, maxiter=35, speed_limit=0.2, rng=0
    )
    return dict(zip(SEARCHED, np.exp(found.x), strict=True))


def tune(folder: Path) -> None:
    """Maximise the mean PSNR on grey crops of every tenth training image."""
    crops = [_grey(read_image(path))[96:224, 96:224].copy() for path in find(folder, "images/train/*.jpg")[::10]]
    sparse = _search(crops, DENSITIES[:1], None)
    dense = _search(crops, DENSITIES[1:], sparse)
    write_tuned(
        "restore",
        {name: [sparse[name], dense[name]] for name in SEARCHED} | {name: pair for name, (pair, _) in CHOSEN.items()},
        {name: row[-1] for name, row in (SEARCHED | CHOSEN).items()},
        source=f"{len(crops)} crops of BSDS500's training split; each pair is for {SPARSE:.0%} and {DENSE:.0%} noise",
    )


def _unsteered(plate_steps: float) -> Callable[[np.ndarray], np.ndarray]:
    values = {**tuned("restore"), "plate_steps": [plate_steps] * 2}
    return lambda noisy: fill(noisy, find_impulses(noisy), values, rounds=0)


def _rows(photographs: list[np.ndarray], per_channel: bool, ablate: bool) -> Iterator[list[str]]:
    methods = {"Selective filter (paper 3)": selective, "Biharmonic inpainting": biharmonic, "`restore`": restore}
    if ablate:
        methods["Biharmonic, given our mask"] = lambda noisy: np.rint(
            255 * inpaint_biharmonic(noisy, find_impulses(noisy))
        ).astype(np.uint8)
        methods["Ours with no coupling (a local mean)"] = _unsteered(0)
        methods["Ours with one template for all cells"] = _unsteered(200)
    noisy = [
        [impulse_noise(clean, density, per_channel=per_channel, rng=seed) for seed, clean in enumerate(photographs)]
        for density in DENSITIES
    ]
    scores = {}
    for name, method in methods.items():
        scores[name] = np.array([list(map(peak_signal_noise_ratio, photographs, map(method, row))) for row in noisy])
        yield [name, *(f"{bootstrap(row):.1f}" for row in scores[name])]
    gains = scores["`restore`"] - scores["Biharmonic inpainting"]
    yield ["Our gain over biharmonic", *(f"{bootstrap(row):+.2f}, least {row.min():+.2f}" for row in gains)]


def report(folder: Path) -> None:
    """Mean PSNR in dB on every fifth validation image in grey, and on a third of those in colour."""
    photographs = [read_image(path) for path in find(folder, "images/val/*.jpg")[::5]]
    for title, images, per_channel, ablate in (
        ("Grey", list(map(_grey, photographs)), True, True),
        ("Colour, noise per channel", photographs[::3], True, False),
        ("Colour, noise per pixel", photographs[::3], False, False),
    ):
        header = [f"{title}, {len(images)} images", *(f"{density:.0%}" for density in DENSITIES)]
        print_table(header, _rows(images, per_channel, ablate))
        print()
