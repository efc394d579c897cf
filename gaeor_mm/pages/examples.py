"""An image between an example of its given class and one of another."""

from collections import defaultdict
from typing import NamedTuple

from gaeor_mm.pages.html import thumbnail_of
from gaeor_mm.scans.catalog import Catalog, Sample


class Picture(NamedTuple):
    name: str
    source: str | None


class Examples:
    def __init__(self, catalog: Catalog, leaves: bool) -> None:
        self.catalog, self.leaves = catalog, leaves
        self.paths: dict[str, list[str]] = defaultdict(list)
        for sample in sorted(catalog.samples, key=lambda sample: sample.split != "train"):
            self.paths[sample.label].append(sample.path)

    def around(self, sample: Sample, other: str) -> list[Picture | None]:
        own, theirs = (
            next((path for path in self.paths.get(name, []) if path != sample.path), None)
            for name in (sample.label, other)
        )
        return [
            Picture(self.catalog.short(path), thumbnail_of(path, self.leaves)) if path else None
            for path in (own, sample.path, theirs)
        ]
