"""Whether a leaf is shown as well as those that a model learned: its size, detail and light."""

import numpy as np

from gaeor_mm.leaves.leaf import Leaf, mask_of

# For each measure: the share of the learned leaves' low end under which a leaf is poor, and why.
_FAULTS = [
    (0.5, "too small for this model: move closer, or scan at a higher resolution"),
    (0.5, "too dark for this model: take it again in brighter, even light"),
    (0.3, "too grey for this model, which learned in colour: take it again in colour"),
    (0.5, "too blurred for this model: take it again in focus, and keep the camera still"),
]
MEASURES = len(_FAULTS)
_LOW_END = 0.05  # a quantile
_LEAST_COLOUR = 0.08  # A collection with less is grey itself.


def quality_of(leaf: Leaf) -> np.ndarray:
    """Return a leaf's length in pixels, brightness, saturation and share of fine detail."""
    import cv2

    pixels = leaf.pixels
    left, top, right, bottom = leaf.box
    length = min(max(right - left, bottom - top), len(pixels))  # More than that adds nothing.
    mask = np.ones(pixels.shape[:2], bool) if leaf.mask is None else mask_of(pixels)
    inner = cv2.erode(mask.view(np.uint8), np.ones((9, 9), np.uint8))
    inner = inner if inner.any() else mask.view(np.uint8)
    colour = np.array(cv2.mean(pixels, inner)[:3])
    grey = cv2.cvtColor(np.ascontiguousarray(pixels), cv2.COLOR_RGB2GRAY).astype(np.float32)
    blurred, coarse = (cv2.GaussianBlur(grey, (0, 0), sigma) for sigma in (0.8, 1.6))
    fine, broad = (cv2.mean(cv2.absdiff(a, blurred), inner)[0] for a in (grey, coarse))
    # A smooth picture gives a ratio of a half, and a silhouette has no detail to lose.
    detail = max(fine / broad - 0.5, 0) if broad > 0.05 else np.nan
    saturation = np.ptp(colour) / (colour.max() + 10)
    return np.array([length, colour.max(), saturation, detail], np.float32)


def least_quality(learned: np.ndarray, labels: np.ndarray) -> list[float]:
    """Return the value of each measure under which a leaf is poor.

    Args:
        learned: The measures of a model's leaves. NaN, as in a file of format 2, gives 0.
        labels: Their classes, of which one may be far darker, paler or smaller than the rest.
    """
    values = np.nan_to_num(learned)[np.argsort(labels)]
    classes = np.split(values, np.flatnonzero(np.diff(np.sort(labels))) + 1)
    ends = np.min([np.quantile(values, _LOW_END, 0), *(np.median(own, 0) for own in classes)], 0)
    if ends[2] < _LEAST_COLOUR:
        ends[2] = 0
    return [float(share * end) for (share, _), end in zip(_FAULTS, ends)]


def fault_of(qualities: np.ndarray, least: np.ndarray) -> str:
    """Return what is wrong with the picture of most of these leaves, or nothing."""
    for (_, fault), poor in zip(_FAULTS, (qualities < least).mean(axis=0)):
        if poor >= 0.5:
            return f"the picture is {fault}"
    return ""
