"""Connected patches of a mask, and what their shapes say."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TypeVar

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

    @cached_property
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
        return sorted(side + 1 for side in cv2.minAreaRect(self._hull)[1])

    @cached_property
    def _hull(self) -> np.ndarray:
        return cv2.convexHull(self.outline)

    @property
    def length(self) -> float:
        return self._sides[1]

    @property
    def breadth(self) -> float:
        """The shorter side of the least rectangle around it."""
        return self._sides[0]

    @cached_property
    def radius(self) -> float:
        """That of the largest circle within it."""
        return float(depth(self.mask).max())

    @property
    def squareness(self) -> float:
        """1 for a rectangle, and 0.79 for an ellipse."""
        return self.area / (self._sides[0] * self._sides[1])

    @property
    def hull_squareness(self) -> float:
        """That of its convex hull, which a ruler's ticks do not notch."""
        return cv2.contourArea(self._hull) / max(1.0, (self.length - 1) * (self.breadth - 1))

    @property
    def slenderness(self) -> float:
        """Its length over its mean width."""
        return self._sides[1] ** 2 / self.area

    @cached_property
    def solidity(self) -> float:
        """Its share of its convex hull."""
        return (cv2.contourArea(self.outline) + 1) / (cv2.contourArea(self._hull) + 1)

    @cached_property
    def is_disc(self) -> bool:
        """Whether it is as round as only a made thing is, even if seen a little from the side."""
        if self.length > 1.12 * self.breadth or self.solidity < 0.9 or self.length < 5:
            return False
        points = self.outline[:, 0] - self.outline[:, 0].mean(axis=0)
        x, y = points.T
        radii = np.hypot(x, y)
        angles = np.arctan2(y, x)
        waves = [wave(n * angles) for n in (1, 2) for wave in (np.cos, np.sin)]
        terms = np.stack([np.ones_like(angles), *waves], axis=1)
        strays = radii - terms @ np.linalg.lstsq(terms, radii)[0]
        return bool(strays.std() < 0.33 + 0.006 * radii.mean())

    def widened(self, margin: int, shape: tuple[int, ...]) -> Window:
        """Return a wider window, within a picture of this ``shape``."""
        rows, columns = self.window
        return (
            slice(max(0, rows.start - margin), min(shape[0], rows.stop + margin)),
            slice(max(0, columns.start - margin), min(shape[1], columns.stop + margin)),
        )

    def seen_in(self, window: Window) -> np.ndarray:
        """Return its mask in any window of the picture."""
        rows, columns = window
        mask = np.zeros((rows.stop - rows.start, columns.stop - columns.start), np.uint8)
        down = self.top - rows.start
        across = self.left - columns.start
        target = mask[max(0, down) :, max(0, across) :]
        source = self.mask[max(0, -down) :, max(0, -across) :]
        height = min(target.shape[0], source.shape[0])
        width = min(target.shape[1], source.shape[1])
        target[:height, :width] = source[:height, :width]
        return mask

    def padded(self, margin: int, shape: tuple[int, ...]) -> tuple[Window, np.ndarray]:
        """Return a wider window within a picture of this ``shape``, and the mask in it."""
        window = self.widened(margin, shape)
        return window, self.seen_in(window)

    def filled(self, shape: tuple[int, ...]) -> np.ndarray:
        """Its convex hull, as a mask of the whole picture."""
        hull = self._hull + np.array([self.left, self.top], np.int32)
        return cv2.fillConvexPoly(np.zeros(shape, np.uint8), hull, 1)

    def overlap(self, other: "Patch") -> int:
        return cv2.countNonZero(self.mask & other.seen_in(self.window))

    def share_on_rim(self, region: np.ndarray) -> float:
        """How much of its outline runs along the edge of the picture, or of the region in it."""
        window = self.widened(3, region.shape)
        if cv2.countNonZero(region[window]) == (self.mask.shape[0] + 6) * (self.mask.shape[1] + 6):
            return 0.0
        inner = cv2.erode(region[window], disc(2), borderValue=0)
        x, y = self.outline[:, 0].T
        return 1 - float(
            inner[y + self.top - window[0].start, x + self.left - window[1].start].mean()
        )

    def within(self, mask: np.ndarray, least_area: int = 1) -> list["Patch"]:
        """Return the patches of a ``mask`` that covers this patch's window."""
        return patches(mask, least_area, (self.left, self.top))


AnyPatch = TypeVar("AnyPatch", bound=Patch)


def patches(mask: np.ndarray, least_area: int, origin: tuple[int, int] = (0, 0)) -> list[Patch]:
    """Return the connected parts of a mask, whose top left corner lies at ``origin``."""
    return filled_outlines(outlines_of(mask), least_area, origin)


def outlines_of(mask: np.ndarray) -> Sequence[np.ndarray]:
    return cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]


def filled_outlines(
    outlines: Sequence[np.ndarray], least_area: int, origin: tuple[int, int] = (0, 0)
) -> list[Patch]:
    found = []
    for outline in outlines:
        left, top, width, height = cv2.boundingRect(outline)
        if width * height >= least_area:
            own = np.zeros((height, width), np.uint8)
            cv2.drawContours(own, [outline], 0, 1, cv2.FILLED, offset=(-left, -top))
            found.append(Patch(origin[0] + left, origin[1] + top, own))
    return [patch for patch in found if patch.area >= least_area]


def boxes_of(found: Sequence[Patch]) -> np.ndarray:
    """Return (4, N): the patches' left, top, right and bottom."""
    boxes = [(p.left, p.top, p.left + p.mask.shape[1], p.top + p.mask.shape[0]) for p in found]
    return np.array(boxes, int).reshape(-1, 4).T.copy()


def gaps(box: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Return how far each of ``boxes_of`` lies from one box; below 0 where they overlap."""
    across = np.maximum(boxes[0] - box[2], box[0] - boxes[2])
    down = np.maximum(boxes[1] - box[3], box[1] - boxes[3])
    return np.maximum(across, down)


def overlapping(wholes: Sequence[Patch], parts: Sequence[AnyPatch]) -> Iterator[list[AnyPatch]]:
    """Yield, for each of ``wholes``, the ``parts`` that share a pixel with it."""
    boxes = boxes_of(parts)
    for whole, box in zip(wholes, boxes_of(wholes).T):
        near = np.flatnonzero(gaps(box, boxes) < 0).tolist()
        yield [parts[n] for n in near if parts[n].overlap(whole)]
