"""Connected patches of a mask, and what their shapes say."""

from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import numpy as np

Window = tuple[slice, slice]
_STALK = 0.08  # of the blade's width, at most


@cache
def disc(radius: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))


def depth(mask: np.ndarray) -> np.ndarray:
    """Each pixel's distance from the outside."""
    framed = cv2.copyMakeBorder(mask, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=0)
    return cv2.distanceTransform(framed, cv2.DIST_L2, 5)[1:-1, 1:-1]


def without_stalks(mask: np.ndarray) -> np.ndarray:
    """What lies near the parts that are wider than a stalk, so that teeth and tips stay."""
    depths = depth(mask)
    radius = _STALK * float(depths.max())
    away = cv2.distanceTransform((depths <= radius).view(np.uint8), cv2.DIST_L2, 5)
    return (away <= 2.5 * radius + 1) & mask


@dataclass(frozen=True, eq=False)
class Patch:
    left: int
    top: int
    mask: np.ndarray  # of its bounding box, 0 or 1, with its holes filled

    @property
    def window(self) -> Window:
        height, width = self.mask.shape
        return slice(self.top, self.top + height), slice(self.left, self.left + width)

    @property
    def centre(self) -> tuple[float, float]:
        return self.left + self.mask.shape[1] / 2, self.top + self.mask.shape[0] / 2

    @cached_property
    def area(self) -> int:
        return cv2.countNonZero(self.mask)

    @cached_property
    def outline(self) -> np.ndarray:
        outlines, _ = cv2.findContours(self.mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        return max(outlines, key=len)

    @cached_property
    def _sides(self) -> list[float]:
        return sorted(side + 1 for side in cv2.minAreaRect(self.outline)[1])

    @property
    def squareness(self) -> float:
        """1 for a rectangle, and 0.79 for an ellipse."""
        return self.area / (self._sides[0] * self._sides[1])

    @property
    def slenderness(self) -> float:
        """Its length over its mean width."""
        return self._sides[1] ** 2 / self.area

    @property
    def solidity(self) -> float:
        return self.area / max(1.0, cv2.contourArea(cv2.convexHull(self.outline)))

    def padded(self, margin: int, shape: tuple[int, ...]) -> tuple[Window, np.ndarray]:
        """A wider window within a picture of this ``shape``, and the mask in it."""
        rows, columns = (
            slice(max(0, side.start - margin), min(most, side.stop + margin))
            for side, most in zip(self.window, shape)
        )
        mask = np.zeros((rows.stop - rows.start, columns.stop - columns.start), np.uint8)
        mask[Patch(self.left - columns.start, self.top - rows.start, self.mask).window] = self.mask
        return (rows, columns), mask

    def filled(self, shape: tuple[int, ...]) -> np.ndarray:
        """Its convex hull, as a mask of the whole picture."""
        hull = cv2.convexHull(self.outline) + np.array([self.left, self.top], np.int32)
        return cv2.fillConvexPoly(np.zeros(shape, np.uint8), hull, 1)

    def overlap(self, other: "Patch") -> int:
        rows, columns = (
            slice(max(own.start, theirs.start), min(own.stop, theirs.stop))
            for own, theirs in zip(self.window, other.window)
        )
        if rows.start >= rows.stop or columns.start >= columns.stop:
            return 0
        own, theirs = (
            p.mask[
                rows.start - p.top : rows.stop - p.top,
                columns.start - p.left : columns.stop - p.left,
            ]
            for p in (self, other)
        )
        return cv2.countNonZero(own & theirs)

    def share_on_rim(self, region: np.ndarray) -> float:
        """How much of its outline runs along the edge of the picture, or of the region in it."""
        window, _ = self.padded(3, region.shape)
        inner = cv2.erode(region[window], disc(2), borderValue=0)
        x, y = self.outline[:, 0].T
        return 1 - float(
            inner[y + self.top - window[0].start, x + self.left - window[1].start].mean()
        )

    def is_sheet(self, lab: np.ndarray) -> bool:
        """Whether it may be paper on a table: four straight sides, or pale along all its edge."""
        hull = cv2.convexHull(self.outline)
        corners = cv2.approxPolyDP(hull, 0.01 * cv2.arcLength(hull, True), True)
        four_sided = len(corners) == 4 and self.solidity > 0.9
        rim = cv2.erode(self.mask, disc(2), borderValue=0) - cv2.erode(
            self.mask, disc(4), borderValue=0
        )
        light, red, yellow, _ = cv2.mean(lab[self.window], rim)
        return four_sided or self.squareness > 0.9 or (light > 80 and np.hypot(red, yellow) < 8)


def patches(mask: np.ndarray, least_area: int) -> list[Patch]:
    found = []
    for outline in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        left, top, width, height = cv2.boundingRect(outline)
        if width * height >= least_area:
            own = np.zeros((height, width), np.uint8)
            cv2.drawContours(own, [outline], 0, 1, cv2.FILLED, offset=(-left, -top))
            found.append(Patch(left, top, own))
    return [patch for patch in found if patch.area >= least_area]


def _blades(patch: Patch) -> list[Patch]:
    """The patch cut at each place where it narrows to a third of its width."""
    depths = depth(patch.mask)
    count, cores = cv2.connectedComponents((depths > 0.35 * depths.max()).view(np.uint8))
    deep = [n for n in range(1, count) if depths[cores == n].max() > 0.6 * depths.max()]
    if len(deep) < 2:
        return [patch]
    away = [cv2.distanceTransform((cores != n).view(np.uint8), cv2.DIST_L2, 3) for n in deep]
    nearest = np.argmin(away, axis=0)
    parts = [
        max(patches(patch.mask & (nearest == n), 1), key=lambda p: p.area) for n in range(len(deep))
    ]
    return [Patch(patch.left + part.left, patch.top + part.top, part.mask) for part in parts]


def part_touching(leaves: list[Patch]) -> list[Patch]:
    """Part leaves that touch, and keep together the lobes and leaflets of one."""
    cut = [_blades(leaf) for leaf in leaves]
    singles = [blades[0] for blades in cut if len(blades) == 1]
    result = []
    for leaf, blades in zip(leaves, cut):
        smallest = min(blade.area for blade in blades)
        if singles:  # They are like the other leaves, and too large or too indented for one.
            usual, solidity = np.median(
                [(single.area, single.solidity) for single in singles], axis=0
            )
            apart = smallest > 0.3 * usual and (leaf.area > 1.2 * usual or solidity > 0.9)
        else:  # They are broad, and overlap where a stalk would be thin.
            broad = all(blade.slenderness < 2.2 for blade in blades)
            radius = max(2.0, 0.05 * depth(leaf.mask).max())
            apart = (
                broad
                and len(patches((depth(leaf.mask) > radius).view(np.uint8), smallest // 4)) == 1
            )
        result += blades if apart else [leaf]
    return result
