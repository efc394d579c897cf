"""A first look at each picture of a data set: its fingerprint, and the objects that it holds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gaeor_mm.errors import InputError
from gaeor_mm.leaves import VERSION
from gaeor_mm.scans.cache import Arrays, remembered
from gaeor_mm.scans.fingerprints import KIND, PHOTO, fingerprint, with_leaves
from gaeor_mm.scans.images import DRAFT_SIDE, opened
from gaeor_mm.scans.preprocess import are_leaves_on_a_ground
from gaeor_mm.utils.threads import read_each

_SIZE = 48  # of the cut-outs, of which only the boxes and traits are wanted


class Survey(NamedTuple):
    fingerprint: np.ndarray
    traits: np.ndarray | None = None  # a row for each leaf; None if leaves were not looked for
    left_out: Sequence[str] = ()  # the reason for each other object


Reading = Survey | InputError  # an image's survey, or why it has none


def survey(path: str) -> Survey:
    """Return a file's survey with its leaves, which are found once and then kept in the cache."""

    def work() -> tuple[Arrays, bool]:
        from gaeor_mm.leaves.cutting import cut_sheet

        with opened(path, at_least=DRAFT_SIDE) as image:
            sheet = cut_sheet(image, _SIZE)
            row = with_leaves(fingerprint(path, image), image, [leaf.box for leaf in sheet.leaves])
        traits = np.array([leaf.traits for leaf in sheet.leaves], np.float32)
        return [row, traits, np.array([item.reason for item in sheet.left_out], str)], True

    row, traits, reasons = remembered(path, f"survey-{VERSION}", work)
    return Survey(row, traits, reasons.tolist())


def _as_photo(path: str) -> Survey:
    row = fingerprint(path).copy()
    row[KIND] = PHOTO
    return Survey(row)


def read_surveys(paths: Sequence[str], among: Sequence[str] | None = None) -> list[Reading]:
    """Survey each file. Leaves are looked for only in a data set of leaves on a ground.

    Args:
        paths: The images.
        among: All of the data set's images, if ``paths`` are a share of them.
    """
    read = survey if are_leaves_on_a_ground(among or paths) else _as_photo
    return list(read_each(read, paths, "Checking"))
