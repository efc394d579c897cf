"""A file's leaves and other objects, from a JPEG that is decoded no larger than they need."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from gaeor_mm.leaves.cutting import cut_found
from gaeor_mm.leaves.finding import WORKING_SIDE, Findings, Picture, find_leaves
from gaeor_mm.leaves.hiding import without_leaves
from gaeor_mm.leaves.leaf import Leaf, Sheet
from gaeor_mm.leaves.objects import TooManyError
from gaeor_mm.scans.fingerprints import fingerprint
from gaeor_mm.scans.images import DRAFT_SIDE, full_size, opened

_OVERSAMPLED = 1.5  # decoded pixels along a leaf, at least, for each one of its cut-out
_Result = TypeVar("_Result")


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Put the file's name in the finder's refusal."""
    try:
        yield
    except TooManyError as error:
        raise TooManyError(f"{path}: {error}") from None


def _most_shrinkage(found: Findings, length: float) -> float:
    """Return how many times smaller a picture may be decoded, for leaves of this many pixels."""
    shortest = found.factor * min((max(leaf.mask.shape) for leaf in found.leaves), default=math.inf)
    return max(1, min(found.wanted, shortest / length))


def with_findings(path: str, length: float, use: Callable[[Picture, Findings], _Result]) -> _Result:
    """Find every object in an image file, and return what ``use`` makes of them.

    Args:
        path: The image.
        length: The pixels along each leaf that the decoded picture must have, if the file does.
        use: Is called while the picture is open.
    """
    side = DRAFT_SIDE
    found = None
    while True:
        with naming(path), opened(path, at_least=side) as image:
            if found is None:
                fingerprint(path, image)
            picture = Picture(image, full_size(image))
            if found is None or found.wanted < found.factor:
                found = find_leaves(picture)
            shrinkage = _most_shrinkage(found, length)
            if picture.shrinkage <= shrinkage:
                return use(picture, found)
            side = max(math.ceil(min(picture.full_size) / shrinkage), min(image.size) + 1)


def read_sheet(path: str, size: int, masked: bool = False) -> Sheet:
    """Find every object in an image file, and cut out its leaves.

    Args:
        path: The image.
        size: The side of each cut-out, in pixels.
        masked: Make each cut-out carry its mask, which ``mask_of`` reads back from its pixels.
    """
    cut = partial(cut_found, size=size, masked=masked)
    return with_findings(path, _OVERSAMPLED * size, cut)


def background(path: str, size: int) -> list[Leaf]:
    """Return an image file as one square, with its leaves painted over."""
    with naming(path), opened(path, at_least=WORKING_SIDE) as image:
        return [Leaf(without_leaves(image, size), (0, 0, size, size))]


def is_plain(path: str) -> bool:
    """Return whether an image file looks like specimens on a ground."""
    try:
        with opened(path, at_least=DRAFT_SIDE) as image:
            picture = Picture(image, full_size(image))
            found = find_leaves(picture)
        if found.plain or found.wanted >= picture.shrinkage:
            return found.plain
        with opened(path, at_least=min(picture.full_size) // found.wanted) as image:
            return find_leaves(Picture(image, full_size(image))).plain
    except TooManyError:  # Reading it as a sheet will refuse it by name.
        return True
