"""A file's leaves and other objects, from a JPEG that is decoded no larger than they need."""

import math

from gaeor_mm.leaves.cutting import Picture, cut_found, working_copy, working_factor
from gaeor_mm.leaves.finding import WORKING_SIDE, find_leaves
from gaeor_mm.leaves.hiding import without_leaves
from gaeor_mm.leaves.leaf import Leaf, Sheet
from gaeor_mm.scans.fingerprints import fingerprint
from gaeor_mm.scans.images import DRAFT_SIDE, full_size, opened, shrinkage

_OVERSAMPLED = 1.5  # decoded pixels along a leaf, at least, for each one of its cut-out


def read_sheet(path: str, size: int, masked: bool = False, specimens: bool = False) -> Sheet:
    """Find every object in an image file, and cut out its leaves.

    Args:
        path: The image.
        size: The side of each cut-out, in pixels.
        masked: Make each cut-out carry its mask, which ``mask_of`` reads back from its pixels.
        specimens: Also give each leaf whole and in its true colours, for measuring.
    """
    with opened(path, at_least=DRAFT_SIDE) as image:
        fingerprint(path, image)
        found, own = find_leaves(working_copy(image)), working_factor(image)
        factor = own * shrinkage(image)
        shortest = own * min((max(leaf.mask.shape) for leaf in found.leaves), default=math.inf)
        if shrinkage(image) == 1 or shortest >= _OVERSAMPLED * size:
            picture = Picture(image, full_size(image))
            return cut_found(picture, found, factor, size, masked, specimens)
        needed = math.ceil(min(image.size) * _OVERSAMPLED * size / shortest)
    with opened(path, at_least=needed) as image:
        return cut_found(Picture(image, full_size(image)), found, factor, size, masked, specimens)


def background(path: str, size: int) -> list[Leaf]:
    """Return an image file as one square, with its leaves painted over."""
    with opened(path, at_least=WORKING_SIDE) as image:
        return [Leaf(without_leaves(image, size), (0, 0, size, size))]
