"""Deciding what each object is, by comparing it with the others on its sheet."""

from collections.abc import Sequence
from typing import NamedTuple

from gaeor_mm.leaves.clumps import part_touching
from gaeor_mm.leaves.clutter import LINE, is_a_dim_corner, is_a_rectangle, looks_made, punch_holes
from gaeor_mm.leaves.kinds import LOT, SPECK, Kind, Likeness, main_kind
from gaeor_mm.leaves.scene import SHADOW_EDGE, Thing
from gaeor_mm.leaves.shadows import find_fringes
from gaeor_mm.leaves.shapes import overlapping
from gaeor_mm.leaves.writing import find_codes, find_ticks, find_writing

AT_THE_EDGE = "cut off by the edge"
CLUMP = "a clump"
DISC = "a coin or punch hole"
MADE = "a ruler, label or tape"
SCRAP = "a scrap or speck"
SHADOW = "a shadow or stain"
UNLIKE = "unlike the specimens"
WRITING = "writing"

_DUST = 1 / 1000  # of a specimen's area; anything smaller is not even listed


class Verdicts(NamedTuple):
    leaves: list[Thing]
    left_out: list[tuple[Thing, str]]


def _is_a_stray_disc(thing: Thing, kind: Kind, same_colour: bool) -> bool:
    """Whether a disc is a coin or a hole, and not a round specimen among others."""
    ratio = thing.area / kind.area
    if kind.is_round and same_colour and 0.4 < ratio < 2.5:
        return False
    side = max(thing.scene.region.shape)
    if thing.length < max(14, side / 60):  # smaller than any hole or coin
        return False
    if thing.length > 20 and not (kind.is_a_lot and (kind.is_round or kind.length < side / 10)):
        return True
    if kind.is_round:
        return not 1 / 6 < ratio < 3
    is_seed_sized = thing.length < 1.1 * kind.length and 1 / 6 < ratio < 2
    return kind.slenderness > 8 or not is_seed_sized


def _is_a_small_one(
    thing: Thing, ratio: float, shape: float, colour: float, likeness: Likeness
) -> bool:
    """Whether something far smaller than the specimens is a young one, or a seed of an even lot."""
    side = max(thing.scene.region.shape)
    if thing.edge < 0.6 or thing.contrast < 3 * thing.scene.least or thing.rim > 0:
        return False
    company, of_its_size = likeness.company(thing)
    if company >= max(3 * LOT, 0.85 * of_its_size) and thing.length > 1.5 * SPECK * side:
        return thing.solidity > 0.9 and thing.slenderness < 8
    is_related = colour < 0.8 or (thing.is_plant_coloured and thing.length > side / 20)
    return shape < 0.6 and is_related and ratio > 1 / 80 and thing.area > 100


def _reason_at_the_edge(thing: Thing) -> str:
    return MADE if looks_made(thing) and not thing.is_green else AT_THE_EDGE


def _reason(thing: Thing, kind: Kind, likeness: Likeness) -> str | None:
    """Return why an object is not a specimen of the sheet's kind, nor an off-type of it."""
    ratio = thing.area / kind.area
    if kind.is_a_lot and thing.rim > 0.2 and ratio < 0.8:
        return AT_THE_EDGE
    if is_a_dim_corner(thing):
        return AT_THE_EDGE
    if thing.rim > 0 and is_a_rectangle(thing) and kind.has_whole_ones:
        return _reason_at_the_edge(thing)
    if kind.members[likeness.places[thing]] and not thing.remnant:
        return None

    shape = likeness.shape(thing)[kind.members].min()
    colour = likeness.colour(thing)[kind.members].min()
    if looks_made(thing):
        is_a_needle = thing.slenderness > LINE and (colour < 1 or thing.breadth < 10)
        is_like = is_a_needle or thing.squareness < kind.squareness + 0.08
        is_a_bar = thing.slenderness > 4 and thing.breadth > 10 and not thing.is_plant_coloured
        if (is_a_bar and colour > 1) or not (is_like and shape < 1 and 1 / 5 < ratio < 5):
            return MADE
    if ratio > 1 / 100 and thing.is_disc and _is_a_stray_disc(thing, kind, colour < 1):
        return DISC
    if thing.rim > 0.1 and (ratio < 1 / 4 or min(colour, shape) > 1 or max(colour, shape) > 2.5):
        return AT_THE_EDGE
    if ratio < 1 / 10:
        return None if _is_a_small_one(thing, ratio, shape, colour, likeness) else SCRAP
    if colour > 1 and thing.squareness > max(0.84 + 0.4 / thing.breadth, kind.squareness + 0.06):
        return MADE
    is_a_twin = shape < 0.7 and 0.3 < ratio < 3 and thing.edge > 0.5 and thing.rim < 0.1
    if is_a_twin and (thing.solidity > 0.9 or thing.edge > 0.75):
        return None
    if thing.remnant:
        return SHADOW
    if thing.contrast < 0.4 * kind.contrast:
        is_alike = shape < 1.5 and (0.15 if kind.is_a_lot else 0.3) < ratio < 4
        is_alike |= thing.is_plant_coloured and likeness.has_a_twin(thing, 0.4 * kind.contrast)
        return None if is_alike and thing.edge > 0.65 and thing.rim < 0.1 else SHADOW
    if colour <= 1:
        return None
    if thing.edge < (0.55 if thing.solidity > 0.95 else 0.8 * min(kind.edge, 0.9)):
        return SHADOW
    is_small = ratio < 1 / 5 and thing.length < kind.length / 2
    is_large = kind.is_a_lot and ratio > 8 and thing.solidity > 0.9
    is_short = kind.slenderness > LINE and thing.length < kind.length / 3
    is_a_line = thing.slenderness > 10 * kind.slenderness
    return UNLIKE if shape > 1 and (is_small or is_large or is_short or is_a_line) else None


def _reason_alone(thing: Thing) -> str:
    """Return what an object is on a sheet that has no specimen."""
    if looks_made(thing):
        return MADE
    return DISC if thing.is_disc else SCRAP


def _is_dust(thing: Thing, kind: Kind | None) -> bool:
    """Whether an object is too slight to be worth listing."""
    if thing.area < 8 or (thing.edge <= SHADOW_EDGE and thing.contrast < 2 * thing.scene.least):
        return True
    if is_a_dim_corner(thing) and thing.contrast < 3 * thing.scene.least:
        return True
    is_clear = thing.edge > 0.5 and thing.contrast > 3 * thing.scene.least and thing.rim == 0
    if kind is None or (is_clear and thing.length >= max(6, SPECK * max(thing.scene.region.shape))):
        return False
    is_slight = thing.rim > 0 or thing.contrast < 0.4 * kind.contrast or thing.slenderness > 5
    return thing.area < kind.area * (1 / 50 if is_slight else _DUST)


def _reasons(things: Sequence[Thing]) -> tuple[dict[Thing, str], Kind | None]:
    """Return the reason for each object that is no specimen, and the kind of those that are."""
    side = max(things[0].scene.region.shape)
    reasons = dict.fromkeys(find_writing(things), WRITING)
    reasons |= dict.fromkeys(find_ticks(things, side) | find_codes(things, side), MADE)
    reasons |= dict.fromkeys(punch_holes(things), DISC)
    reasons |= dict.fromkeys(find_fringes(things), SHADOW)
    reasons |= {thing: SHADOW for thing in things if thing.edge <= SHADOW_EDGE}
    reasons |= {thing: _reason_at_the_edge(thing) for thing in things if thing.hugs_the_rim}
    rest = [thing for thing in things if thing not in reasons]
    if not rest:
        return reasons, None
    likeness = Likeness(rest)
    kind = main_kind(rest, likeness)
    for thing in rest:
        if reason := _reason(thing, kind, likeness) if kind else _reason_alone(thing):
            reasons[thing] = reason
    kept = [thing for thing in rest if thing not in reasons]
    labels = [thing for thing, why in reasons.items() if why == MADE]
    for label, marks in zip(labels, overlapping(labels, kept)):
        reasons |= {mark: WRITING for mark in marks if mark.area < label.area / 20}
    return reasons, kind


def judge(things: Sequence[Thing]) -> Verdicts:
    """Return the specimens among a picture's objects, and each other object with its reason."""
    if not things:
        return Verdicts([], [])
    reasons, kind = _reasons(things)
    kept = [thing for thing in things if thing not in reasons]
    leaves, clumps = part_touching(kept)
    reasons |= dict.fromkeys(clumps, CLUMP)
    if parts := set(leaves) - set(kept):  # What touched a specimen need not be one.
        again, _ = _reasons(leaves)  # Amid a cluster, no outline is sharp.
        reasons |= {part: why for part, why in again.items() if part in parts and why != SHADOW}
        leaves = [leaf for leaf in leaves if leaf not in reasons]
    listed = [(t, why) for t, why in reasons.items() if why == CLUMP or not _is_dust(t, kind)]
    return Verdicts(leaves, listed)
