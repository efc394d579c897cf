"""Shapes that rulers, labels, punch holes and uneven light have, and specimens seldom do."""

from collections.abc import Sequence

import numpy as np

from gaeor_mm.leaves.scene import RECTANGLE, Thing

LINE = 14  # times as long as wide


def is_a_rectangle(thing: Thing) -> bool:
    """Whether it fills the least rectangle around it, corners and all."""
    # A few pixels make any small blob look square.
    slack = 0.4 / thing.breadth
    fills_its_hull = thing.solidity > (0.7 if thing.slenderness > 4 else 0.9)
    if thing.breadth > 10 and fills_its_hull and thing.hull_squareness > 0.93 + slack:
        return True
    return thing.squareness > RECTANGLE + slack and thing.length > 8


def _is_a_rule(thing: Thing) -> bool:
    """Whether it is a straight grey line along the frame, such as a scale bar or a page's edge."""
    is_level = min(thing.mask.shape) < 0.12 * thing.length
    is_straight = thing.squareness > 0.45
    return thing.slenderness > LINE and is_level and is_straight and not thing.is_plant_coloured


def looks_made(thing: Thing) -> bool:
    return is_a_rectangle(thing) or _is_a_rule(thing)


def is_a_dim_corner(thing: Thing) -> bool:
    """Whether it is only where the light falls off."""
    return thing.rim > 0.2 and thing.contrast < 20 and thing.edge < 0.8


def punch_holes(things: Sequence[Thing]) -> set[Thing]:
    """Return two to four equal grey discs that are centred in a line along one edge."""
    height, width = things[0].scene.region.shape
    side = max(height, width)
    grey = [t for t in things if side / 100 < t.length < side / 25 and t.is_grey]
    holes: set[Thing] = set()
    for axis, end in ((0, 0), (0, width), (1, 0), (1, height)):
        discs = [t for t in grey if abs(t.centre[axis] - end) < side / 12 and t.is_disc]
        for first in discs:
            equal = [t for t in grey if abs(t.area / first.area - 1) < 0.12 and t.is_disc]
            equal = [t for t in equal if abs(t.colour[0] - first.colour[0]) < 8]
            row = [t for t in equal if abs(t.centre[axis] - first.centre[axis]) < t.length / 4]
            places = np.array([t.centre[1 - axis] for t in row]) / (height, width)[axis]
            is_centred = np.abs(np.sort(places) + np.sort(places)[::-1] - 1).max() < 0.05
            is_rare = len(equal) - len(row) <= len(things) / 10
            if 2 <= len(row) <= 4 and is_centred and is_rare and np.ptp(places) > 0.2:
                holes.update(row)
    return holes
