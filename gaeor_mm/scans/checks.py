"""What is wrong with a data set, found before any time is spent on it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from gaeor_mm.errors import InputError, listing
from gaeor_mm.scans.catalog import Catalog, Sample, bare_name
from gaeor_mm.scans.oddities import object_notes
from gaeor_mm.scans.splitting import number_pictures
from gaeor_mm.scans.surveys import Reading, Survey, read_surveys


@dataclass(frozen=True)
class Findings:
    catalog: Catalog
    fingerprints: dict[str, np.ndarray]  # of each readable image, by path
    pictures: dict[str, int]  # a number for each of them, which copies share
    unreadable: list[str]
    problems: list[str]  # these would make a score wrong or misleading
    notes: list[str]
    learned: Sequence[str] = ()  # the classes of the model that the data is for

    def counts(self) -> dict[str, Counter[str]]:
        """How many images each class has in each split. With no split, all are for training."""
        counts: dict[str, Counter[str]] = {name: Counter() for name in self.catalog.classes}
        for sample in self.catalog.samples:
            counts[sample.label][sample.split or "train"] += 1
        return counts

    def require(self, strict: bool = True) -> None:
        """Stop at an unreadable image and, if ``strict``, at any other problem."""
        if faults := self.unreadable + (self.problems if strict else []):
            more = f" (and {len(faults) - 1} more: see `gaeor check`)" if faults[1:] else ""
            raise InputError(faults[0] + more)


def _sharing(samples: Iterable[Sample], key: Callable[[Sample], object]) -> list[list[Sample]]:
    groups = defaultdict(list)
    for sample in samples:
        if (value := key(sample)) not in (None, ""):
            groups[value].append(sample)
    return [group for group in groups.values() if len(group) > 1]


def torn_groups(catalog: Catalog) -> list[str]:
    """A note, if any group has both training images and others."""
    groups = _sharing(catalog.samples, lambda sample: sample.group)
    torn = [group[0].group for group in groups if len({s.split == "train" for s in group}) > 1]
    note = f"groups in two splits, which flatters a score ({len(torn)}): {listing(torn)}"
    return [note] if torn else []


def examine(
    catalog: Catalog, readings: Sequence[Reading], folded: bool = False, learned: Sequence[str] = ()
) -> Findings:
    """Judge a catalog, given ``read_surveys`` of its samples.

    Args:
        folded: The split is one of several folds, so a class may well have no training image.
        learned: Classes that need none, since a model has them already.
    """
    samples, short = catalog.samples, catalog.short
    surveys = {s.path: read for s, read in zip(samples, readings) if isinstance(read, Survey)}
    prints = {path: survey.fingerprint for path, survey in surveys.items()}
    unreadable = [str(read) for read in readings if isinstance(read, InputError)]
    pictures, problems, notes = number_pictures(prints), [], list(catalog.notes)

    repeats = []
    for copies in _sharing(samples, lambda sample: pictures.get(sample.path)):
        if len({copy.label for copy in copies}) > 1:
            places = listing(f"{short(copy.path)} ({copy.label})" for copy in copies)
            problems.append(f"the same picture is under different labels: {places}")
        elif len({copy.split for copy in copies}) > 1:
            places = listing(f"{short(copy.path)} ({copy.split})" for copy in copies)
            problems.append(f"the same picture is in different splits: {places}")
        else:
            repeats.append(" = ".join(short(copy.path) for copy in copies[:5]))
    if repeats:
        notes.append(f"pictures repeated within a class ({len(repeats)}): {listing(repeats)}")

    one_of_each = {sample.label: sample for sample in samples}.values()
    for twins in _sharing(one_of_each, lambda sample: bare_name(sample.label)):
        names = listing(f"{twin.label!r} ({short(twin.path)})" for twin in twins)
        problems.append(f"class names differ only in letter case, accents or hyphens: {names}")

    trained = {sample.label for sample in catalog.training} | set(learned)
    (notes if folded else problems).extend(
        f"the class {s.label!r} has no training image, only {short(s.path)} ({s.split})"
        for s in one_of_each
        if trained and s.label not in trained
    )
    notes += torn_groups(catalog) + object_notes(catalog, surveys)
    return Findings(catalog, prints, pictures, unreadable, problems, notes, learned)


def check_catalog(catalog: Catalog, learned: Sequence[str] = ()) -> Findings:
    readings = read_surveys([sample.path for sample in catalog.samples])
    return examine(catalog, readings, learned=learned)


def require_trainable(catalog: Catalog) -> None:
    if len({sample.label for sample in catalog.training}) < 2:
        raise InputError(f"{catalog.source}: needs training images of at least two classes")


def require_known_classes(samples: Iterable[Sample], classes: Sequence[str]) -> None:
    """Labels meet a model's classes by name, and one that it never learned can't be scored."""
    known = set(classes)
    unknown = {sample.label: sample.path for sample in samples if sample.label not in known}
    if unknown:
        example = next(iter(unknown.values()))
        raise InputError(
            f"{example}: the model has no class {listing(map(repr, unknown))}; "
            f"its classes are {listing(classes)}"
        )
