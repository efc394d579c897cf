"""The known leaves that stand beside a user's."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from gaeor_mm.errors import InputError, listing
from gaeor_mm.pages.photos import Shown, show
from gaeor_mm.scans.catalog import Catalog
from gaeor_mm.weights.card import ModelCard

_MOST_PHOTOS = 5  # of a class, that are measured
_MOST_PICTURES = 2


class Known:
    """Examples of a model's classes, each read when it is first asked for.

    Args:
        catalog: Labelled images.
        card: The model's.
    """

    def __init__(self, catalog: Catalog, card: ModelCard) -> None:
        self.leaves = card.preprocess.leaves
        self.paths: dict[str, list[str]] = defaultdict(list)
        for sample in sorted(catalog.samples, key=lambda sample: sample.split != "train"):
            self.paths[sample.label].append(sample.path)
        self.lacking = [name for name in card.classes if name not in self.paths]
        if len(self.lacking) == len(card.classes):
            raise InputError(
                f"{catalog.source}: the model has none of its classes: {listing(catalog.classes)}"
            )
        self.photos = lru_cache(maxsize=64)(self._photos)

    def _photos(self, name: str) -> Sequence[Shown]:
        """Return the first few photos of a class that can be read and have something to show."""
        found = []
        for path in self.paths.get(name, []):
            with suppress(InputError):
                shown = show(path, self.leaves)
                if shown.measures or not self.leaves:
                    found.append(shown)
            if len(found) == _MOST_PHOTOS:
                break
        return found

    def pictures(self, name: str) -> list[bytes]:
        """Return JPEG files of a class's first leaves, from different photos if it has them."""
        photos = self.photos(name)
        if not self.leaves:
            return [photo.pictures[0] for photo in photos[:_MOST_PICTURES]]
        firsts = [photo.pictures[1] for photo in photos]
        others = [picture for photo in photos for picture in photo.pictures[2:]]
        return (firsts + others)[:_MOST_PICTURES]
