"""The overlap of two masks."""

import numpy as np
from numpy.typing import ArrayLike

from cellpulse.checks import as_array


def _overlap(found: ArrayLike, truth: ArrayLike) -> tuple[int, int]:
    """The pixels in both masks, and the sum of the two masks' sizes."""
    ours, theirs = as_array(found, "the mask"), as_array(truth, "the truth")
    if ours.shape != theirs.shape:
        raise ValueError(f"the mask has the shape {ours.shape}, but the truth has {theirs.shape}")
    if ours.dtype != bool or theirs.dtype != bool:
        raise ValueError(f"masks must be bool, not {ours.dtype} and {theirs.dtype}: compare with a threshold first")
    return int(np.count_nonzero(ours & theirs)), int(np.count_nonzero(ours) + np.count_nonzero(theirs))


def dice(found: ArrayLike, truth: ArrayLike) -> float:
    """Dice's coefficient, which is also the F-measure of the pixels: twice the overlap over the sum of the sizes.

    Parameters
    ----------
    found, truth : bool arrays of one shape

    Returns
    -------
    float
        In [0, 1]; two empty masks score 1. On a thin object a shift of one pixel costs much.

    Examples
    --------
    >>> dice([True, True, False], [True, False, True])
    0.5
    """
    both, sizes = _overlap(found, truth)
    return 2 * both / sizes if sizes else 1.0


def iou(found: ArrayLike, truth: ArrayLike) -> float:
    """Intersection over union (Jaccard's index) of two bool arrays of one shape; two empty masks score 1.

    Examples
    --------
    >>> iou([True, True], [True, False])
    0.5
    """
    both, sizes = _overlap(found, truth)
    return both / (sizes - both) if sizes else 1.0
