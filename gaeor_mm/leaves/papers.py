"""Paper, trays and plates that lie on the ground, and are a ground for other things."""

import cv2
import numpy as np

from gaeor_mm.leaves.clutter import LINE, looks_made
from gaeor_mm.leaves.ground import Ground, fit_ground
from gaeor_mm.leaves.judging import WRITING, judge
from gaeor_mm.leaves.kinds import LOT
from gaeor_mm.leaves.scene import RECTANGLE, Thing
from gaeor_mm.leaves.shapes import Patch, disc, patches

_CARD = 3  # times as long as wide, at most, is a small paper that is no ruler or tape


def _has_four_sides(thing: Patch) -> bool:
    hull = cv2.convexHull(thing.outline)
    corners = cv2.approxPolyDP(hull, 0.01 * cv2.arcLength(hull, True), True)
    return (len(corners) == 4 and thing.solidity > 0.9) or thing.squareness > RECTANGLE


def _is_pale_along_its_edge(thing: Thing) -> bool:
    outer, inner = (cv2.erode(thing.mask, disc(radius), borderValue=0) for radius in (2, 4))
    light, red, yellow, _ = cv2.mean(thing.scene.lab[thing.window], outer - inner)
    return bool(light > 80 and np.hypot(red, yellow) < 8)


def _holds_things(thing: Thing, ground: Ground, is_made: bool) -> bool:
    """Whether anything lies on it. The bays and holes of a white leaf only show the table."""
    difference = ground.difference(thing.scene.lab)[thing.window]
    stands_out = (
        cv2.transform(difference**2, np.array([[0.36, 1, 1]])) > (8 if is_made else 15) ** 2
    )
    marks = stands_out.view(np.uint8) & ground.region[thing.window]
    if not is_made:
        marks &= cv2.erode(thing.scene.strong[thing.window], disc(2))
    return cv2.countNonZero(marks) > thing.area / (5000 if is_made else 200)


def as_paper(thing: Thing) -> Ground | None:
    """Return the ground that a thing makes, if it is a sheet or a plate with something on it."""
    scene = thing.scene
    if thing.area < scene.size / 150 or thing.breadth < 20:
        return None
    is_made = _has_four_sides(thing)
    if thing.area < scene.size / 25 and not (is_made and thing.slenderness < _CARD):
        return None
    if not is_made:
        if not _is_pale_along_its_edge(thing):
            return None
        is_made = thing.is_disc and thing.area > scene.size / 6
    region = cv2.erode(thing.filled(scene.region.shape), disc(3)) & scene.region
    ground = fit_ground(scene.lab, region)
    return ground if _holds_things(thing, ground, is_made) else None


def _is_no_ink(thing: Thing) -> bool:
    """Whether it is green or plump, and has a plant's colour that its paper has not lent it."""
    own = thing.colour[1:]
    paper = own - thing.difference[1:]
    lent = paper * np.clip(own @ paper / (paper @ paper + 1), 0, 1)
    is_its_own = thing.is_plant_coloured and np.linalg.norm(own - lent) > 12
    return bool(is_its_own and (thing.is_green or thing.solidity > 0.9))


def _lie_on_a_card(clear: list[Thing], paper: Patch) -> bool:
    """Whether their paper is a card, and they have a plant's colour or are a lot of plump seeds."""
    if not _has_four_sides(paper) or paper.slenderness > _CARD:
        return False
    grown = [thing for thing in clear if not looks_made(thing)]
    seeds = [thing for thing in grown if thing.solidity > 0.92 and thing.slenderness < 5]
    is_a_lot = len(seeds) >= max(LOT, 0.8 * len(clear))
    return is_a_lot or sum(map(_is_no_ink, grown)) > len(clear) / 2


def holds_specimens(things: list[Thing]) -> bool:
    """Whether the things on a paper are more than its print, or a seed's own spots and shading."""
    leaves, left_out = judge(things)
    clear = [leaf for leaf in leaves if leaf.edge > 0.5 and leaf.rim < 0.25]
    if not clear:
        return False
    scene = clear[0].scene
    if scene.size > scene.region.size / 4:
        return True
    paper = max(patches(scene.region, 1), key=lambda patch: patch.area)
    if paper.slenderness > _CARD:  # A ruler's ticks are many, and may be joined in a comb.
        clear = [leaf for leaf in clear if leaf.radius > 2.1 and leaf.slenderness < LINE]
    written = sum(thing.area for thing, why in left_out if why == WRITING)
    area = sum(leaf.area for leaf in clear)
    if area <= written:
        return False
    if area > scene.size / 20 and scene.size > scene.region.size / 30:
        return True
    return len(left_out) <= len(clear) and _lie_on_a_card(clear, paper)
