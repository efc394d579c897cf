"""What a picture holds: its leaves, and the other objects that were left out.

Places are in the pixels of the upright picture at its full size, with x to the right and y down.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

Box = tuple[int, int, int, int]  # in the order of ``BOX_SIDES``
BOX_SIDES = ("left", "top", "right", "bottom")
GROUND_LEVEL = 245  # In a masked cut-out, only the ground has all its channels at this or above.


def mask_of(pixels: np.ndarray) -> np.ndarray:
    """Return where the specimen is, with its soft rim, in a masked cut-out's (..., 3) pixels."""
    least = np.minimum(np.minimum(pixels[..., 0], pixels[..., 1]), pixels[..., 2])
    return least < GROUND_LEVEL


class Leaf(NamedTuple):
    """One specimen, cut out and stood upright on white; or a whole image, which has only a box."""

    pixels: np.ndarray  # (H, W, 3) RGB
    box: Box
    mask: np.ndarray | None = None  # (H, W) bool: where the specimen is in ``pixels``
    axis: tuple[float, float] | None = None  # the unit vector in the picture from base to tip
    step: float | None = None  # the picture's pixels along one pixel of the cut-out
    traits: np.ndarray | None = None  # its size, shape and colour: see ``leaves.traits``


class Specimen(NamedTuple):
    """A whole leaf with its stalk, as it lies in the picture and in its true colours.

    The corner (x, y) of a pixel here lies at ``origin + step * (x, y)`` in the picture.
    """

    pixels: np.ndarray  # (H, W, 3) RGB, with the ground around it
    mask: np.ndarray  # (H, W) bool: the pixels that it covers more than half of
    origin: tuple[float, float]
    step: float  # below 1 for a small specimen, whose outline is found between the pixels


class LeftOut(NamedTuple):
    """An object that stands out from the ground, and is not used."""

    box: Box
    outline: np.ndarray  # (N, 2) points, as x and y
    reason: str  # a few words, such as "a ruler, label or tape"


class Sheet(NamedTuple):
    """Every object of a picture, in reading order."""

    leaves: list[Leaf]
    left_out: list[LeftOut]


def tally(reasons: Iterable[str]) -> str:
    """Return how often each reason for leaving out occurs, as a phrase for a note."""
    return "; ".join(f"{count} as {reason}" for reason, count in Counter(reasons).most_common())


def summary(left_out: Sequence[LeftOut]) -> str:
    """Return the ``tally`` of these objects' reasons."""
    return tally(item.reason for item in left_out)
