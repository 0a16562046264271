"""Find edges, remove impulse noise and segment, in any grey or colour array."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cellpulse.catalogue import METHODS
from cellpulse.images.ranges import ValueRange
from cellpulse.recipes import Recipe

_MEDIAN = METHODS["denoise"]["median"]


def detect_edges(
    image: ArrayLike, method: str = "contours", *, value_range: ValueRange | None = None, **parameters: Any
) -> np.ndarray:
    """Mark the edges in an image.

    Parameters
    ----------
    image : array_like, shape (H, W) or (H, W, C) with 1, 3 or 4 channels
        Finite values of any real type. A fourth channel is opacity, and is laid over white.
    method : {"contours", "template", "color"}
        ``contours`` draws thin outlines of objects, at any gain (`cellpulse.methods.contours.contours`). The others
        mark every sharp step, noise and texture included: paper 1's `cellpulse.cnn.edges.template_edges` and paper
        2's `cellpulse.cnn.color.color_edges`.
    value_range : (black, white), optional
        For the papers' methods, which need absolute levels; see `cellpulse.images.to_unit`.
    **parameters
        Those of the method's function. ``template`` is a Template, a file that holds one, or a name in the library.

    Returns
    -------
    ndarray of bool, shape (H, W)
        True on an edge. A constant image, or a single row or column, has none.

    Examples
    --------
    >>> step = np.repeat([[40, 40, 200, 200]], 3, axis=0).astype(np.uint8)
    >>> detect_edges(step, "color", g=0.2)[1].tolist()
    [False, True, True, False]
    """
    return Recipe("edges", method, parameters, value_range).apply(image).pixels


def denoise(
    image: ArrayLike, method: str = "restore", *, value_range: ValueRange | None = None, **parameters: Any
) -> np.ndarray:
    """Remove impulse (salt-and-pepper) noise. None of the methods is meant for Gaussian noise or grain.

    Parameters
    ----------
    image : array_like, shape (H, W) or (H, W, C) with 1, 3 or 4 channels
        Finite values of any real type. A fourth channel is opacity, and is kept as it is.
    method : {"restore", "selective", "pseudo-median", "median"}
        ``restore`` finds the impulses at any gain and changes only them (`cellpulse.methods.restore.restore`). The
        others are paper 3's, in `cellpulse.cnn.filters`.
    value_range : (black, white), optional
        For ``selective`` and ``pseudo-median``, which need absolute levels; see `cellpulse.images.to_unit`.
    **parameters
        Those of the method's function.

    Returns
    -------
    ndarray
        A new array of the same shape and type. A constant image, or a single row or column, comes back unchanged.

    Examples
    --------
    >>> denoise(np.array([[90, 92, 91], [93, 255, 92], [91, 90, 94]], np.uint8), "median")[1].tolist()
    [91, 92, 92]
    """
    # The median checks its own input, and takes less time than a recipe's checks would.
    bare = method == "median" and not parameters and value_range is None
    if bare and type(image) is np.ndarray and image.shape[2:] in ((), (3,)) and 1 not in image.shape:
        return _MEDIAN.function(image)
    return Recipe("denoise", method, parameters, value_range).apply(image).pixels


def segment(
    image: ArrayLike,
    method: str = "adaptive",
    foreground: str | None = None,
    *,
    value_range: ValueRange | None = None,
    **parameters: Any,
) -> np.ndarray:
    """Separate an image's foreground from its background.

    Parameters
    ----------
    image : array_like, shape (H, W) or (H, W, C) with 1, 3 or 4 channels
        Finite values of any real type. A fourth channel is opacity, and is laid over white.
    method : {"adaptive", "defects", "pso-pcnn"}
        `cellpulse.methods.adaptive.adaptive` is for two classes under uneven light, and
        `cellpulse.methods.defects.defects` for flaws in a regular texture; both work at any gain. Paper 4's
        `cellpulse.pcnn.segmentation.pso_pcnn` comes close to one global threshold, and so fails under uneven light.
    foreground : {"dark", "bright"}, optional
        By default ``adaptive`` takes the smaller class, ``defects`` flaws of either kind, and ``pso-pcnn`` the bright
        class.
    value_range : (black, white), optional
        For ``pso-pcnn``, which needs absolute levels; see `cellpulse.images.to_unit`.
    **parameters
        Those of the method's function.

    Returns
    -------
    ndarray of bool, shape (H, W)
        True on the foreground. A constant image, or a single row or column, has none.

    Examples
    --------
    >>> page = np.full((64, 64), 220, np.uint8)
    >>> page[30:34, 8:56] = 60
    >>> bool((segment(page) == (page == 60)).mean() > 0.99)
    True
    """
    return Recipe("segment", method, {"foreground": foreground, **parameters}, value_range).apply(image).pixels
