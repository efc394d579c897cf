"""Paper, trays and plates that lie on the ground, and are a ground for other things."""

import cv2
import numpy as np

from gaeor_mm.leaves.ground import Ground, fit_ground
from gaeor_mm.leaves.judging import WRITING, judge
from gaeor_mm.leaves.scene import RECTANGLE, Thing
from gaeor_mm.leaves.shapes import disc


def _has_four_sides(thing: Thing) -> bool:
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
    if thing.area < scene.size / 25:
        return None
    is_made = _has_four_sides(thing)
    if not is_made:
        if not _is_pale_along_its_edge(thing):
            return None
        is_made = thing.is_disc and thing.area > scene.size / 6
    region = cv2.erode(thing.filled(scene.region.shape), disc(3)) & scene.region
    ground = fit_ground(scene.lab, region)
    return ground if _holds_things(thing, ground, is_made) else None


def holds_specimens(things: list[Thing]) -> bool:
    """Whether the things on a paper are more than its print, or a seed's own spots and shading."""
    leaves, left_out = judge(things)
    clear = [leaf for leaf in leaves if leaf.edge > 0.5 and leaf.rim < 0.25]
    if not clear:
        return False
    scene = clear[0].scene
    if scene.size > scene.region.size / 4:
        return True
    written = sum(thing.area for thing, why in left_out if why == WRITING)
    return sum(leaf.area for leaf in clear) > max(written, scene.size / 20)
