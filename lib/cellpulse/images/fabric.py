"""Woven cloth under uneven light, with a defect whose mask is known."""

import numpy as np

DEFECTS = ("spot", "stain", "hole", "coarse yarn")

_CLOTH = 0.5  # mean reflectance


def fabric(
    shape: tuple[int, int] = (256, 256),
    defect: str | None = "stain",
    *,
    lighting: float = 0.25,
    noise: float = 0.02,
    rng: int | np.random.Generator | None = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """A plain weave with yarns 4 to 6 pixels apart, and one defect that covers about 1 to 3% of it.

    It is far more regular than real cloth: it can show why a method fails, but not that it works.

    Parameters
    ----------
    shape : (H, W)
        At least 32 each.
    defect : {"spot", "stain", "hole", "coarse yarn", None}
        A round spot of pale dye, an irregular dark stain, a ragged hole lit from behind, a thick pale yarn across the
        whole width, or clean cloth.
    lighting : float
        In [0, 1): the light falls from ``1 + lighting`` at one side to ``1 - lighting`` at the other.
    noise : float
        Standard deviation of Gaussian noise.
    rng : int or numpy.random.Generator

    Returns
    -------
    image : (H, W) float64 in [0, 1]
    truth : (H, W) bool
        The defect.

    Examples
    --------
    >>> image, truth = fabric(defect="hole")
    >>> bool(image[truth].mean() > image[~truth].mean())
    True
    """
    if defect is not None and defect not in DEFECTS:
        raise ValueError(f"defect must be None or one of {', '.join(DEFECTS)}, not {defect!r}")
    if len(shape) != 2 or min(shape) < 32:
        raise ValueError(f"shape must be (H, W) with at least 32 each, not {shape}")
    if not (0 <= lighting < 1 and 0 <= noise < np.inf):
        raise ValueError(f"lighting must be in [0, 1) and noise at least 0, not {lighting} and {noise}")
    random = np.random.default_rng(rng)
    y, x = np.ogrid[: shape[0], : shape[1]]

    pitch = random.uniform(4, 6)
    warp, weft = (np.pi * (axis / pitch + random.random()) for axis in (x, y))
    yarns = [(phase / np.pi).astype(int) for phase in (warp, weft)]
    shade = sum(random.normal(0, 0.012, yarn.max() + 1)[yarn] for yarn in yarns)
    weave = 0.09 * np.sin(warp) * np.sin(weft) - 0.04 * (np.cos(2 * warp) + np.cos(2 * weft)) + shade
    angle = random.uniform(0, 2 * np.pi)
    slope = np.cos(angle) * (x / (shape[1] - 1) - 0.5) + np.sin(angle) * (y / (shape[0] - 1) - 0.5)
    light = 1 + lighting * slope / slope.max()
    grain = random.normal(0, noise, shape)

    depth = _depth(defect, shape, random)
    cover = np.clip(0.5 + depth / 1.5, 0, 1)
    cloth = _CLOTH + weave
    faults = {"spot": 0.78 + 0.6 * weave, "stain": 0.45 * cloth, "hole": 0.95, "coarse yarn": 0.75 + 0.4 * weave}
    flawed = cloth + cover * (faults[defect] - cloth) if defect else cloth
    return np.clip(flawed * light + grain, 0, 1), depth > 0


def _depth(defect: str | None, shape: tuple[int, int], random: np.random.Generator) -> np.ndarray:
    """Roughly how many pixels each point lies inside the defect; negative outside."""
    if defect is None:
        return np.full(shape, -np.inf)
    y, x = np.indices(shape) - (random.uniform(0.25, 0.75, 2) * shape)[:, None, None]
    if defect == "coarse yarn":
        swell = 1 + 0.25 * np.sin(2 * np.pi * (1.5 * x / shape[1] + random.random()))
        return max(1.0, 0.011 * shape[0]) * swell - np.abs(y)
    size, roughness, lobes = {"spot": (0.06, 0.02, 3), "stain": (0.085, 0.12, 5), "hole": (0.055, 0.07, 11)}[defect]
    bearing = np.arctan2(y, x)
    outline = sum(roughness * np.cos(k * bearing + random.uniform(0, 2 * np.pi)) for k in range(2, lobes + 1))
    return size * np.sqrt(shape[0] * shape[1]) * (1 + outline) - np.hypot(y, x)
