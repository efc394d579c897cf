"""A copy of a learned leaf as another day's light and another camera might show it."""

import zlib

import numpy as np
from PIL import Image, ImageFilter

from gaeor_mm.leaves.leaf import GROUND_LEVEL, Leaf, mask_of


def relit(leaf: Leaf, cut_out: bool) -> Leaf:
    """Return a leaf at another brightness, colour and sharpness, drawn by its own pixels.

    Args:
        leaf: What a network would see.
        cut_out: Whether it lies on a white ground, which stays as it is.
    """
    rng = np.random.default_rng(zlib.crc32(leaf.pixels.tobytes()))
    mask = mask_of(leaf.pixels)[..., None]
    values = leaf.pixels.astype(np.float32)
    grey = values.mean(axis=2, keepdims=True)
    values = grey + (values - grey) * np.exp(rng.normal(0, 0.2))
    values *= np.exp(rng.uniform(-0.6, 0.3) + rng.normal(0, [0.12, 0.04, 0.16]))
    if cut_out:
        values = np.where(mask, values.clip(0, GROUND_LEVEL - 1), 255)
    image = Image.fromarray(values.clip(0, 255).astype(np.uint8))

    pixel = len(values) / 288
    lens = rng.random()
    if lens < 0.7:
        image = image.filter(ImageFilter.GaussianBlur(pixel * rng.uniform(0.5, 1.4)))
    elif lens < 0.85:
        image = image.filter(ImageFilter.UnsharpMask(1.5 * pixel, int(rng.integers(50, 150)), 0))
    pixels = np.asarray(image)
    return Leaf(np.where(mask, pixels, 255).astype(np.uint8) if cut_out else pixels, leaf.box)
