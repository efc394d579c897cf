"""How alike a sheet's objects are, and which kind of them it is a sheet of."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gaeor_mm.leaves.clutter import LINE, is_a_dim_corner, is_a_rectangle, looks_made
from gaeor_mm.leaves.scene import Thing

LOT = 5  # alike objects, which are specimens whatever else they may look like
SPECK = 1 / 150  # of the picture's longer side: 2 mm of an A4 page


class Likeness:
    """How far the objects lie from each other in size, shape and colour; under 1 is alike."""

    def __init__(self, things: Sequence[Thing]) -> None:
        self.places = {thing: place for place, thing in enumerate(things)}
        self.sizes = np.log([thing.area for thing in things]) / math.log(2.5)
        shapes = [(math.log(t.slenderness) / 0.5, t.solidity / 0.15) for t in things]
        self.shapes = np.array(shapes).T.copy()
        self.colours = (np.array([thing.colour for thing in things]) / (25, 18, 22)).T.copy()
        self.contrasts = np.array([thing.contrast for thing in things])
        self.alike = np.array([self._alike(thing) for thing in things])

    def size(self, thing: Thing) -> np.ndarray:
        return np.abs(self.sizes - self.sizes[self.places[thing]])

    def shape(self, thing: Thing) -> np.ndarray:
        slenderness, solidity = np.abs(self.shapes - self.shapes[:, self.places[thing], None])
        # The solidity of a needle says only how it is bent.
        return slenderness / 1.5 if thing.slenderness > LINE else np.maximum(slenderness, solidity)

    def colour(self, thing: Thing) -> np.ndarray:
        return np.abs(self.colours - self.colours[:, self.places[thing], None]).max(axis=0)

    def company(self, thing: Thing) -> tuple[int, int]:
        """Return how many objects are like it, and how many are within ten times its area."""
        return int(self.alike[self.places[thing]].sum()), int((self.size(thing) < 2.5).sum())

    def has_a_twin(self, thing: Thing, contrast: float) -> bool:
        """Return whether an object of more than this contrast has its size and shape."""
        is_twin = (self.size(thing) < 1) & (self.shape(thing) < 1)
        return bool((self.contrasts[is_twin] > contrast).any())

    def _alike(self, thing: Thing) -> np.ndarray:
        return (self.size(thing) < 1) & (self.shape(thing) < 1) & (self.colour(thing) < 1)


def _weight(thing: Thing, company: int, of_its_size: int) -> float:
    """Return how much each pixel of an object counts in choosing the sheet's kind of specimen.

    Args:
        company: How many objects are like it, with itself.
        of_its_size: How many are within a factor of ten of its area. Dust comes in all sizes.
    """
    side = max(thing.scene.region.shape)
    is_alone = company < LOT
    is_faint = thing.contrast < 2 * thing.scene.least
    if is_a_dim_corner(thing):
        return 0.0
    if thing.length < max(5, SPECK * side) and (is_alone or company < 0.7 * of_its_size):
        return 0.0
    if thing.length < SPECK * side / 2:
        return 0.0
    if is_alone and is_faint and (thing.edge < 0.6 or thing.area < 100):
        return 0.0

    weight = min(thing.edge, 0.8) * min(thing.contrast, 40) * (1 - thing.rim) ** 2
    weight *= 2 if thing.is_plant_coloured else 1
    weight /= 10 if thing.remnant else 1
    if is_a_rectangle(thing):  # unless it is a needle, a piece of a blade, or a blocky seed
        is_long = thing.slenderness > (4 if thing.is_green else 30)
        if not is_long and (is_alone or thing.hull_squareness > 0.97):
            return 0.0
    if looks_made(thing):
        return weight if company >= 3 and thing.rim == 0 else weight / 20
    if is_alone and thing.is_disc:
        is_a_hole = company < 3 and thing.length < side / 15 and thing.is_grey
        is_a_coin = company < 2 and 25 < thing.length < side / 5
        return 0.0 if is_a_hole or is_a_coin else weight / 300
    return weight


class Kind(NamedTuple):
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
        return bool(np.count_nonzero(self.members) >= LOT)

    @property
    def is_round(self) -> bool:
        return self.slenderness < 1.55 and self.squareness > 0.74


def main_kind(things: Sequence[Thing], likeness: Likeness) -> Kind | None:
    """Return the kind that counts for most, or None if nothing can be a specimen."""
    alike = likeness.alike
    weights = np.array([_weight(thing, *likeness.company(thing)) for thing in things])
    if not weights.any():
        return None
    # Less than the area, so that a lot of small seeds outweighs one large stray thing.
    totals = weights * np.array([thing.area for thing in things]) ** 0.7
    support = np.array([totals[row].sum() for row in alike]) + totals / 2
    best = int(np.where(weights > 0, support, 0).argmax())
    members = alike[best] & (weights > weights[alike[best]].max() / 8)
    own = [things[n] for n in np.flatnonzero(members).tolist()]
    traits = [(t.area, t.length, t.contrast, t.edge, t.squareness, t.slenderness) for t in own]
    return Kind(members, any(thing.rim == 0 for thing in own), *np.median(traits, axis=0))
