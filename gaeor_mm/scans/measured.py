"""The measures of a file's leaves, and their means and spreads by class."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from gaeor_mm.errors import InputError
from gaeor_mm.leaves import VERSION
from gaeor_mm.leaves.cutting import MEASURED, cut_found, specimens_of
from gaeor_mm.leaves.finding import Findings, Picture
from gaeor_mm.leaves.leaf import Sheet
from gaeor_mm.leaves.measuring import Blade, Measures, measure
from gaeor_mm.leaves.scale import Scale, given_scale
from gaeor_mm.scans.cache import Arrays, remembered
from gaeor_mm.scans.catalog import Sample
from gaeor_mm.scans.resolution import scale_of
from gaeor_mm.scans.sheets import with_findings
from gaeor_mm.scans.tables import Cell
from gaeor_mm.utils.threads import read_each

_PREVIEW = 1600  # pixels along the longer side, at most
_SIDES = (512, 256, 128)  # of the cut-outs: the largest for which all have at most
_MOST_PIXELS = 30 * 512**2


class Measured(NamedTuple):
    sheet: Sheet
    blades: list[Blade]  # one for each leaf
    scale: Scale
    preview: Image.Image  # the picture, no larger than a screen
    full_size: tuple[int, int]


def measure_file(path: str, scale: Scale | None = None) -> Measured:
    """Find, cut out and measure the leaves of an image file.

    Args:
        path: The image.
        scale: That of the picture, in place of what the file states.
    """

    def measured(picture: Picture, found: Findings) -> Measured:
        own = scale or scale_of(picture.image)
        count = len(found.leaves)
        size = next((side for side in _SIDES if count * side**2 <= _MOST_PIXELS), _SIDES[-1])
        sheet = cut_found(picture, found, size, true_colours=True)
        blades = [
            measure(specimen, leaf.axis or (0, -1), own.pixel)
            for leaf, specimen in zip(sheet.leaves, specimens_of(picture, found), strict=True)
        ]
        side = min(_PREVIEW, max(picture.image.size))
        preview = ImageOps.contain(picture.image, (side, side), Image.Resampling.BILINEAR)
        return Measured(sheet, blades, own, preview, picture.full_size)

    return with_findings(path, MEASURED[1], measured)


def rounded(value: float) -> float:
    """Return a measure with five significant digits, and at most four decimals."""
    return round(float(f"{value:.5g}"), 4)


def class_measures(
    samples: Sequence[Sample], dpi: float | None = None
) -> tuple[list[str], list[list[Cell]]]:
    """Return the header and rows of a table of each class's means and standard deviations.

    A class has a row for each unit that its pictures are measured in. Images that can't be read
    or have no leaf count for nothing, and one leaf has no standard deviation.

    Args:
        samples: The labelled images.
        dpi: The resolution of all of them, in place of what their files state.
    """
    given = None if dpi is None else given_scale(dpi)

    def read(path: str) -> Arrays:
        def work() -> tuple[Arrays, bool]:
            found = measure_file(path, given)
            values = np.array([blade.measures for blade in found.blades], float)
            return [values, np.array([found.scale.unit])], True

        return remembered(path, f"measures-{VERSION}-{dpi}", work)

    distinct = list(dict.fromkeys((sample.label, sample.path) for sample in samples))
    readings = read_each(read, [path for _, path in distinct], "Measuring")
    images = defaultdict(list)
    for (label, _), reading in zip(distinct, readings):
        if not isinstance(reading, InputError) and len(reading[0]):
            images[label, str(reading[1][0])].append(reading[0])

    header = ["label", "unit", "images", "leaves"]
    header += [f"{name}_{part}" for name in Measures._fields for part in ("mean", "sd")]
    rows = []
    for (label, unit), own in sorted(images.items()):
        leaves = np.concatenate(own)
        row: list[Cell] = [label, unit, len(own), len(leaves)]
        for values in leaves.T:
            row.append(rounded(values.mean()))
            row.append(rounded(values.std(ddof=1)) if len(values) > 1 else "")
        rows.append(row)
    return header, rows
