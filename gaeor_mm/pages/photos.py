"""A photo as the page of ``gaeor serve`` shows it, and its leaves' measurements beside others'."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from gaeor_mm.leaves.leaf import Box, LeftOut
from gaeor_mm.leaves.measuring import Measures
from gaeor_mm.pages.pictures import jpeg
from gaeor_mm.scans.images import full_size, opened
from gaeor_mm.scans.measured import measure_file

_SIDE = 1600  # pixels, at most


class Shown(NamedTuple):
    """What is shown of a photo. That of a model of whole images has no leaves."""

    pictures: list[bytes]  # JPEG files: the photo, and then each leaf cut out
    size: tuple[int, int]  # in which the boxes and outlines are given
    boxes: Sequence[Box] = ()
    measures: Sequence[Measures] = ()
    unit: str = "px"
    left_out: Sequence[LeftOut] = ()

    def number_at(self, box: Box) -> int:
        """Return the number, from 1, of the leaf that a model found in this box."""
        return int(np.abs(np.subtract(self.boxes, box)).sum(axis=1).argmin()) + 1


def show(path: str, leaves: bool) -> Shown:
    """Return what is shown of an image file, with its ``leaves`` cut out and measured or not."""
    if not leaves:
        with opened(path, at_least=_SIDE) as image:
            return Shown([jpeg(image, _SIDE)], full_size(image))
    found = measure_file(path)
    cutouts = [jpeg(leaf.pixels, _SIDE) for leaf in found.sheet.leaves]
    return Shown(
        [jpeg(found.preview, _SIDE), *cutouts],
        found.full_size,
        [leaf.box for leaf in found.sheet.leaves],
        [blade.measures for blade in found.blades],
        found.scale.unit,
        found.sheet.left_out,
    )


class _Trait(NamedTuple):
    words: str
    value: Callable[[Measures], float]
    decimals: int
    needs_scale: bool = False


_TRAITS = (
    _Trait("Length (mm)", lambda blade: blade.length, 1, True),
    _Trait("Width (mm)", lambda blade: blade.width, 1, True),
    _Trait("Area (mm²)", lambda blade: blade.area, 0, True),
    _Trait("Length over width", lambda blade: blade.length / blade.width, 2),
    _Trait("Widest at (% from the base)", lambda blade: 100 * blade.widest_at, 0),
    _Trait("Lobes", lambda blade: blade.lobes, 0),
    _Trait("Solidity (1 has no bays)", lambda blade: blade.solidity, 2),
    _Trait("Circularity (1 is a circle)", lambda blade: blade.circularity, 2),
)


def _spread(trait: _Trait, photos: Sequence[Shown]) -> tuple[str, str]:
    """Return a trait's mean, and its range if it has one. Sizes in pixels compare with nothing."""
    usable = [photo for photo in photos if photo.unit == "mm" or not trait.needs_scale]
    values = [trait.value(blade) for photo in usable for blade in photo.measures]
    if not values:
        return "", ""
    mean, low, high = (f"{f(values):.{trait.decimals}f}" for f in (fmean, min, max))
    return mean, "" if low == high else f"{low}–{high}"


def compared(groups: Sequence[Sequence[Shown]]) -> dict[str, list[tuple[str, str]]]:
    """Return each trait that some leaves have, with its mean and range in each group of photos."""
    rows = {trait.words: [_spread(trait, photos) for photos in groups] for trait in _TRAITS}
    return {words: cells for words, cells in rows.items() if any(mean for mean, _ in cells)}
