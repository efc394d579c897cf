"""Finding a picture's objects at a resolution that fits them, and which of them are specimens."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image

from gaeor_mm.leaves.ground import Ground, fit_ground, ground_within_bands, to_lab
from gaeor_mm.leaves.judging import CLUMP, WRITING, Verdicts, judge
from gaeor_mm.leaves.objects import MOST_LEAVES, TooManyError, find_things, strong_things
from gaeor_mm.leaves.papers import as_paper, holds_specimens
from gaeor_mm.leaves.scene import Scene, Thing
from gaeor_mm.leaves.shapes import AnyPatch, Patch

WORKING_SIDE = 640  # pixels: the first look is at a copy of at most this size
_LEAST_SIDE = 8  # pixels
_LEAST_WIDTH = 7  # pixels across a specimen, on average; thinner ones get a closer look
_CLUMP_RADIUS = 14  # pixels, at which the seams between touching seeds show
_LETTER = 12  # pixels across a letter, at which its strokes show
_MOST_PIXELS = 5_000_000  # of the copy for a closer look


class Picture(NamedTuple):
    """A decoded picture, which may be smaller than the one in its file."""

    image: Image.Image
    full_size: tuple[int, int]

    @property
    def shrinkage(self) -> int:
        return round(self.full_size[0] / self.image.width)

    def reduced(self, factor: int) -> np.ndarray:
        """Return its pixels at ``factor`` times less than the full size."""
        own = factor // self.shrinkage
        return np.asarray(self.image.reduce(own) if own > 1 else self.image)


class Findings(NamedTuple):
    """A picture's objects in reading order, as patches of a smaller copy."""

    leaves: list[Patch]
    left_out: list[tuple[Patch, str]]  # each with its reason
    plain: bool  # whether the picture as a whole looks like specimens on a ground
    factor: int  # how many times smaller than the full picture the copy is
    wanted: int  # the factor that fits the objects, which may need a larger decoded picture

    def hulls(self, shape: tuple[int, ...]) -> np.ndarray:
        """Return a mask of the copy, with the convex hull of each leaf and clump filled in."""
        mask = np.zeros(shape, np.uint8)
        for patch in self.leaves + [patch for patch, why in self.left_out if why == CLUMP]:
            mask[patch.window] |= Patch(0, 0, patch.mask).filled(patch.mask.shape)
        return mask


class _Look(NamedTuple):
    verdicts: Verdicts
    grounds: list[Ground]  # the picture's own, and then that of each paper on it

    @property
    def area(self) -> int:
        """That of the specimens, whether or not they could be parted."""
        return sum(thing.area for thing in self.specimens)

    @property
    def specimens(self) -> list[Thing]:
        return self.verdicts.leaves + [t for t, why in self.verdicts.left_out if why == CLUMP]


def _look(lab: np.ndarray, ground: Ground, papers: list[Ground] | None = None) -> _Look:
    """Find and judge the objects on a ground and on its ``papers``, which are sought if unknown."""
    scene = Scene(lab, ground)
    wholes = strong_things(scene)
    if papers is None:
        papers = [paper for whole in wholes if (paper := as_paper(whole))]
    things = find_things(scene, wholes)
    for paper in papers:
        on_paper = Scene(lab, paper)
        own = find_things(on_paper, strong_things(on_paper))
        # One that holds no specimen is an object itself: a label, a ruler or a spotted seed.
        if holds_specimens(own):
            things = [t for t in things if t.mean(on_paper.region)[0] < 0.3] + own
    return _Look(judge(things), [ground, *papers])


def _other_grounds(lab: np.ndarray, first: Ground) -> Iterator[Ground]:
    """Yield what else may be the ground: a leaf in a tight frame takes up most of the rim."""
    others = [ground_within_bands(lab, from_corners=True)]
    if not first.region.all():
        others.append(fit_ground(lab, np.ones_like(first.region), from_corners=True))
    for other in others:
        differs = np.abs(other.surface - first.surface).mean() > 2
        if differs or not np.array_equal(other.region, first.region):
            yield other


def _first_look(lab: np.ndarray) -> _Look:
    first = ground_within_bands(lab)
    best = _look(lab, first)
    if any(thing.rim == 0 for thing in best.specimens) and best.area > first.region.size / 200:
        return best
    for ground in _other_grounds(lab, first):
        other = _look(lab, ground)
        if other.area > max(3 * best.area, first.region.size / 4 if best.area else 0):
            best = other
    return best


def _fitting_factor(look: _Look, factor: int, full_size: tuple[int, int]) -> int:
    """Return ``factor``, or the power of two at which the specimens are wide enough to judge."""
    wants = [_LEAST_WIDTH * thing.length / thing.area for thing in look.specimens] or [2]
    if look.verdicts.leaves and len(look.specimens) > len(look.verdicts.leaves):
        wants.append(_CLUMP_RADIUS / look.verdicts.leaves[0].radius)
    letters = [t.breadth for t, why in look.verdicts.left_out if why == WRITING]
    if letters and max(letters) < _LETTER:
        wants.append(_LETTER / max(letters))
    zoom = max(wants)
    if zoom <= 1:
        return factor
    wanted = 2 ** round(math.log2(max(1, factor / (1.3 * zoom))))
    while math.prod(full_size) > _MOST_PIXELS * wanted**2:
        wanted *= 2
    return min(wanted, factor)


def _in_reading_order(found: list[AnyPatch]) -> list[AnyPatch]:
    rows: list[list[AnyPatch]] = []
    for patch in sorted(found, key=lambda patch: patch.centre[::-1]):
        if rows and patch.centre[1] < rows[-1][0].window[0].stop:
            rows[-1].append(patch)
        else:
            rows.append([patch])
    return [patch for row in rows for patch in sorted(row, key=lambda patch: patch.centre[0])]


def _is_plain(look: _Look) -> bool:
    """Whether there are sharp specimens on a smooth ground, or whole green leaves on any."""
    if not look.specimens:
        return False
    largest = max(look.specimens, key=lambda thing: thing.area)
    scene = largest.scene
    explained = scene.ground.share + look.area / scene.size
    smooth = explained > 0.75 and scene.ground.grain < 2.5
    green = largest.solidity > 0.9 and all(thing.colour[1] < -5 for thing in look.specimens)
    return bool(largest.edge > 0.45 and (smooth or green))


def _bare(thing: Thing) -> Patch:
    """Return the patch without its scene, whose arrays are large."""
    return Patch(thing.left, thing.top, thing.mask)


def working_factor(picture: Picture) -> int:
    """Return how many times smaller than the full picture the first look is."""
    return picture.shrinkage * math.ceil(max(picture.image.size) / WORKING_SIDE)


def find_leaves(picture: Picture) -> Findings:
    """Find every object of a picture, and say which are specimens.

    Raises:
        TooManyError: It has more than ``MOST_LEAVES`` of them.
    """
    factor = working_factor(picture)
    if min(picture.image.size) < _LEAST_SIDE:
        return Findings([], [], False, factor, factor)
    while min(picture.full_size) < _LEAST_SIDE * factor and factor > picture.shrinkage:
        factor -= picture.shrinkage
    look = _first_look(to_lab(picture.reduced(factor)))
    wanted = _fitting_factor(look, factor, picture.full_size)
    if picture.shrinkage <= wanted < factor:
        factor = wanted
        look = _look(to_lab(picture.reduced(factor)), look.grounds[0], look.grounds[1:])
    leaves, left_out = look.verdicts
    if len(leaves) > MOST_LEAVES:
        raise TooManyError
    reasons = dict(left_out)
    others = [(_bare(thing), reasons[thing]) for thing in _in_reading_order(list(reasons))]
    found = [_bare(leaf) for leaf in _in_reading_order(leaves)]
    return Findings(found, others, _is_plain(look), factor, wanted)
