"""The one plot style, and figures at the width of a printed page."""

from collections.abc import Mapping
from string import ascii_lowercase
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from PIL import Image

WIDTH = 7.2  # inches: the full text width of a two-column journal
DPI = 200

COLORS = ["#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000", "#999999"]
"""Okabe and Ito's colour-blind-safe blue, vermilion, green, orange, purple and sky blue, then black and grey."""

_STYLE = {
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9,
    "figure.labelsize": 9,
    "figure.titlesize": 10,
    "font.size": 9,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    "pdf.fonttype": 42,
    "svg.hashsalt": "cellpulse",
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
}


def use_style() -> None:
    """Switch matplotlib to the project's style, starting from its defaults and not from a user's matplotlibrc."""
    matplotlib.style.use(["default", _STYLE])


def plots(
    rows: int = 1, columns: int = 1, *, height: float = 2.6, width: float = WIDTH, **options: Any
) -> tuple[Figure, list[Axes]]:
    """A figure of `width` by `height` inches in all, and its axes as a flat list; `options` go to ``subplots``."""
    figure = Figure((width, height), dpi=DPI, layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **options).flat)


def panels(
    images: Mapping[str, np.ndarray], columns: int | None = None, *, width: float = WIDTH, lettered: bool = True
) -> tuple[Figure, list[Axes]]:
    """Images in a grid under the titles "(a) ...", "(b) ...". Each is bool, uint8, or float in [0, 1]; grey or RGB."""
    columns = columns or min(len(images), 4)
    rows = -(-len(images) // columns)
    side = min(width / columns, 3.3)
    aspect = np.clip(max(image.shape[0] / image.shape[1] for image in images.values()), 0.2, 1.5)
    title_height = 0.1 + 0.16 * max(title.count("\n") + 1 for title in images)
    figure, axes = plots(rows, columns, width=side * columns, height=rows * ((side - 0.08) * aspect + title_height))
    for letter, (title, image), ax in zip(ascii_lowercase, images.items(), axes, strict=False):
        ax.imshow(as_bytes(image), cmap="gray", vmin=0, vmax=255, interpolation_stage="data")
        ax.set(title=f"({letter}) {title}" if lettered else title, xticks=[], yticks=[])
        ax.spines[:].set(visible=True, linewidth=0.4, color="0.6")
    for ax in axes[len(images) :]:
        ax.set_axis_off()
    return figure, axes


def sketch(rows: int = 1, columns: int = 1, *, width: float = 0, **options: Any) -> tuple[Figure, Any]:
    """A small figure with fixed margins, quick enough to redraw under a slider; axes as from ``subplots``.

    `width` is in inches, 3.3 a column by default; a row of an explorer holds 10.
    """
    width, height = width or 3.3 * columns, max(3.3, 1.5 * rows)
    figure = Figure((width, height), dpi=100)
    cell = width / columns
    margins = {"left": 0.62 / width, "right": 1 - 0.12 / width, "bottom": 0.48 / height, "top": 1 - 0.26 / height}
    figure.subplots_adjust(**margins, wspace=0.74 / (cell - 0.74), hspace=0.6)
    axes = figure.subplots(rows, columns, **options)
    for ax in figure.axes:
        ax.locator_params(nbins=4)
    return figure, axes


def as_bytes(image: np.ndarray) -> np.ndarray:
    """A bool, uint8 or [0, 1] image as uint8."""
    return image if image.dtype == np.uint8 else (np.clip(image.astype(np.float32), 0, 1) * 255 + 0.5).astype(np.uint8)


def rendered(figure: Figure) -> Image.Image:
    """The figure's pixels."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
