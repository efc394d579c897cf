"""Pictures of a data set's images, and of sound examples of their classes."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from gaeor_mm.errors import InputError
from gaeor_mm.pages.pictures import embedded
from gaeor_mm.scans.catalog import Catalog, Sample
from gaeor_mm.scans.images import opened
from gaeor_mm.scans.preprocess import Preprocess

_SIDE = 448  # pixels, enough to see a leaf's teeth when it is enlarged


class Picture(NamedTuple):
    """An image on a page."""

    caption: str
    source: str | None = None  # None if there is nothing to show


class Examples:
    """Makes the pictures of a page on labelled images.

    Args:
        catalog: All of the images.
        leaves: Show an image's leaves cut out, rather than all of it.
        sound: The images that may stand for their classes, the best first.
    """

    def __init__(self, catalog: Catalog, leaves: bool, sound: Iterable[Sample]) -> None:
        self.catalog = catalog
        self.leaves = leaves
        self.labels = {sample.label for sample in catalog.samples}
        self.paths: dict[str, list[str]] = defaultdict(list)
        for sample in sound:
            self.paths[sample.label].append(sample.path)
        self.picture = cache(self._picture)

    def _picture(self, path: str) -> Picture:
        name = self.catalog.short(path)
        try:
            steps = Preprocess(_SIDE, leaves=True, draft=True)
            leaves = [leaf.pixels for leaf in steps.sheet(path).leaves] if self.leaves else []
            if not leaves:
                with opened(path, at_least=_SIDE) as image:
                    return Picture(name, embedded(image, _SIDE))
        except InputError:  # An example from outside the scored split has not been checked.
            return Picture(f"{name} cannot be read")
        if len(leaves) == 1:
            return Picture(name, embedded(leaves[0], _SIDE))
        tiles = [*leaves[:4], *[np.full_like(leaves[0], 255)] * (4 - len(leaves))]
        square = np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])])
        count = f"4 of its {len(leaves)}" if len(leaves) > 4 else len(leaves)
        return Picture(f"{name}, {count} leaves", embedded(square, 2 * _SIDE))

    def has(self, label: str) -> bool:
        """Return whether a class has an example."""
        return label in self.paths

    def of_class(self, label: str, most: int) -> list[Picture]:
        """Return up to ``most`` examples of a class, or one caption on why there is none."""
        if paths := self.paths.get(label):
            return [self.picture(path) for path in paths[:most]]
        if label in self.labels:
            return [Picture("has no photo that is free of doubt")]
        return [Picture("has no photo in this data")]

    def around(self, sample: Sample, other: str) -> list[Picture]:
        """Return a doubted image between an example of its own class and one of another."""
        own = self.of_class(sample.label, 1)
        return [*own, self.picture(sample.path), *self.of_class(other, 1)]
