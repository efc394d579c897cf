"""A picture without its leaves, to learn what its background gives away."""

import cv2
import numpy as np
from PIL import Image

from gaeor_mm.leaves.finding import Picture, find_leaves
from gaeor_mm.leaves.shapes import disc

_COARSE = 48  # pixels a side of the copy that fills the holes


def without_leaves(image: Image.Image, size: int) -> np.ndarray:
    """Each leaf and its shadow is painted over with the ground around it, which hides its shape."""
    picture = Picture(image, image.size)
    found = find_leaves(picture)
    pixels = picture.reduced(found.factor)
    holes = found.hulls(pixels.shape[:2])
    pixels = cv2.resize(pixels, (size, size), interpolation=cv2.INTER_AREA)
    holes = cv2.dilate(cv2.resize(holes, (size, size)), disc(size // 40 + 1))
    coarse, gaps = (
        cv2.resize(a, (_COARSE,) * 2, interpolation=cv2.INTER_AREA) for a in (pixels, holes * 255)
    )
    ground = cv2.resize(cv2.inpaint(coarse, gaps, 3, cv2.INPAINT_TELEA), (size, size))
    return np.where(holes[..., None], ground, pixels)
