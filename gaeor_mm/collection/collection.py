"""The three parts of a model from ``gaeor fit``, together."""

from typing import NamedTuple

from gaeor_mm.collection.extractor import Extractor
from gaeor_mm.collection.gallery import Gallery
from gaeor_mm.collection.head import Head


class Collection(NamedTuple):
    """An extractor, the vectors that it made of the learned leaves, and the head that fits them."""

    extractor: Extractor
    gallery: Gallery
    head: Head

    @classmethod
    def fit(cls, extractor: Extractor, gallery: Gallery) -> "Collection":
        """Fit a head to a gallery, with the same result in whatever order it was gathered."""
        ordered = gallery.ordered()
        return cls(extractor, ordered, Head().fit(ordered))
