"""Telling shadows from the objects that cast them."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from gaeor_mm.leaves.scene import Thing
from gaeor_mm.leaves.shapes import boxes_of, disc, gaps


def without_shadow(thing: Thing) -> list[Thing]:
    """Return the objects whose shadows made this one with them, or else the thing as it is.

    A shadow is a darker ground of nearly the same hue, and stands out less than what casts it.
    It must also fade, spoil the shape or form a crescent, since a seed may be grey in part.
    """
    scene = thing.scene
    if thing.area < 40:
        return [thing]
    strength = scene.strength[thing.window]
    values = strength[thing.mask > 0]
    rank = int(0.8 * len(values))
    full = float(np.partition(values, rank)[rank])
    weak = (strength < 0.6 * full).view(np.uint8) & thing.mask
    shade = cv2.morphologyEx(weak, cv2.MORPH_OPEN, disc(1), borderValue=0)
    if cv2.countNonZero(shade) < 0.05 * thing.area:
        return [thing]
    hue_kept = scene.chroma[thing.window] < 2 - 0.6 * scene.light[thing.window]
    if cv2.countNonZero(shade & hue_kept) < 0.8 * cv2.countNonZero(shade):
        return [thing]

    shade = cv2.dilate(shade, disc(2)) & weak
    rest = thing.mask - shade
    rest = rest & cv2.dilate((weak == 0).view(np.uint8) & rest, disc(1))
    parts = [Thing.of(part, scene, thing.remnant) for part in thing.within(rest)]
    largest = max((part.area for part in parts), default=0)
    parts = [part for part in parts if part.area > largest / 5]
    area = sum(part.area for part in parts)
    if not 0.25 * thing.area < area < 0.95 * thing.area:
        return [thing]
    edge = sum(part.edge * part.area for part in parts) / area
    solidity = sum(part.solidity * part.area for part in parts) / area
    is_sharper = edge > thing.edge + 0.05
    is_simpler = edge > max(0.6, thing.edge - 0.1) and solidity > thing.solidity + 0.01
    # A hard shadow is the object's own shape, shifted: what shows of it is a crescent.
    crescent = max(thing.within(shade), key=lambda patch: patch.area)
    is_shifted = edge > 0.6 and solidity > max(0.95, thing.solidity) and crescent.solidity < 0.7
    return parts if is_sharper or is_simpler or is_shifted else [thing]


def lit_parts(thing: Thing) -> list[Thing]:
    """Return the objects in a patch that is lighter than the ground, but for their shadows.

    Their light and their shadows' dark cancel, so that the patch as a whole has no contrast.
    """
    scene = thing.scene
    light = scene.light[thing.window]
    lit = (light > 0).view(np.uint8) & thing.mask
    if thing.area < 60 or not 0.35 < cv2.countNonZero(lit) / thing.area < 0.9:
        return []
    shade = Thing.of(max(thing.within(thing.mask - lit), key=lambda patch: patch.area), scene)
    darker, red, yellow = shade.difference
    is_a_shade = -35 < darker < -3 and math.hypot(red, yellow) < 2 - 0.3 * darker
    if not is_a_shade or shade.slenderness < 3.5:
        return []
    lit &= light > 0.4 * cv2.mean(light, lit)[0]
    parts = [Thing.of(patch, scene) for patch in thing.within(lit, thing.area // 10)]
    return parts if all(part.solidity > 0.88 and part.is_shapely for part in parts) else []


def find_fringes(things: Sequence[Thing]) -> set[Thing]:
    """Return the shadows that lie loose beside pale objects, and a JPEG's ripples around any."""
    boxes = boxes_of(things)
    areas = np.array([thing.area for thing in things])
    contrasts = np.array([thing.contrast for thing in things])
    lighter = np.array([thing.difference[0] > 0 for thing in things])
    fringes = set()
    for thing, box in zip(things, boxes.T):
        light, red, yellow = thing.difference
        is_slight = thing.contrast < 2.5 * thing.scene.least and thing.area < 200
        if is_slight and (contrasts[gaps(box, boxes) < 12] > 4 * thing.contrast).any():
            fringes.add(thing)
        if -35 < light < 0 and math.hypot(red, yellow) < 2 - 0.6 * light and thing.solidity < 0.93:
            window, mask = thing.padded(4, thing.scene.region.shape)
            around = cv2.dilate(mask, disc(4))
            casters = np.flatnonzero((gaps(box, boxes) < 4) & lighter & (areas > 1.5 * thing.area))
            if any((around & things[n].seen_in(window)).any() for n in casters.tolist()):
                fringes.add(thing)
    return fringes
