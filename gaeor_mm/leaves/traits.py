"""A few numbers for each object, by which it is compared with others."""

import numpy as np

from gaeor_mm.leaves.ground import to_lab
from gaeor_mm.leaves.shapes import Patch

# The logarithms are natural; size is the root of the area, over the picture's longer side.
NAMES = ("log_size", "log_slenderness", "solidity", "squareness", "lightness", "red", "yellow")
# How much each trait commonly differs between two specimens of one kind.
SPREADS = np.array([0.25, 0.15, 0.04, 0.05, 8, 5, 6], np.float32)


def traits_of(patch: Patch, colour: np.ndarray, side: float) -> np.ndarray:
    """Return an object's traits, in the order of ``NAMES``.

    Args:
        patch: The object.
        colour: Its mean colour, in 8-bit RGB.
        side: The picture's longer side, in the patch's pixels.
    """
    lab = to_lab(np.round(colour).astype(np.uint8).reshape(1, 1, 3)).ravel()
    size = np.log(patch.area**0.5 / side)
    shape = [np.log(patch.slenderness), min(1.0, patch.solidity), patch.squareness]
    return np.array([size, *shape, *lab], np.float32)
