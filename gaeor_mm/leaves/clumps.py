"""Parting specimens that touch, and knowing those that overlap."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from gaeor_mm.leaves.scene import Thing
from gaeor_mm.leaves.shapes import Patch, depth, disc, patches, without_stalks

_MOST_NOTCHES = 60  # A patch with more is a heap, which cannot be parted.
_LARGE_LOT = 15  # smooth things, over which they are a lot however they vary


class _Usual(NamedTuple):
    """The medians of the specimens that lie alone."""

    area: float
    solidity: float
    radius: float
    colours: np.ndarray  # (N, 3): not a median, as off-types have other colours

    def admits(self, part: Patch) -> bool:
        return 0.55 < part.area / self.area < 1.5 and part.solidity > self.solidity - 0.06


def _corners(patch: Patch, radius: float, side: int, widest: float) -> list[np.ndarray]:
    """Return the sharp turns of the outline, in order along it.

    Args:
        radius: Half the width of one specimen. Smaller turns are teeth.
        side: 1 for turns inwards, and -1 for turns outwards.
        widest: The widest angle that counts, in degrees.
    """
    points = patch.outline[:, 0]
    reach = max(3, round(0.7 * radius))
    if len(points) < 4 * reach:
        return []
    back = np.roll(points, reach, axis=0) - points
    ahead = np.roll(points, -reach, axis=0) - points
    cross = back[:, 0] * ahead[:, 1] - back[:, 1] * ahead[:, 0]
    angles = np.arctan2(-side * cross, (back * ahead).sum(axis=1)) % (2 * math.pi)
    places = []
    while angles.min() < math.radians(widest):
        places.append(int(angles.argmin()))
        angles[np.arange(places[-1] - 2 * reach, places[-1] + 2 * reach) % len(points)] = math.pi
    return list(points[sorted(places)])


def _notches(patch: Patch, radius: float) -> list[np.ndarray]:
    """Return where the outline turns sharply inwards, as it does where two things meet."""
    return _corners(patch, radius, 1, 145)


def _tips(patch: Patch, radius: float) -> list[np.ndarray]:
    return _corners(patch, radius, -1, 110)


def _cut(patch: Patch, start: np.ndarray, end: np.ndarray) -> list[Patch]:
    mask = cv2.line(patch.mask.copy(), start.tolist(), end.tolist(), 0, 1, cv2.LINE_4)
    return patch.within(mask, max(4, patch.area // 200))


def _at_notches(patch: Patch, usual: _Usual) -> list[Patch] | None:
    """Return the patch cut from notch to notch into usual specimens, if that can be done."""
    if usual.admits(patch):
        return [patch]
    notches = _notches(patch, usual.radius)
    if len(notches) > _MOST_NOTCHES:
        return None
    pairs = sorted(itertools.combinations(notches, 2), key=lambda pair: math.dist(*pair))
    for start, end in pairs[:8]:
        if math.dist(start, end) > usual.area**0.5:  # One lies over the other.
            break
        halves = _cut(patch, start, end)
        if len(halves) == 2 and min(half.area for half in halves) > 0.55 * usual.area:
            first, second = (_at_notches(half, usual) for half in halves)
            return first + second if first and second else None
    return None


def _around_cores(patch: Patch, depths: np.ndarray, neck: float, least: float) -> list[Patch]:
    """Return the patch shared out among its cores, which lie deeper than ``neck``.

    A core that is nowhere deeper than ``least`` is a tooth or a stalk, and gets no share.
    """
    _, cores = cv2.connectedComponents((depths > neck).view(np.uint8))
    deep = np.unique(cores[depths > least])
    if not 2 <= len(deep) <= _MOST_NOTCHES:
        return [patch]
    outside = (~np.isin(cores, deep)).view(np.uint8)
    _, nearest = cv2.distanceTransformWithLabels(outside, cv2.DIST_L2, 3)
    shares = [patch.mask & (nearest == label) for label in range(1, len(deep) + 1)]
    return [max(patch.within(share), key=lambda part: part.area) for share in shares]


def _at_necks(patch: Patch) -> list[Patch]:
    """Return the patch cut at each place where it narrows to a third of its width."""
    if patch.solidity > 0.95:
        return [patch]
    return _around_cores(patch, depth(patch.mask), 0.35 * patch.radius, 0.6 * patch.radius)


def _at_seams(thing: Thing, usual: _Usual) -> list[Patch] | None:
    """Return a cluster as usual specimens, by the gaps that show between and within them."""
    depths = depth(thing.body)
    for level in (0.4, 0.55, 0.7, 0.8):
        parts = _around_cores(thing, depths, level * usual.radius, level * usual.radius)
        if len(parts) > 1 and all(map(usual.admits, parts)):
            return parts
    return None


def _lie_apart(whole: Patch, blades: Sequence[Patch], usual: _Usual | None) -> bool:
    """Whether the blades are leaves that touch, and not the lobes or leaflets of one."""
    smallest = min(blade.area for blade in blades)
    if usual:  # They are like the other leaves, and too large or too indented for one.
        is_odd = whole.area > 1.2 * usual.area or usual.solidity > 0.9
        return smallest > 0.3 * usual.area and is_odd
    # They are broad, and overlap where a stalk would be thin.
    broad = all(blade.slenderness < 2.2 for blade in blades)
    core = (depth(whole.mask) > max(2.0, 0.05 * whole.radius)).view(np.uint8)
    return broad and len(patches(core, smallest // 4)) == 1


def _halves(thing: Thing) -> tuple[list[Thing], list[np.ndarray]] | None:
    """Return the two smooth bodies that a thing is made of, if it is, and the notches between."""
    if not 0.6 < thing.solidity < 0.96 or thing.radius < 4:
        return None
    blade = cv2.morphologyEx(thing.mask, cv2.MORPH_OPEN, disc(max(1, round(thing.radius / 12))))
    body = max(thing.within(blade), key=lambda patch: patch.area)
    notches = _notches(body, thing.radius / 2)
    if len(notches) == 1:  # Where the bases overlap, the second is shallow.
        notches = _notches(body, thing.radius / 6)
    if len(notches) != 2 or body.solidity > 0.95:
        return None
    halves = [Thing.of(half, thing.scene) for half in _cut(body, *notches)]
    if len(halves) != 2 or min(half.solidity for half in halves) < 0.93:
        return None
    small, large = sorted(half.area for half in halves)
    return (halves, notches) if small > 0.5 * large else None


def _mirror_likeness(halves: list[Thing], notches: list[np.ndarray]) -> float:
    """Return how nearly the halves reach equally far along the line between them, from 0 to 1."""
    along = (notches[1] - notches[0]) / math.dist(*notches)
    places = [(half.outline[:, 0] + (half.left, half.top)) @ along for half in halves]
    starts = [own.min() for own in places]
    ends = [own.max() for own in places]
    return float((min(ends) - max(starts)) / (max(ends) - min(starts)))


def _as_a_pair(thing: Thing, smooth: list[Thing]) -> list[Patch] | None:
    """Return a thing as it is, or as two that touch, or None for two that overlap.

    A leaf of two lobes has the same shape, but it has one colour, one stalk, a round base and a
    mirror line, and no single ``smooth`` leaf beside it is like one of its halves.
    """
    if not (found := _halves(thing)):
        return [thing]
    halves, notches = found
    if math.dist(*notches) < 0.55 * min(half.breadth for half in halves):
        return [*halves]
    if min(half.slenderness for half in halves) < 1.6:
        return [thing]
    signs = [
        math.dist(halves[0].colour, halves[1].colour) > 8,
        len(thing.within(thing.mask - without_stalks(thing.mask), 4)) > 1,
        len(_tips(thing, thing.radius / 3)) == 4,
        _mirror_likeness(halves, notches) < 0.85,
        any(0.8 < other.area / halves[0].area < 1.6 for other in smooth),
    ]
    return None if any(signs) else [thing]


def _usual(singles: list[Thing]) -> _Usual | None:
    if not singles:
        return None
    some = singles[:: max(1, len(singles) // 40)]
    area, solidity, radius = np.median([(s.area, s.solidity, s.radius) for s in some], axis=0)
    return _Usual(area, solidity, radius, np.array([single.colour for single in singles]))


def _are_a_lot(smooth: list[Thing], out_of: int) -> bool:
    """Whether the smooth things are so many and so alike that a notched one must be several."""
    if len(smooth) < max(3, out_of / 3):
        return False
    low, high = np.quantile([(s.area, s.slenderness) for s in smooth], [0.25, 0.75], axis=0)
    return len(smooth) > _LARGE_LOT or (
        len(smooth) > out_of / 2 and bool((high < 1.35 * low).all())
    )


def _by_colour(thing: Thing, notches: list[np.ndarray]) -> list[Patch] | None:
    """Return the thing cut at its narrowest neck, if the two sides are of unlike colours."""
    start, end = min(itertools.combinations(notches, 2), key=lambda pair: math.dist(*pair))
    halves: list[Patch] = _cut(thing, start, end)
    if len(halves) != 2 or math.dist(start, end) > min(half.area for half in halves) ** 0.5:
        return None
    first, second = (Thing.of(half, thing.scene).colour for half in halves)
    return halves if math.dist(first, second) > 30 else None


def _among_smooth(thing: Thing, smooth: _Usual) -> list[Patch] | None:
    """Return the specimens that make up a thing among smooth ones, or None for a clump."""
    if thing.area < 1.3 * smooth.area or thing.solidity > smooth.solidity - 0.04:
        return [thing]
    notches = _notches(thing, smooth.radius)
    is_as_thick = 0.7 * smooth.radius < thing.radius < 2.5 * smooth.radius + 1
    has_their_colour = np.linalg.norm(smooth.colours - thing.colour, axis=1).min() < 25
    if len(notches) < 2:  # Two seeds that meet at an angle have one notch.
        is_bent = thing.area > 1.5 * smooth.area and thing.solidity < smooth.solidity - 0.1
        is_in_a_lot = len(smooth.colours) > _LARGE_LOT and is_as_thick and has_their_colour
        return None if notches and is_bent and is_in_a_lot else [thing]
    parts = _at_seams(thing, smooth) or _at_notches(thing, smooth)
    if parts and 1 < len(parts) < thing.area / (0.8 * smooth.area):  # or else they overlap
        return parts
    is_lobed = len(notches) > 2.5 * round(thing.area / smooth.area + 0.3)
    is_a_heap = thing.area > 10 * smooth.area and len(notches) >= 8
    is_a_clump = has_their_colour and (is_a_heap or (is_as_thick and not is_lobed))
    return _by_colour(thing, notches) or (None if is_a_clump else [thing])


def part_touching(things: list[Thing]) -> tuple[list[Thing], list[Thing]]:
    """Return the single specimens among ``things``, and the clumps that cannot be parted."""
    cuts = [_at_necks(thing) if thing.slenderness < 25 else [thing] for thing in things]
    singles = [thing for thing, blades in zip(things, cuts) if len(blades) == 1]
    usual = _usual(singles)
    unnotched = [s for s in singles if s.solidity > 0.95 or not _notches(s, s.radius)]
    smooth = _usual(unnotched) if _are_a_lot(unnotched, len(things)) else None

    parted: list[Thing] = []
    clumps = []
    for thing, blades in zip(things, cuts):
        if len(blades) == 1 or not _lie_apart(thing, blades, usual):
            blades = [thing]
        for blade in blades:
            own = thing if blade is thing else Thing.of(blade, thing.scene)
            parts = _among_smooth(own, smooth) if smooth else _as_a_pair(own, unnotched)
            if parts:
                parted += [own if part is own else Thing.of(part, thing.scene) for part in parts]
            else:
                clumps.append(own)
    return parted, clumps
