"""Draw the library's templates at work, and list them in cellular.md. Run it after changing data/templates.yaml."""

import hashlib
import re
from pathlib import Path

import numpy as np
from scipy import ndimage

from cellpulse import cnn
from cellpulse.report.drawing import plots, use_style

PAGE, PICTURE = Path(__file__).with_name("cellular.md"), Path(__file__).with_name("templates.png")
GREY = {"grey-edges", "threshold", "low-pass", "grey-contours", "gradient-threshold", "global-maximum"}
STARTS = dict.fromkeys(["and", "or", "and-not", "or-not"], "band") | {
    "recall": "markers",
    "reconstruct": "markers",
    "remove-marked": "shapes less markers",
    "masked-erase": "band",
}
ERASED = (0.1, 0.3, 0.5)  # the colour of a pixel that was on in the input and is off in the result


def scenes() -> dict[str, np.ndarray]:
    row, column = np.mgrid[:32, :32]
    distance = np.hypot(row - 8, column - 8)
    shapes = (distance > 2.5) & (distance < 5.5)
    shapes[3:13, 18:29] = True
    shapes[3:9, 21:26] = False
    shapes[21:29, 20] = shapes[21, 16:25] = True
    shapes |= (row + column == 32) & (column > 3) & (column < 13)
    shapes[(16, 17, 28, 26, 26, 27, 28, 28), (4, 28, 13, 26, 28, 27, 26, 28)] = True
    markers = np.zeros_like(shapes)
    markers[8, 4] = markers[25, 20] = True

    grey = (column - 31) / 45 - 0.2
    grey[distance < 5.5], grey[18:28, 5:15] = 0.7, 0.1
    grey += 1.1 * np.exp(-(np.hypot(row - 20, column - 24) ** 2) / 24)
    grey[7, 22] = grey[5, 27] = 0.6
    band = ndimage.binary_dilation((row == 9) | (row == 24), iterations=2) & (column > 0) & (column < 31)
    return {"shapes": shapes, "grey": grey, "band": band, "markers": markers, "shapes less markers": shapes & ~markers}


def pictures() -> dict[str, np.ndarray]:
    """The inputs and then each template's result, as RGB bytes."""
    inputs = scenes()
    units = {f"INPUT: {name}": inputs[name] for name in ("shapes", "grey", "band", "markers")}
    units["INPUT: grey"] = (inputs["grey"] + 1) / 2
    colours = {name: np.dstack([unit] * 3).astype(float) for name, unit in units.items()}
    for name in cnn.library():
        u = inputs["grey" if name in GREY else "shapes"]
        output = cnn.simulate(name, u, x0=inputs[STARTS[name]] if name in STARTS else None).output
        colours[name] = np.dstack([(output + 1) / 2] * 3)
        if name not in GREY:
            colours[name][u & (output < 0)] = ERASED
    return {name: np.rint(255 * colour).astype(np.uint8) for name, colour in colours.items()}


def fingerprint() -> str:
    """What the picture shows, whatever the fonts."""
    return hashlib.sha256(b"".join(name.encode() + image.tobytes() for name, image in pictures().items())).hexdigest()


def page() -> str:
    """The page, with its table of templates renewed."""
    lines = ["| Name | Result | Shown on | `x0` |", "|---|---|---|---|"]
    for name, template in cnn.library().items():
        start = f"yours; shown with the {STARTS[name]}" if name in STARTS else template.x0
        start = start if isinstance(start, str) else f"{start:g}"
        lines.append(f"| `{name}` | {template.description} | {'grey' if name in GREY else 'shapes'} | {start} |")
    return re.sub(r"(?m)^\| Name \| Result.*\n(\|.*\n)*", "\n".join(lines) + "\n", PAGE.read_text("utf-8"))


def main() -> None:
    use_style()
    figure, axes = plots(7, 6, width=8, height=10.4)
    for ax, (name, image) in zip(axes, pictures().items(), strict=True):
        ax.imshow(image, interpolation="nearest")
        ax.set_title(name.removeprefix("INPUT: "), fontsize=7, fontweight="bold" if ":" in name else "normal", pad=3)
        ax.set(xticks=[], yticks=[])
        ax.spines[:].set_visible(True)
    figure.savefig(PICTURE, dpi=130, metadata={"Comment": fingerprint()})
    PAGE.write_text(page(), "utf-8")


if __name__ == "__main__":
    main()
