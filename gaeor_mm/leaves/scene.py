"""A copy of a picture set against its ground, and what can be seen of an object there."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from gaeor_mm.leaves.ground import Ground
from gaeor_mm.leaves.ruling import find_ruling
from gaeor_mm.leaves.shapes import Patch, disc

SHADOW_EDGE = 0.25  # of its contrast, at most, lies within a few pixels of a shadow's outline
RECTANGLE = 0.9  # of the least rectangle around it, at least, is filled by a ruler or a label


def _above_otsu(strength: np.ndarray, region: np.ndarray, least: float) -> tuple[np.ndarray, float]:
    """Return the mask and its threshold. Roots keep a black ruler from lifting that too high."""
    step = max(2, max(region.shape) // 400)
    some = strength[::step, ::step][region[::step, ::step] > 0]
    roots = (np.sqrt(some) * 20).clip(0, 255).astype(np.uint8)
    root = cv2.threshold(roots, 0, 1, cv2.THRESH_OTSU)[0] if len(roots) else 0
    level = (math.floor(max(root, 20 * least**0.5) + 1) / 20) ** 2
    return (strength >= level).view(np.uint8) & region, level


class Scene:
    """How far each pixel lies from one ground: in colour alone, and with lightness too.

    Colour passes over shadows, but shows only parts of a dark leaf and nothing of a grey one.
    """

    def __init__(self, lab: np.ndarray, ground: Ground) -> None:
        self.lab = lab
        self.ground = ground
        self.region = cv2.resize(ground.region, lab.shape[1::-1], interpolation=cv2.INTER_NEAREST)
        self.size = cv2.countNonZero(self.region)
        self.difference = ground.difference(lab)
        self.light, red, yellow = cv2.split(cv2.GaussianBlur(self.difference, (0, 0), 0.7))
        self.chroma = cv2.magnitude(red, yellow, red)
        self.strength = cv2.magnitude(self.chroma, np.multiply(self.light, 0.6, yellow), yellow)
        self.least = 4 + 2 * ground.grain
        self.faint = (self.strength > self.least).view(np.uint8) & self.region
        self.coloured, _ = _above_otsu(self.chroma, self.region, self.least)
        self.strong, self.level = _above_otsu(self.strength, self.region, self.least)
        zoom = round(len(lab) / len(ground.region))
        if (ruling := find_ruling(self.difference, self.faint, self.region, zoom)) is not None:
            for mask in (self.faint, self.coloured, self.strong):
                mask[ruling > 0] = 0

    def forget_smaller(self, radius: int) -> None:
        """Count as ground whatever a disc of this radius does not fit in."""
        kept = cv2.morphologyEx(self.strong, cv2.MORPH_OPEN, disc(radius))
        kept = cv2.dilate(kept, disc(1))
        for mask in (self.faint, self.coloured, self.strong):
            mask &= kept


@dataclass(frozen=True, eq=False)
class Thing(Patch):
    """An object that stands out from its ground, before it is known what it is."""

    scene: Scene
    remnant: bool = False  # It is what was left of a patch when clearer objects were taken out.

    @classmethod
    def of(cls, patch: Patch, scene: Scene, remnant: bool = False) -> "Thing":
        return cls(patch.left, patch.top, patch.mask, scene, remnant)

    def mean(self, values: np.ndarray) -> np.ndarray:
        return np.array(cv2.mean(values[self.window], self.mask)[:3])

    @cached_property
    def colour(self) -> np.ndarray:
        """Its mean L*a*b*."""
        return self.mean(self.scene.lab)

    @cached_property
    def difference(self) -> np.ndarray:
        """Its mean L*a*b* less the ground's."""
        return self.mean(self.scene.difference)

    @cached_property
    def contrast(self) -> float:
        return math.hypot(*self.difference)

    @cached_property
    def edge(self) -> float:
        """How much of its contrast lies right at its outline. A shadow's fades slowly."""
        window, mask = self.padded(4, self.scene.region.shape)
        values = self.scene.difference[window]
        inner = cv2.erode(mask, disc(1)) - cv2.erode(mask, disc(3))
        outer = cv2.dilate(mask, disc(3)) - cv2.dilate(mask, disc(1))
        if not cv2.countNonZero(inner):
            inner = mask
        step = np.subtract(cv2.mean(values, inner), cv2.mean(values, outer))[:3]
        return float(step @ self.difference / (self.contrast**2 + 1e-6))

    @cached_property
    def rim(self) -> float:
        """How much of its outline runs along the edge of the picture, or of its paper."""
        return self.share_on_rim(self.scene.region)

    @property
    def hugs_the_rim(self) -> bool:
        fills_the_frame = self.area > self.scene.region.size / 2
        return self.rim >= (0.6 if fills_the_frame else 0.4)

    @property
    def is_plant_coloured(self) -> bool:
        """Whether it is green, yellow, brown or red. That is a hint, and never decides alone."""
        _, red, yellow = self.colour
        return bool(math.hypot(red, yellow) > 5 and yellow > 0.2 * red)

    @property
    def is_grey(self) -> bool:
        """Whether it has no colour but what the ground lends its rim."""
        return math.hypot(*self.colour[1:]) < 8 + 0.15 * math.hypot(*self.difference[1:])

    @cached_property
    def body(self) -> np.ndarray:
        """Its mask without the blur around it, and with its holes open."""
        strength = self.scene.strength[self.window]
        usual = cv2.mean(strength, self.mask & self.scene.faint[self.window])[0]
        return (strength > 0.7 * usual).view(np.uint8) & self.mask

    @property
    def is_green(self) -> bool:
        _, red, yellow = self.colour
        return bool(red < -5 and yellow > -0.3 * red)

    @property
    def is_shapely(self) -> bool:
        """Whether its outline alone would pass for a specimen's."""
        return (
            self.squareness < RECTANGLE
            and self.slenderness < 60
            and not self.hugs_the_rim
            and self.edge > SHADOW_EDGE
        )
