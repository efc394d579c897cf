"""What a network is shown of an image."""

from typing import NamedTuple

import numpy as np

Box = tuple[int, int, int, int]  # left, top, right and bottom, in the upright picture's pixels


class Leaf(NamedTuple):
    """One leaf of an image, or all of the image."""

    pixels: np.ndarray  # (H, W, 3) RGB
    box: Box
