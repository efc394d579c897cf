"""The pictures whose objects are unlike the rest of their data set, in kind or in number."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from gaeor_mm.errors import listing
from gaeor_mm.leaves.leaf import tally
from gaeor_mm.scans.catalog import Catalog
from gaeor_mm.scans.surveys import Survey

_MOST_PEERS = 200  # pictures that each one is compared with, of its class and of all
_COMMON = 0.1  # of all pictures must hold a kind of object, if its own class doesn't vouch for it
_FAR = 5.0  # usual spreads, at least, between an odd object and its peers
_TIMES_USUAL = 3.0  # and this many times what is usual in the data set, as for an odd count
_NAMED = 20  # pictures in a note
NO_LEAF = "images with no leaf"  # how the note that names them starts


def _peers(labels: Sequence[str]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return for each picture the places of others: some of its class, and some of all."""
    members = defaultdict(list)
    for place, label in enumerate(labels):
        members[label].append(place)

    def some(places: Sequence[int]) -> np.ndarray:
        return np.array(places[:: -(-len(places) // _MOST_PEERS)])

    classes = {label: some(places) for label, places in members.items()}
    everyone = some(range(len(labels)))
    return [
        (classes[label][classes[label] != place], everyone[everyone != place])
        for place, label in enumerate(labels)
    ]


def _reach(objects: np.ndarray, others: np.ndarray, share: float) -> np.ndarray:
    """Return how far from each object one must go to meet this share of the others."""
    if not len(others):
        return np.full(len(objects), np.inf)
    gaps = np.linalg.norm(objects[:, None] - others, axis=2)
    return np.sort(gaps, axis=1)[:, int(np.ceil(share * len(others))) - 1]


def strangeness(traits: Sequence[np.ndarray], labels: Sequence[str]) -> list[np.ndarray]:
    """Return for each picture how unlike the other pictures' each object is. Over 1 is odd.

    An object is at home if it is like half of its class or a tenth of all. So a few blank sheets
    with the same punch hole do not vouch for each other, and a class may be unlike all others.

    Args:
        traits: For each of two or more pictures, a row of traits for each of its objects.
        labels: Each picture's class.
    """
    from gaeor_mm.leaves.traits import SPREADS

    scaled = [own / SPREADS for own in traits]
    typical = np.array([np.median(own, axis=0) if len(own) > 1 else own[0] for own in scaled])
    gaps = [
        np.minimum(_reach(own, typical[mates], 0.5), _reach(own, typical[others], _COMMON))
        for own, (mates, others) in zip(scaled, _peers(labels))
    ]
    usual = float(np.median([own.mean() for own in gaps]))
    return [own / max(_FAR, _TIMES_USUAL * usual) for own in gaps]


def _is_disc(traits: np.ndarray, slack: float) -> np.ndarray:
    """Return which objects are circles, seen from above or a little aslant, within a slack."""
    from gaeor_mm.leaves.traits import NAMES

    named = dict(zip(NAMES, traits.T))
    is_round = np.exp(named["log_slenderness"]) < (1.05 + 0.2 * slack) * 4 / np.pi
    is_oval = np.abs(named["squareness"] - np.pi / 4) < 0.02 * slack
    return is_round & is_oval & (named["solidity"] > 1 - 0.008 * slack**2)


def odd_objects(traits: Sequence[np.ndarray], labels: Sequence[str]) -> list[np.ndarray]:
    """Return for each picture which objects are strange, or discs among things that are none.

    A coin may have the size and colour of some leaves in a varied set, but not their outline.
    The arguments are those of ``strangeness``.
    """
    discs = np.array([_is_disc(own, slack=2).mean() >= 0.5 for own in traits])
    odd = []
    for own, strange, (mates, others) in zip(traits, strangeness(traits, labels), _peers(labels)):
        usual = discs[others].mean() >= 2 * _COMMON or 2 * discs[mates].sum() >= max(1, len(mates))
        odd.append((strange > 1) | (_is_disc(own, slack=1) & (not usual)))
    return odd


def odd_counts(counts: np.ndarray, labels: Sequence[str]) -> list[int]:
    """Return the places of the pictures with far more or fewer leaves than their class and all.

    Args:
        counts: How many leaves each picture has.
        labels: Each picture's class.
    """

    def is_outside(count: int, others: np.ndarray) -> bool:
        if not len(others):
            return True
        ordered = np.sort(others)
        low, high = ordered[len(others) // 4], ordered[-1 - len(others) // 4]
        return bool(count >= _TIMES_USUAL * high or _TIMES_USUAL * count <= low)

    return [
        place
        for place, (mates, others) in enumerate(_peers(labels))
        if is_outside(counts[place], counts[others]) and is_outside(counts[place], counts[mates])
    ]


def _note(what: str, names: Sequence[str]) -> list[str]:
    return [f"{what} ({len(names)}): {listing(names, _NAMED)}"] if names else []


def object_notes(catalog: Catalog, surveys: Mapping[str, Survey]) -> list[str]:
    """Return notes on what was left out of the pictures, and on those that are unlike the rest.

    Args:
        catalog: The data set.
        surveys: Those of its readable images, by path.
    """
    notes = []
    if why := tally(reason for survey in surveys.values() for reason in survey.left_out):
        images = sum(bool(survey.left_out) for survey in surveys.values())
        notes.append(f"left out objects in {images} images, which `gaeor leaves` shows: {why}")

    crowded = [catalog.short(path) for path, survey in surveys.items() if survey.too_many]
    notes += _note("images with too many objects to cut out, which can only be read whole", crowded)
    found = {path: survey.traits for path, survey in surveys.items() if survey.traits is not None}
    notes += _note(NO_LEAF, [catalog.short(p) for p in found if not len(found[p])])
    paths = [path for path in found if len(found[path])]
    if len(paths) < 3:
        return notes
    label_of = {sample.path: sample.label for sample in catalog.samples}
    labels = [label_of[path] for path in paths]
    counts = np.array([len(found[path]) for path in paths])

    odd = [int(own.sum()) for own in odd_objects([found[path] for path in paths], labels)]
    worst = np.argsort(-(odd / counts), kind="stable")[: np.count_nonzero(odd)]
    names = [f"{catalog.short(paths[n])} ({odd[n]} of {counts[n]})" for n in worst]
    notes += _note("images with objects that are unlike the rest, and may be no leaves", names)
    names = [f"{catalog.short(paths[n])} ({counts[n]})" for n in odd_counts(counts, labels)]
    usual = f"{np.median(counts):.0f}"
    return notes + _note(f"images with far more or fewer leaves than the usual {usual}", names)
