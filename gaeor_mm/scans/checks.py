"""What is wrong with a data set, found before any time is spent on it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from gaeor_mm.errors import InputError, listing
from gaeor_mm.scans.cache import cached_scan
from gaeor_mm.scans.catalog import Catalog, Sample
from gaeor_mm.scans.images import read_scan
from gaeor_mm.utils.threads import in_threads, progress

Reading = bytes | InputError  # an image's digest, or why it has none


@dataclass
class Findings:
    catalog: Catalog
    digests: dict[str, bytes]  # of each readable image, by path
    unreadable: list[str]
    problems: list[str]  # these would make a score wrong or misleading
    notes: list[str]

    def summary(self) -> dict[str, Any]:
        """What stands beside a score."""
        return {
            "classes": len(self.catalog.classes),
            "untested_classes": _untested(self.catalog),
            "notes": self.problems + self.remarks(),
        }

    def remarks(self) -> list[str]:
        """The notes, and which classes have no image to score."""
        untested = _untested(self.catalog)
        remark = f"untested classes, with no test image ({len(untested)}): {listing(untested)}"
        return self.notes + [remark] * bool(untested)

    def counts(self) -> dict[str, Counter[str]]:
        """How many images each class has in each split."""
        counts: dict[str, Counter[str]] = {name: Counter() for name in self.catalog.classes}
        for sample in self.catalog.samples:
            counts[sample.label][sample.split] += 1
        return counts

    def trained_on(self) -> frozenset[bytes]:
        return frozenset(self.digests[sample.path] for sample in self.catalog.split("train"))

    def require(self, strict: bool = True) -> None:
        """Stop at an unreadable image and, if ``strict``, at any other problem."""
        if faults := self.unreadable + (self.problems if strict else []):
            more = f" (and {len(faults) - 1} more: see `gaeor check`)" if faults[1:] else ""
            raise InputError(faults[0] + more)


def read_digests(paths: Sequence[str], size: int | None = None) -> list[Reading]:
    """Decode every image. With the ``size`` that a model will want, this fills the cache."""

    def digest(path: str) -> Reading:
        try:
            return (cached_scan(path, size) if size else read_scan(path, 1)).digest
        except InputError as error:
            return InputError(str(error))  # without the traceback, which holds the image

    return list(progress(in_threads(digest, paths), "Checking", len(paths)))


def _sharing(samples: Iterable[Sample], key: Callable[[Sample], object]) -> list[list[Sample]]:
    groups = defaultdict(list)
    for sample in samples:
        if value := key(sample):
            groups[value].append(sample)
    return [group for group in groups.values() if len(group) > 1]


def examine(catalog: Catalog, readings: Sequence[Reading], folded: bool = False) -> Findings:
    """Judge a catalog, given ``read_digests`` of its samples."""
    samples = catalog.samples
    digests = {s.path: read for s, read in zip(samples, readings) if isinstance(read, bytes)}
    unreadable = [str(read) for read in readings if isinstance(read, InputError)]
    problems, notes = [], list(catalog.notes)

    repeats = []
    for copies in _sharing(samples, lambda sample: digests.get(sample.path)):
        if len({copy.label for copy in copies}) > 1:
            places = listing(f"{copy.path} ({copy.label})" for copy in copies)
            problems.append(f"the same image is under different labels: {places}")
        elif len({copy.split for copy in copies}) > 1:
            places = listing(f"{copy.path} ({copy.split})" for copy in copies)
            problems.append(f"the same image is in different splits: {places}")
        else:
            repeats.append(" = ".join(copy.path for copy in copies))
    if repeats:
        notes.append(f"images repeated within a class ({len(repeats)}): {listing(repeats)}")

    one_of_each = {sample.label: sample for sample in samples}.values()
    for twins in _sharing(one_of_each, lambda sample: sample.label.casefold()):
        names = listing(f"{twin.label!r} ({twin.path})" for twin in twins)
        problems.append(f"class names differ only in letter case: {names}")

    trained = {sample.label for sample in catalog.split("train")}
    (notes if folded else problems).extend(
        f"the class {sample.label!r} has no training image, only {sample.path} ({sample.split})"
        for sample in one_of_each
        if trained and sample.label not in trained
    )

    groups = _sharing(samples, lambda sample: sample.group and (sample.label, sample.group))
    if torn := [group[0].group for group in groups if len({s.split for s in group}) > 1]:
        notes.append(f"groups in two splits, which flatters a score ({len(torn)}): {listing(torn)}")
    return Findings(catalog, digests, unreadable, problems, notes)


def _untested(catalog: Catalog) -> list[str]:
    tested = {sample.label for sample in catalog.split(catalog.scored_split)}
    return [name for name in catalog.classes if name not in tested]


def check_catalog(catalog: Catalog, size: int | None = None) -> Findings:
    return examine(catalog, read_digests([sample.path for sample in catalog.samples], size))


def require_trainable(catalog: Catalog) -> None:
    if len({sample.label for sample in catalog.split("train")}) < 2:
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
