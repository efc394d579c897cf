"""Every object that stands out from a ground, each with its best outline."""

from collections.abc import Sequence

import cv2
import numpy as np

from gaeor_mm.errors import InputError
from gaeor_mm.leaves.clutter import looks_made, off_a_ruler
from gaeor_mm.leaves.scene import SHADOW_EDGE, Scene, Thing
from gaeor_mm.leaves.shadows import lit_parts, without_shadow
from gaeor_mm.leaves.shapes import Patch, disc, filled_outlines, outlines_of, overlapping
from gaeor_mm.leaves.writing import is_a_letter

MOST_LEAVES = 2000
_MOST_EXAMINED = 3000  # Any others are smaller than all these, and are the ground's own grain.
_LEAST_AREA = 4  # pixels
_SMALL = 30  # pixels, below which an object has too few to choose among outlines


class TooManyError(InputError):
    """A picture has more specimens than the finder takes."""

    def __init__(self, message: str = "") -> None:
        usual = (
            f"has over {MOST_LEAVES:,} objects, which is the limit; spread them over more sheets"
        )
        super().__init__(message or usual)


def _things(scene: Scene, outlines: Sequence[np.ndarray], least_area: int) -> list[Thing]:
    if len(outlines) > _MOST_EXAMINED:
        outlines = sorted(outlines, key=cv2.contourArea)[-_MOST_EXAMINED:]
    return [Thing.of(patch, scene) for patch in filled_outlines(outlines, least_area)]


def _are_a_pattern(scene: Scene, dots: list[np.ndarray], largest: np.ndarray) -> bool:
    """Whether the dots are a mat's own: grey, evenly spaced, and around a far larger leaf."""
    from scipy.spatial import KDTree  # which is slow to import, and seldom needed

    (leaf,) = _things(scene, [largest], 1)
    some = _things(scene, dots[::100], 1)
    if not leaf.is_plant_coloured or looks_made(leaf) or leaf.is_disc:
        return False
    if leaf.area < 30 * some[0].area or not all(dot.is_grey for dot in some):
        return False
    centres = [dot[:, 0].mean(axis=0) for dot in dots]
    steps = KDTree(centres).query(centres, [3])[0]
    return bool(np.mean(np.abs(steps - np.median(steps)) < 1) > 0.9)


def strong_things(scene: Scene) -> list[Thing]:
    """Return what stands out clearly, or refuse if far too many things of one size do.

    The dots of a dotted or perforated mat are taken out of the scene.
    """
    outlines = outlines_of(scene.strong)
    if len(outlines) <= MOST_LEAVES:
        return _things(scene, outlines, _LEAST_AREA)
    areas = np.array([cv2.contourArea(outline) for outline in outlines])
    middle = np.median(areas)
    dots = [own for own, area in zip(outlines, areas) if middle / 3 < area < 3 * middle]
    if len(dots) > MOST_LEAVES and _are_a_pattern(scene, dots, outlines[int(areas.argmax())]):
        scene.forget_smaller(round(middle**0.5) + 2)
        return _things(scene, outlines_of(scene.strong), _LEAST_AREA)
    if len(outlines) > _MOST_EXAMINED:
        areas.sort()
        usual = areas[np.searchsorted(areas.cumsum(), areas.sum() / 2)]
        if usual > _LEAST_AREA and areas[-_MOST_EXAMINED] > usual / 3:
            raise TooManyError
    return _things(scene, outlines, _LEAST_AREA)


def _out_of_lines(thing: Thing) -> list[Thing]:
    """Return a drawn frame, a grid or a dish's rim with what lies in it; or else the thing."""
    scene = thing.scene
    own = scene.strong[thing.window] & thing.mask
    if thing.area < scene.size / 25 or cv2.countNonZero(own) > 0.6 * thing.area:
        return [thing]
    if thing.solidity < 0.8 and thing.rim == 0:
        return [thing]
    _, labels = cv2.connectedComponents(own)
    x, y = thing.outline[0, 0]
    lines = (labels == labels[y, x]).view(np.uint8)
    depths = cv2.distanceTransform(lines, cv2.DIST_L2, 3)
    radius = round(2 * float(np.median(depths[lines > 0]))) + 1
    if radius > 0.03 * thing.length:
        return [thing]
    touching = cv2.morphologyEx(lines, cv2.MORPH_OPEN, disc(radius))
    inside = thing.within((own - lines) | touching, _LEAST_AREA)
    if sum(patch.area for patch in inside) < thing.area / 500:
        return [thing]
    return [Thing.of(patch, scene) for patch in inside]


def _adds_a_label(parts: list[Thing], whole: Thing) -> bool:
    """Whether the whole is its parts with something pale stuck on, such as a label or a glare."""
    part = max(parts, key=lambda part: part.area)
    added = whole.area - part.area
    if sum(other.area for other in parts) > 1.1 * part.area or added > part.area:
        return False
    lighter = (whole.colour[0] - part.colour[0]) * whole.area / added
    is_plain = lighter > 30 and added > 0.05 * part.area
    is_likely = lighter > 5 and added > 0.15 * part.area
    return (is_plain or is_likely) and whole.solidity < part.solidity - 0.03


def _is_better(whole: Thing, parts: list[Thing]) -> bool:
    """Whether the outline by lightness is sharper than those by colour that lie within it."""
    area = sum(part.area for part in parts)
    largest = max(parts, key=lambda part: part.area)
    is_white = whole.difference[0] > 0 and not largest.is_plant_coloured
    if is_white and whole.is_shapely and whole.solidity > largest.solidity:
        return True  # Its tint is patchy, and a shadow would have spoilt its shape.
    if area >= 0.98 * whole.area:
        is_halo = area > 1.1 * whole.area and all(part.edge <= SHADOW_EDGE for part in parts)
        return is_halo and whole.is_shapely
    if not whole.is_shapely:
        return area > 0.7 * whole.area and not all(part.is_shapely for part in parts)
    if _adds_a_label(parts, whole):
        return False
    if area < 0.4 * whole.area and whole.edge > 0.7:  # They are its spots.
        return True
    theirs = sum(part.edge * part.area for part in parts) / area
    return whole.edge > theirs - (0.05 if area > 0.85 * whole.area else 0)


def _remnants(whole: Thing, parts: Sequence[Patch]) -> list[Thing]:
    """Return what else there is of ``whole``, such as a black seed beside a brown one."""
    area = sum(part.area for part in parts)
    if whole.area - area < 0.3 * area / len(parts):
        return []
    rest = whole.mask & whole.scene.strong[whole.window]
    for part in parts:
        rest[part.seen_in(whole.window) > 0] = 0
    rest = cv2.morphologyEx(rest, cv2.MORPH_OPEN, disc(2))
    least = max(_SMALL, area // len(parts) // 5)
    return [Thing.of(patch, whole.scene, remnant=True) for patch in whole.within(rest, least)]


def _by_colour_or_lightness(scene: Scene, wholes: list[Thing]) -> list[Thing]:
    """Return each object once, with whichever of its two outlines is the better."""
    coloured = _things(scene, outlines_of(scene.coloured), max(_SMALL, scene.size // 20_000))
    coloured = [part for part in coloured if not _is_hollow(part)]
    found = []
    replaced: set[Patch] = set()
    for whole, inside in zip(wholes, overlapping(wholes, coloured)):
        parts = [part for part in inside if part not in replaced]
        if sum(part.area for part in parts) < 0.98 * whole.area:
            parts = [part for part in parts if part.is_shapely]
        if not parts or _is_better(whole, parts):
            found.append(whole)
            replaced.update(inside)
        else:
            found += _remnants(whole, parts)
            replaced.update(set(inside) - set(parts))
    return found + [part for part in coloured if part not in replaced]


def _is_hollow(part: Thing) -> bool:
    """Whether it is a coloured grid or frame, whose contents the outline would hide."""
    if part.area < part.scene.size / 25:
        return False
    return cv2.countNonZero(part.scene.faint[part.window] & part.mask) < 0.5 * part.area


def _is_a_blade(part: Thing, total_area: int) -> bool:
    return part.area > max(_SMALL, total_area / 20) and not part.remnant


def _are_leaflets(whole: Thing, parts: list[Thing], largest: int) -> bool:
    """Whether a stalk too thin for the threshold runs between the parts, and not a blur.

    Args:
        largest: The area of the largest object that does not lie in ``whole``.
    """
    area = sum(part.area for part in parts)
    if whole.area > 1.5 * area or whole.hugs_the_rim:
        return False
    if sum(map(is_a_letter, parts)) > len(parts) / 3:
        return False
    links = whole.mask.copy()
    for part in parts:
        links[cv2.dilate(part.seen_in(whole.window), disc(1)) > 0] = 0
    if largest < area / len(parts) / 3 and len(parts) < 16:  # Nothing like them lies alone.
        shadows = cv2.morphologyEx(links, cv2.MORPH_OPEN, disc(2))
        if cv2.countNonZero(shadows) < 0.04 * area:
            return True
    shade = whole.scene.chroma[whole.window] < 0.5 * whole.scene.strength[whole.window]
    thin = cv2.morphologyEx(whole.mask, cv2.MORPH_OPEN, disc(3))
    stalks = links & ~cv2.dilate(thin, disc(1))
    if whole.is_plant_coloured:
        stalks &= ~shade
    longest = max((stalk.length for stalk in whole.within(stalks)), default=0)
    return longest > max(4, 0.15 * min(part.length for part in parts))


def _at_half_height(thing: Thing) -> list[Thing]:
    """Return a pale object, outlined where it has half of its own contrast."""
    strength = thing.scene.strength[thing.window]
    half = cv2.mean(strength, thing.mask)[0] * 0.6
    own = (strength > half).view(np.uint8) & thing.mask
    parts = [Thing.of(patch, thing.scene) for patch in thing.within(own, _LEAST_AREA)]
    return [clear for part in parts for clear in without_shadow(part)]


def _with_the_faint(scene: Scene, found: list[Thing]) -> list[Thing]:
    """Add what is too pale for the picture's threshold: whole objects, their parts, and stalks."""
    wholes = _things(scene, outlines_of(scene.faint), 2 * _LEAST_AREA)
    by_size = sorted(found, key=lambda thing: -thing.area)
    added = []
    replaced: set[Patch] = set()
    for whole, inside in zip(wholes, overlapping(wholes, found)):
        area = sum(part.area for part in inside)
        if lit := lit_parts(whole):
            added += lit
            replaced.update(inside)
        elif not inside:
            added += _at_half_height(whole)
        elif len(inside) == 1 and area > 0.8 * whole.area:
            continue
        elif area < 0.8 * whole.area and _is_pale(whole, inside):
            added += _at_half_height(whole)
            replaced.update(inside)
        elif len(blades := [p for p in inside if _is_a_blade(p, area)]) > 1:
            others = (t.area for t in by_size if t not in inside and t.rim == 0 and t.is_shapely)
            if _are_leaflets(whole, blades, next(others, 0)):
                added.append(whole)
                replaced.update(inside)
    return added + [thing for thing in found if thing not in replaced]


def _is_pale(whole: Thing, parts: list[Thing]) -> bool:
    """Whether the threshold ran through an object, and left only its darker parts."""
    strength = cv2.mean(whole.scene.strength[whole.window], whole.mask)[0]
    if strength > 1.2 * whole.scene.level or whole.hugs_the_rim or _is_hollow(whole):
        return False
    largest = max(parts, key=lambda part: part.area)
    is_spots = sum(part.area for part in parts) < 0.25 * whole.area and whole.edge > 0.6
    return whole.edge > max(0.4, largest.edge) or (is_spots and whole.radius > 5)


def find_things(scene: Scene, wholes: list[Thing]) -> list[Thing]:
    """Return every object of a scene, given its ``strong_things``."""
    wholes = [thing for whole in wholes for thing in _out_of_lines(whole)]
    found = _by_colour_or_lightness(scene, wholes)
    found = _with_the_faint(scene, [part for thing in found for part in without_shadow(thing)])
    return [part for thing in found for part in off_a_ruler(thing)]
