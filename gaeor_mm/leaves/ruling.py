"""The lines of ruled and squared paper, which belong to the ground."""

import cv2
import numpy as np

from gaeor_mm.leaves.shapes import disc, filled_outlines, outlines_of

_FEWEST = 4  # lines across the page


def find_ruling(
    difference: np.ndarray, stands_out: np.ndarray, region: np.ndarray, zoom: int
) -> np.ndarray | None:
    """Return the mask of thin level or upright lines that cross the whole region, if it is ruled.

    Args:
        difference: Each pixel's L*a*b* less the ground's.
        stands_out: The mask of all that differs from the ground.
        region: The mask of the ground's extent.
        zoom: How many times finer the masks are than the first look.
    """
    _, _, width, height = cv2.boundingRect(region)
    crossing = []
    for outline in outlines_of(stands_out):
        _, _, across, down = cv2.boundingRect(outline)
        if across > 0.85 * width or down > 0.85 * height:
            crossing.append(outline)
    if not crossing:
        return None
    own = np.zeros_like(stands_out)
    for patch in filled_outlines(crossing, 1):
        own[patch.window] |= patch.mask & stands_out[patch.window]
    thin = own - cv2.morphologyEx(own, cv2.MORPH_OPEN, disc(2 + zoom))
    if cv2.countNonZero(thin) < _FEWEST * min(width, height):
        return None
    wide = cv2.dilate(thin, disc(1))  # so that a line may slant a little
    level, upright = (
        cv2.morphologyEx(wide, cv2.MORPH_OPEN, np.ones(shape, np.uint8))
        for shape in ((1, 21 * zoom), (21 * zoom, 1))
    )
    crossed = (
        np.median(np.count_nonzero(level[1:] > level[:-1], axis=0)[region.any(axis=0)]),
        np.median(np.count_nonzero(upright[:, 1:] > upright[:, :-1], axis=1)[region.any(axis=1)]),
    )
    if max(crossed) < _FEWEST:
        return None
    # A stalk is as thin, but of another colour.
    colours = difference[thin > 0]
    ink = np.median(colours, axis=0)
    thin[thin > 0] = colours @ ink > 0.5 * np.linalg.norm(colours, axis=1) * np.linalg.norm(ink)
    return thin
