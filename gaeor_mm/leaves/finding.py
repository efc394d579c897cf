"""Which parts of a picture are leaves, and which are rulers, labels, tape and shadows."""

from typing import NamedTuple

import cv2
import numpy as np

from gaeor_mm.leaves.ground import Ground, fit_ground, to_lab, without_bands
from gaeor_mm.leaves.shapes import Patch, disc, part_touching, patches

WORKING_SIDE = 640  # pixels: leaves are found in a copy of about this size
_LEAST_SHARE = 1 / 12  # of the largest leaf's area; smaller things are scraps
_LEAST_EDGE = 0.25  # of the contrast to the ground must lie within a few pixels of the outline


class Findings(NamedTuple):
    leaves: list[Patch]  # in reading order
    plain: bool  # whether the picture as a whole looks like leaves on a ground
    left_out: tuple[tuple[Patch, str], ...] = ()


def _mask(strength: np.ndarray, region: np.ndarray, least: float) -> np.ndarray:
    """By Otsu's threshold. Roots keep a black ruler from lifting it above a pale leaf."""
    roots = (np.sqrt(strength) * 20).clip(0, 255).astype(np.uint8)
    level, _ = cv2.threshold(roots[::2, ::2][region[::2, ::2] > 0], 0, 1, cv2.THRESH_OTSU)
    return (roots > max(level, 20 * least**0.5)).view(np.uint8) & region


def _edge(patch: Patch, difference: np.ndarray) -> float:
    """How much of a patch's contrast lies right at its outline. A shadow's fades slowly."""
    window, mask = patch.padded(8, difference.shape[:2])
    values = difference[window]
    inner = cv2.erode(mask, disc(1)) - cv2.erode(mask, disc(3))
    outer = cv2.dilate(mask, disc(3)) - cv2.dilate(mask, disc(1))
    if not inner.any():
        inner = mask
    within, around, whole = (np.array(cv2.mean(values, m)[:3]) for m in (inner, outer, mask))
    return float((within - around) @ whole / (whole @ whole + 1e-6))


def _colour(patch: Patch, values: np.ndarray) -> np.ndarray:
    return np.array(cv2.mean(values[patch.window], patch.mask)[:3])


class _Scene(NamedTuple):
    lab: np.ndarray
    region: np.ndarray  # the part of the picture that has one ground
    ground: Ground

    def is_plant_coloured(self, patch: Patch) -> bool:
        """Green, yellow, brown or red; or dark, and far less blue than a blue ground."""
        light, red, yellow = _colour(patch, self.lab)
        if np.hypot(red, yellow) > 5 and yellow > 0.2 * red:
            return True
        return bool(light < 45 and _colour(patch, self.ground.difference)[2] > 15)

    def could_be_a_leaf(self, patch: Patch) -> bool:
        fills_the_frame = patch.area > self.region.size / 2
        return (
            patch.squareness < 0.9
            and patch.slenderness < (60 if self.is_plant_coloured(patch) else 14)
            and patch.share_on_rim(self.region) < (0.6 if fills_the_frame else 0.4)
            and self.edge(patch) > _LEAST_EDGE
        )

    def edge(self, patch: Patch) -> float:
        return _edge(patch, self.ground.difference)

    def contrast(self, patch: Patch) -> float:
        return float(np.linalg.norm(_colour(patch, self.ground.difference)))


def _adds_a_label(scene: _Scene, parts: list[Patch], whole: Patch) -> bool:
    """Whether the whole is its parts with something pale stuck on, such as a label or a glare."""
    part, added = parts[0], whole.area - parts[0].area
    if len(parts) > 1 or not 0.15 * part.area < added < part.area:
        return False
    own, together = (_colour(patch, scene.lab)[0] for patch in (part, whole))
    lighter = (together - own) * whole.area / added
    return lighter > 5 and whole.solidity < part.solidity - 0.03


def _sharper(scene: _Scene, parts: list[Patch], wholes: list[Patch]) -> list[Patch]:
    """Each of ``wholes`` in place of the ``parts`` within it, if its outline is the sharper.

    Colour shows only parts of a dark leaf, and lightness adds a leaf's shadow to it.
    """
    for whole in wholes:
        inside = [part for part in parts if part.overlap(whole)]
        area = sum(part.area for part in inside)
        if inside and area < 0.98 * whole.area and not _adds_a_label(scene, inside, whole):
            theirs = sum(scene.edge(part) * part.area for part in inside) / area
            if scene.edge(whole) > theirs - (0.05 if area > 0.85 * whole.area else 0):
                parts = [part for part in parts if part not in inside] + [whole]
    return parts


def _joined_by_stalks(leaves: list[Patch], faint: np.ndarray) -> list[Patch]:
    """Leaflets as one leaf, where a stalk too thin for the threshold runs between them."""
    if len(leaves) < 2:
        return leaves
    for whole in patches(faint, 2 * min(leaf.area for leaf in leaves)):
        inside = [leaf for leaf in leaves if leaf.overlap(whole) > leaf.area / 2]
        if len(inside) > 1 and whole.area < 1.5 * sum(leaf.area for leaf in inside):
            leaves = [leaf for leaf in leaves if leaf not in inside] + [whole]
    return leaves


def _search(scene: _Scene, on_paper: bool = False) -> list[Patch]:
    """By colour, which passes over shadows and grey things, and by lightness too."""
    lab, region, ground = scene
    light, red, yellow = cv2.split(cv2.GaussianBlur(ground.difference, (0, 0), 0.7))
    by_colour = cv2.magnitude(red, yellow)
    by_both = cv2.magnitude(by_colour, 0.6 * light)
    least, size = 4 + 2 * ground.grain, cv2.countNonZero(region)
    coloured, things = (
        patches(_mask(strength, region, least), max(30, size // 4000))
        for strength in (by_colour, by_both)
    )

    leaves = []
    for thing in [] if on_paper else list(things):
        if thing.area > size / 25 and thing.is_sheet(lab):
            paper = cv2.erode(thing.filled(region.shape), disc(3)) & region
            found = _search(_Scene(lab, paper, fit_ground(lab, paper)), on_paper=True)
            if sum(leaf.area for leaf in found) > thing.area / 200:
                leaves += found
                coloured, things = (
                    [p for p in own if not p.overlap(thing)] for own in (coloured, things)
                )

    coloured = [p for p in coloured if scene.is_plant_coloured(p) and scene.could_be_a_leaf(p)]
    things = [*filter(scene.could_be_a_leaf, things)]
    found = _sharper(scene, coloured, things) or [*filter(scene.is_plant_coloured, things)]
    if not found and not any(map(scene.is_plant_coloured, leaves)):
        found = things
    # The ruler's own ticks and a stain stand out far less than the leaves beside them.
    main = max(found, key=lambda patch: patch.area * scene.contrast(patch), default=None)
    found = [
        patch for patch in found if main and scene.contrast(patch) > 0.4 * scene.contrast(main)
    ]
    return leaves + _joined_by_stalks(found, (by_both > least).view(np.uint8) & region)


def _in_reading_order(leaves: list[Patch]) -> list[Patch]:
    rows: list[list[Patch]] = []
    for leaf in sorted(leaves, key=lambda leaf: leaf.centre[1]):
        if rows and leaf.centre[1] < rows[-1][0].window[0].stop:
            rows[-1].append(leaf)
        else:
            rows.append([leaf])
    return [leaf for row in rows for leaf in sorted(row, key=lambda leaf: leaf.centre[0])]


def find_leaves(pixels: np.ndarray) -> Findings:
    """In (H, W, 3) RGB pixels of about ``WORKING_SIDE``, or fewer."""
    if min(pixels.shape[:2]) < 16:
        return Findings([], False)
    lab = to_lab(pixels)
    region = without_bands(lab)
    for from_corners in (False, True):  # A leaf in a tight frame takes up most of the rim.
        scene = _Scene(lab, region, fit_ground(lab, region, from_corners))
        if leaves := part_touching(_search(scene)):
            break
    else:
        return Findings([], False)
    largest = max(leaves, key=lambda leaf: leaf.area)
    scraps = tuple((p, "a scrap") for p in leaves if p.area < _LEAST_SHARE * largest.area)
    leaves = [leaf for leaf in leaves if leaf.area >= _LEAST_SHARE * largest.area]
    explained = scene.ground.share + sum(leaf.area for leaf in leaves) / region.sum()
    smooth = explained > 0.75 and scene.ground.grain < 2.5
    green = largest.solidity > 0.9 and all(_colour(leaf, lab)[1] < -5 for leaf in leaves)
    plain = bool(scene.edge(largest) > 0.45 and (smooth or green))
    return Findings(_in_reading_order(leaves), plain, scraps)
