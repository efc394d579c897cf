"""Shapes that rulers, labels, punch holes and uneven light have, and specimens seldom do."""

from collections.abc import Sequence

import cv2
import numpy as np

from gaeor_mm.leaves.scene import RECTANGLE, Thing
from gaeor_mm.leaves.shapes import disc

LINE = 14  # times as long as wide
_MOST_HOLES = 24  # grey discs along one edge, among which punch holes are sought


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


def _bar_of(thing: Thing) -> np.ndarray | None:
    """Return the mask of a straight bar of even width that forms one side of a thing, if any."""
    corners = cv2.approxPolyDP(thing.outline, 1.5, True)[:, 0] @ np.array([1, 1j])
    sides = np.roll(corners, -1) - corners
    longest = np.abs(sides).argmax()
    length = abs(sides[longest])
    if length < max(40, 0.5 * thing.length):
        return None
    rows, columns = np.nonzero(thing.mask)
    places = (columns + 1j * rows - corners[longest]) * length / sides[longest]
    inward = places.imag * np.sign(places.imag.mean())
    reaches = np.zeros(int(length) + 1)
    np.maximum.at(reaches, places.real.clip(0, length).astype(int), inward)
    width = np.quantile(reaches, 0.25)
    if inward.min() < -3 or width > length / 4 or np.mean(np.abs(reaches - width) < 1.5) < 0.4:
        return None
    bar = np.zeros_like(thing.mask)
    bar[rows, columns] = inward < width + 1
    return bar


def off_a_ruler(thing: Thing) -> list[Thing]:
    """Return a ruler and the specimens of another colour that touch it, or else the thing."""
    if thing.length < 40 or thing.solidity > 0.9 or (bar := _bar_of(thing)) is None:
        return [thing]
    rest = cv2.morphologyEx(thing.mask - bar, cv2.MORPH_OPEN, disc(1))
    ruler = Thing.of(max(thing.within(bar), key=lambda patch: patch.area), thing.scene)
    parts = [Thing.of(patch, thing.scene) for patch in thing.within(rest, 30)]
    parts = [part for part in parts if part.is_shapely and part.slenderness < LINE]
    are_others = all(np.linalg.norm(part.colour - ruler.colour) > 15 for part in parts)
    if parts and are_others and looks_made(ruler) and not ruler.is_green:
        return [ruler, *parts]
    return [thing]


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
        if len(discs) > _MOST_HOLES:  # They are seeds, and comparing them all would be slow.
            continue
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
