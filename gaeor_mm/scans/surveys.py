"""A first look at each picture of a data set: its fingerprint, and the objects that it holds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gaeor_mm.errors import InputError
from gaeor_mm.leaves import VERSION
from gaeor_mm.scans.cache import Arrays, remembered
from gaeor_mm.scans.fingerprints import KIND, PHOTO, fingerprint, with_leaves
from gaeor_mm.scans.images import DRAFT_SIDE, opened, shrinkage
from gaeor_mm.scans.preprocess import are_leaves_on_a_ground
from gaeor_mm.utils.threads import read_each

_SIZE = 48  # of the cut-outs, of which only the boxes and traits are wanted


class Survey(NamedTuple):
    fingerprint: np.ndarray
    traits: np.ndarray | None = None  # a row for each leaf; None if leaves were not looked for
    left_out: Sequence[str] = ()  # the reason for each other object
    too_many: bool = False  # whether it has more objects than the finder takes


Reading = Survey | InputError  # an image's survey, or why it has none


def _whole_only(path: str) -> np.ndarray:
    row = fingerprint(path).copy()
    row[KIND] = PHOTO
    return row


def _with_leaves(path: str) -> Arrays:
    """Return a file's fingerprint, its leaves' traits, and the reasons for its other objects."""
    from gaeor_mm.leaves.cutting import cut_sheet
    from gaeor_mm.leaves.objects import TooManyError
    from gaeor_mm.scans.sheets import read_sheet

    try:
        with opened(path, at_least=DRAFT_SIDE) as image:
            row = fingerprint(path, image)
            shrunk = shrinkage(image)
            grey = image.convert("L")
            sheet = cut_sheet(image, _SIZE) if shrunk == 1 else None
        sheet = sheet or read_sheet(path, _SIZE)  # Small seeds may need more of a JPEG decoded.
    except TooManyError:
        return [_whole_only(path)]
    boxes = np.array([leaf.box for leaf in sheet.leaves]) / shrunk
    traits = np.array([leaf.traits for leaf in sheet.leaves], np.float32)
    reasons = np.array([item.reason for item in sheet.left_out], str)
    return [with_leaves(row, grey, boxes), traits, reasons]


def survey(path: str) -> Survey:
    """Return a file's survey with its leaves, which are found once and then kept in the cache."""
    row, *objects = remembered(path, f"survey-{VERSION}", lambda: (_with_leaves(path), True))
    if not objects:
        return Survey(row, too_many=True)
    return Survey(row, objects[0], objects[1].tolist())


def _as_photo(path: str) -> Survey:
    return Survey(_whole_only(path))


def read_surveys(paths: Sequence[str], among: Sequence[str] | None = None) -> list[Reading]:
    """Survey each file. Leaves are looked for only in a data set of leaves on a ground.

    Args:
        paths: The images.
        among: All of the data set's images, if ``paths`` are a share of them.
    """
    read = survey if are_leaves_on_a_ground(among or paths) else _as_photo
    return list(read_each(read, paths, "Checking"))
