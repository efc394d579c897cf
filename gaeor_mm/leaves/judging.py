"""Deciding what each object is, by comparing it with the others on its sheet."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gaeor_mm.leaves.clumps import part_touching
from gaeor_mm.leaves.scene import RECTANGLE, SHADOW_EDGE, Thing
from gaeor_mm.leaves.shadows import find_fringes
from gaeor_mm.leaves.shapes import overlapping
from gaeor_mm.leaves.writing import find_codes, find_ticks, find_writing

AT_THE_EDGE = "cut off by the edge"
CLUMP = "a clump"
DISC = "a coin or punch hole"
MADE = "a ruler, label or tape"
SCRAP = "a scrap or speck"
SHADOW = "a shadow or stain"
UNLIKE = "unlike the specimens"
WRITING = "writing"

_LOT = 5  # alike objects, which are specimens whatever else they may look like
_LINE = 14  # times as long as wide
_SPECK = 1 / 150  # of the picture's longer side: 2 mm of an A4 page
_DUST = 1 / 1000  # of a specimen's area; anything smaller is not even listed


class Verdicts(NamedTuple):
    leaves: list[Thing]
    left_out: list[tuple[Thing, str]]


class _Likeness:
    """How far the objects lie from each other in size, shape and colour; under 1 is alike."""

    def __init__(self, things: Sequence[Thing]) -> None:
        self.places = {thing: place for place, thing in enumerate(things)}
        self.sizes = np.log([thing.area for thing in things]) / math.log(2.5)
        shapes = [(math.log(t.slenderness) / 0.5, t.solidity / 0.15) for t in things]
        self.shapes = np.array(shapes).T.copy()
        self.colours = (np.array([thing.colour for thing in things]) / (25, 18, 22)).T.copy()
        self.alike = np.array([self._alike(thing) for thing in things])

    def size(self, thing: Thing) -> np.ndarray:
        return np.abs(self.sizes - self.sizes[self.places[thing]])

    def shape(self, thing: Thing) -> np.ndarray:
        slenderness, solidity = np.abs(self.shapes - self.shapes[:, self.places[thing], None])
        # The solidity of a needle says only how it is bent.
        return slenderness / 1.5 if thing.slenderness > _LINE else np.maximum(slenderness, solidity)

    def colour(self, thing: Thing) -> np.ndarray:
        return np.abs(self.colours - self.colours[:, self.places[thing], None]).max(axis=0)

    def company(self, thing: Thing) -> tuple[int, int]:
        """Return how many objects are like it, and how many are within ten times its area."""
        return np.count_nonzero(self.alike[self.places[thing]]), (self.size(thing) < 2.5).sum()

    def _alike(self, thing: Thing) -> np.ndarray:
        return (self.size(thing) < 1) & (self.shape(thing) < 1) & (self.colour(thing) < 1)


def _is_a_rectangle(thing: Thing) -> bool:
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
    return thing.slenderness > _LINE and is_level and is_straight and not thing.is_plant_coloured


def _looks_made(thing: Thing) -> bool:
    return _is_a_rectangle(thing) or _is_a_rule(thing)


def _is_a_dim_corner(thing: Thing) -> bool:
    """Whether it is only where the light falls off."""
    return thing.rim > 0.2 and thing.contrast < 20 and thing.edge < 0.8


def _punch_holes(things: Sequence[Thing]) -> set[Thing]:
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


def _weight(thing: Thing, company: int, of_its_size: int) -> float:
    """Return how much each pixel of an object counts in choosing the sheet's kind of specimen.

    Args:
        company: How many objects are like it, with itself.
        of_its_size: How many are within a factor of ten of its area. Dust comes in all sizes.
    """
    side = max(thing.scene.region.shape)
    is_alone = company < _LOT
    is_faint = thing.contrast < 2 * thing.scene.least
    if _is_a_dim_corner(thing):
        return 0.0
    if thing.length < max(5, _SPECK * side) and (is_alone or company < 0.7 * of_its_size):
        return 0.0
    if thing.length < _SPECK * side / 2:
        return 0.0
    if is_alone and is_faint and (thing.edge < 0.6 or thing.area < 100):
        return 0.0

    weight = min(thing.edge, 0.8) * min(thing.contrast, 40) * (1 - thing.rim) ** 2
    weight *= 2 if thing.is_plant_coloured else 1
    weight /= 10 if thing.remnant else 1
    if _is_a_rectangle(thing):  # unless it is a needle, a piece of a blade, or a blocky seed
        is_long = thing.slenderness > (4 if thing.is_green else 30)
        if not is_long and (is_alone or thing.hull_squareness > 0.97):
            return 0.0
    if _looks_made(thing):
        return weight if company >= 3 and thing.rim == 0 else weight / 20
    if is_alone and thing.is_disc:
        is_a_hole = company < 3 and thing.length < side / 15 and thing.is_grey
        is_a_coin = company < 2 and 25 < thing.length < side / 5
        return 0.0 if is_a_hole or is_a_coin else weight / 300
    return weight


class _Kind(NamedTuple):
    """The alike objects that count for most on a sheet, and their medians."""

    members: np.ndarray  # a flag for each object
    has_whole_ones: bool  # whether any lies clear of the edge
    area: float
    length: float
    contrast: float
    edge: float
    squareness: float
    slenderness: float

    @property
    def is_a_lot(self) -> bool:
        return np.count_nonzero(self.members) >= _LOT

    @property
    def is_round(self) -> bool:
        return self.slenderness < 1.55 and self.squareness > 0.74


def _main_kind(things: Sequence[Thing], likeness: _Likeness) -> _Kind | None:
    alike = likeness.alike
    weights = np.array([_weight(thing, *likeness.company(thing)) for thing in things])
    if not weights.any():
        return None
    # Less than the area, so that a lot of small seeds outweighs one large stray thing.
    totals = weights * np.array([thing.area for thing in things]) ** 0.7
    support = np.array([totals[row].sum() for row in alike]) + totals / 2
    best = int(np.where(weights > 0, support, 0).argmax())
    members = alike[best] & (weights > weights[alike[best]].max() / 8)
    own = [things[n] for n in np.flatnonzero(members)]
    traits = [(t.area, t.length, t.contrast, t.edge, t.squareness, t.slenderness) for t in own]
    return _Kind(members, any(thing.rim == 0 for thing in own), *np.median(traits, axis=0))


def _is_a_stray_disc(thing: Thing, kind: _Kind, same_colour: bool) -> bool:
    """Whether a disc is a coin or a hole, and not a round specimen among others."""
    ratio = thing.area / kind.area
    if kind.is_round and same_colour and 0.4 < ratio < 2.5:
        return False
    side = max(thing.scene.region.shape)
    if thing.length < max(14, side / 60):  # smaller than any hole or coin
        return False
    if thing.length > 20 and not (kind.is_a_lot and (kind.is_round or kind.length < side / 10)):
        return True
    if kind.is_round:
        return not 1 / 6 < ratio < 3
    is_seed_sized = thing.length < 1.1 * kind.length and 1 / 6 < ratio < 2
    return kind.slenderness > 8 or not is_seed_sized


def _is_a_small_one(
    thing: Thing, ratio: float, shape: float, colour: float, likeness: _Likeness
) -> bool:
    """Whether something far smaller than the specimens is a young one, or a seed of an even lot."""
    side = max(thing.scene.region.shape)
    if thing.edge < 0.6 or thing.contrast < 3 * thing.scene.least or thing.rim > 0:
        return False
    company, of_its_size = likeness.company(thing)
    if company >= max(3 * _LOT, 0.85 * of_its_size) and thing.length > 1.5 * _SPECK * side:
        return thing.solidity > 0.9 and thing.slenderness < 8
    is_related = colour < 0.8 or (thing.is_plant_coloured and thing.length > side / 20)
    return shape < 0.6 and is_related and ratio > 1 / 80 and thing.area > 100


def _reason_at_the_edge(thing: Thing) -> str:
    return MADE if _looks_made(thing) and not thing.is_green else AT_THE_EDGE


def _reason(thing: Thing, kind: _Kind, likeness: _Likeness) -> str | None:
    """Return why an object is not a specimen of the sheet's kind, nor an off-type of it."""
    ratio = thing.area / kind.area
    if kind.is_a_lot and thing.rim > 0.2 and ratio < 0.8:
        return AT_THE_EDGE
    if _is_a_dim_corner(thing):
        return AT_THE_EDGE
    if thing.rim > 0 and _is_a_rectangle(thing) and kind.has_whole_ones:
        return _reason_at_the_edge(thing)
    if kind.members[likeness.places[thing]] and not thing.remnant:
        return None

    shape = likeness.shape(thing)[kind.members].min()
    colour = likeness.colour(thing)[kind.members].min()
    if _looks_made(thing):
        is_a_needle = thing.slenderness > _LINE and (colour < 1 or thing.breadth < 10)
        is_like = is_a_needle or thing.squareness < kind.squareness + 0.08
        if not (is_like and shape < 1 and 1 / 5 < ratio < 5):
            return MADE
    if ratio > 1 / 100 and thing.is_disc and _is_a_stray_disc(thing, kind, colour < 1):
        return DISC
    if thing.rim > 0.1 and (ratio < 1 / 4 or min(colour, shape) > 1 or max(colour, shape) > 2.5):
        return AT_THE_EDGE
    if ratio < 1 / 10:
        return None if _is_a_small_one(thing, ratio, shape, colour, likeness) else SCRAP
    if colour > 1 and thing.squareness > max(0.84 + 0.4 / thing.breadth, kind.squareness + 0.06):
        return MADE
    is_a_twin = shape < 0.7 and 0.3 < ratio < 3 and thing.edge > 0.5 and thing.rim < 0.1
    if is_a_twin and (thing.solidity > 0.9 or thing.edge > 0.75):
        return None
    if thing.remnant:
        return SHADOW
    if thing.contrast < 0.4 * kind.contrast:
        is_alike = shape < 1.5 and (0.15 if kind.is_a_lot else 0.3) < ratio < 4
        return None if is_alike and thing.edge > 0.65 and thing.rim < 0.1 else SHADOW
    if colour <= 1:
        return None
    if thing.edge < (0.55 if thing.solidity > 0.95 else 0.8 * min(kind.edge, 0.9)):
        return SHADOW
    is_small = ratio < 1 / 5 and thing.length < kind.length / 2
    is_large = kind.is_a_lot and ratio > 8 and thing.solidity > 0.9
    is_short = kind.slenderness > _LINE and thing.length < kind.length / 3
    is_a_line = thing.slenderness > 10 * kind.slenderness
    return UNLIKE if shape > 1 and (is_small or is_large or is_short or is_a_line) else None


def _reason_alone(thing: Thing) -> str:
    """Return what an object is on a sheet that has no specimen."""
    if _looks_made(thing):
        return MADE
    return DISC if thing.is_disc else SCRAP


def _is_dust(thing: Thing, kind: _Kind | None) -> bool:
    """Whether an object is too slight to be worth listing."""
    if thing.area < 8 or (thing.edge <= SHADOW_EDGE and thing.contrast < 2 * thing.scene.least):
        return True
    if _is_a_dim_corner(thing) and thing.contrast < 3 * thing.scene.least:
        return True
    if kind is None:
        return False
    is_slight = thing.rim > 0 or thing.contrast < 0.4 * kind.contrast or thing.slenderness > 5
    return thing.area < kind.area * (1 / 50 if is_slight else _DUST)


def _reasons(things: Sequence[Thing]) -> tuple[dict[Thing, str], _Kind | None]:
    """Return the reason for each object that is no specimen, and the kind of those that are."""
    side = max(things[0].scene.region.shape)
    reasons = dict.fromkeys(find_writing(things), WRITING)
    reasons |= dict.fromkeys(find_ticks(things, side) | find_codes(things, side), MADE)
    reasons |= dict.fromkeys(_punch_holes(things), DISC)
    reasons |= dict.fromkeys(find_fringes(things), SHADOW)
    reasons |= {thing: SHADOW for thing in things if thing.edge <= SHADOW_EDGE}
    reasons |= {thing: _reason_at_the_edge(thing) for thing in things if thing.hugs_the_rim}
    rest = [thing for thing in things if thing not in reasons]
    if not rest:
        return reasons, None
    likeness = _Likeness(rest)
    kind = _main_kind(rest, likeness)
    for thing in rest:
        if reason := _reason(thing, kind, likeness) if kind else _reason_alone(thing):
            reasons[thing] = reason
    kept = [thing for thing in rest if thing not in reasons]
    labels = [thing for thing, why in reasons.items() if why == MADE]
    for label, marks in zip(labels, overlapping(labels, kept)):
        reasons |= {mark: WRITING for mark in marks if mark.area < label.area / 20}
    return reasons, kind


def judge(things: Sequence[Thing]) -> Verdicts:
    """Return the specimens among a picture's objects, and each other object with its reason."""
    if not things:
        return Verdicts([], [])
    reasons, kind = _reasons(things)
    kept = [thing for thing in things if thing not in reasons]
    leaves, clumps = part_touching(kept)
    reasons |= dict.fromkeys(clumps, CLUMP)
    if parts := set(leaves) - set(kept):  # What touched a specimen need not be one.
        again, _ = _reasons(leaves)  # Amid a cluster, no outline is sharp.
        reasons |= {part: why for part, why in again.items() if part in parts and why != SHADOW}
        leaves = [leaf for leaf in leaves if leaf not in reasons]
    return Verdicts(leaves, [(t, why) for t, why in reasons.items() if not _is_dust(t, kind)])
