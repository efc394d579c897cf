"""Splits and folds that keep each group, and each picture's copies, on one side."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from gaeor_mm.scans.catalog import Catalog, Sample
from gaeor_mm.scans.fingerprints import connected, same_picture
from gaeor_mm.scans.surveys import Survey, read_surveys

TEST_SHARE = 1 / 4
MOST_FOLDS = 5
Pictures = Mapping[str, int]  # a number for each path, which copies share


def number_pictures(fingerprints: Mapping[str, np.ndarray]) -> dict[str, int]:
    return dict(zip(fingerprints, same_picture(np.array([*fingerprints.values()])).tolist()))


def units(samples: Sequence[Sample], pictures: Pictures, by_group: bool = True) -> np.ndarray:
    """A number for each sample, shared by those that must stay together."""
    first: dict[object, int] = {}
    links = []
    for place, sample in enumerate(samples):
        links.append((place, first.setdefault(pictures.get(sample.path, (sample.path,)), place)))
        if sample.group and by_group:
            links.append((place, first.setdefault(sample.group, place)))
    return connected(len(samples), links)


def _members(samples: Sequence[Sample], numbers: np.ndarray) -> list[list[int]]:
    members = defaultdict(list)
    for place in sorted(range(len(samples)), key=lambda n: (samples[n].label, samples[n].path)):
        members[numbers[place]].append(place)
    return list(members.values())


def seeded_split(samples: list[Sample], pictures: Pictures, seed: int = 0) -> list[Sample]:
    """Hold out about a quarter of each class.

    Every class keeps a training image, and gets a test image if its groups allow. Groups are
    drawn in the order of a hash of their names, so the split does not depend on the order of the
    samples or on where the data lies, and a new class leaves unrelated ones as they were.
    """

    def draw(unit: list[int]) -> tuple[bytes, bytes]:
        sample, path = samples[unit[0]], PurePath(samples[unit[0]].path)
        name = (
            f"group {sample.group.casefold()}"
            if sample.group
            else f"image {sample.label}/{path.name}"
        )
        own, folder = (os.fsencode(f"{seed} {text}") for text in (name, path.parent.name))
        return hashlib.sha256(own).digest(), hashlib.sha256(own + folder).digest()

    total = Counter(sample.label for sample in samples)
    wanted = {label: max(1, round(count * TEST_SHARE)) for label, count in total.items()}
    held: Counter[str] = Counter()
    test: set[int] = set()
    drawn = sorted(_members(samples, units(samples, pictures)), key=draw)
    # First the groups that bring their classes closer to the share, then any that give a class
    # its only test images.
    for last_resort in (False, True):
        for unit in drawn:
            sizes = Counter(samples[place].label for place in unit)
            if unit[0] in test or any(held[c] + n >= total[c] for c, n in sizes.items()):
                continue
            gain = sum(
                abs(wanted[c] - held[c]) - abs(wanted[c] - held[c] - n) for c, n in sizes.items()
            )
            if gain > 0 or (last_resort and any(not held[label] for label in sizes)):
                held.update(sizes)
                test.update(unit)
    return [s._replace(split="test" if n in test else "train") for n, s in enumerate(samples)]


def with_split(catalog: Catalog) -> Catalog:
    """The catalog with a seeded split, if it has none. Finding its copies decodes every image."""
    if catalog.has_split:
        return catalog
    paths = [sample.path for sample in catalog.samples]
    readings = zip(paths, read_surveys(paths))
    pictures = number_pictures({p: r.fingerprint for p, r in readings if isinstance(r, Survey)})
    return replace(catalog, samples=seeded_split(catalog.samples, pictures), seeded=True)


class Folds(NamedTuple):
    fold: np.ndarray  # of each sample; -1 for one that is always learned, as its class has no other
    unit: np.ndarray  # what was kept together
    by_groups: bool  # whether any group was
    within_groups: int  # how many classes have one group only, which had to be parted


def _units_by_class(samples: Sequence[Sample], numbers: np.ndarray) -> Counter[str]:
    return Counter(label for label, _ in {(s.label, n) for s, n in zip(samples, numbers.tolist())})


def make_folds(samples: Sequence[Sample], pictures: Pictures, most: int = MOST_FOLDS) -> Folds:
    """As many folds as a class has groups or pictures, up to ``most``.

    Each takes its share of every class. Where most images are of classes with a single group,
    those groups are parted.
    """
    numbers = units(samples, pictures)
    counts, parted = _units_by_class(samples, numbers), 0
    if 2 * sum(counts[sample.label] == 1 for sample in samples) > len(samples):
        alone = [s._replace(group="") if counts[s.label] == 1 else s for s in samples]
        finer = units(alone, pictures)
        more = _units_by_class(samples, finer)
        if parted := sum(counts[label] == 1 < count for label, count in more.items()):
            numbers, counts = finer, more

    fold, size = np.full(len(samples), -1), min(most, max(counts.values()))
    taken: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(size))
    for unit in _members(samples, numbers):
        labels = [samples[place].label for place in unit]
        if any(counts[label] > 1 for label in labels):
            fold[unit] = chosen = sum(taken[label] for label in labels).argmin()  # type: ignore[union-attr]
            for label in labels:
                taken[label][chosen] += 1
    return Folds(fold, numbers, not parted and any(sample.group for sample in samples), parted)
