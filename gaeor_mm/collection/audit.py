"""What the features say of a collection itself: its doubtful labels and its look-alikes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from gaeor_mm.collection.extraction import Extraction
from gaeor_mm.collection.extractor import Extractor
from gaeor_mm.collection.gallery import Gallery
from gaeor_mm.collection.head import Head
from gaeor_mm.collection.validation import HeldOut, cross_validate
from gaeor_mm.leaves.leaf import Sheet
from gaeor_mm.scans.catalog import Sample
from gaeor_mm.scans.sheets import background

_NEIGHBOURS = 5  # of each class, among which look-alikes are listed
COMPONENTS = 128


class Suspect(NamedTuple):
    """An image, and the other class that it is most like."""

    sample: Sample
    suggested: str
    margin: float  # by which its similarity to that class exceeds that to its own


class LookAlike(NamedTuple):
    """Two classes, and the cosine of their means."""

    label: str
    other: str
    similarity: float


def suspects(gallery: Gallery, held: HeldOut) -> list[Suspect]:
    """Return every image that could be held out, the most doubtful first."""
    margins = held.gain * (held.rivals[:, 0] - held.own)
    found = [
        Suspect(gallery.samples[image], gallery.classes[rival], margin)
        for image, rival, margin in zip(held.images.tolist(), held.rival.tolist(), margins.tolist())
    ]
    return sorted(found, key=lambda suspect: -suspect.margin)


def class_similarities(head: Head) -> np.ndarray:
    """Return the (K, K) cosines between the classes' means."""
    means = head.discriminant.class_vectors()
    return (means @ means.T).numpy()


def look_alikes(similarities: np.ndarray, classes: Sequence[str]) -> list[LookAlike]:
    """Return each class with its nearest others, the closest pair first."""
    nearest = np.argsort(-similarities, axis=1)[:, : _NEIGHBOURS + 1].tolist()
    pairs = {(min(a, b), max(a, b)) for a, others in enumerate(nearest) for b in others if a != b}
    found = (LookAlike(classes[a], classes[b], float(similarities[a, b])) for a, b in sorted(pairs))
    return sorted(found, key=lambda pair: -pair.similarity)


def principal_components(gallery: Gallery) -> np.ndarray:
    """Return up to ``COMPONENTS`` of each leaf's standardised features, which no label enters."""
    vectors = gallery.vectors.float()
    vectors -= vectors.mean(dim=0)
    vectors /= vectors.std(dim=0) + 1e-4
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        count = min(COMPONENTS, len(vectors) - 1, vectors.shape[1])
        left, values, _ = torch.pca_lowrank(vectors, count, center=False, niter=3)
    return (left * values).numpy()


def _ground(path: str) -> Sheet:
    return Sheet(background(path, size=224), [])


def background_score(extractor: Extractor, gallery: Gallery) -> float:
    """Return the cross-validated top-1 of a gallery's images with their leaves painted out."""
    spec = replace(extractor.spec, views=1, leaves=False)
    whole = Extractor(spec, extractor.backbone, extractor.data_preprocessor)
    paths = [sample.path for sample in gallery.samples]
    vectors, images = Extraction(whole, _ground).all_vectors(paths)
    held, _ = cross_validate(replace(gallery, vectors=vectors, images=images, widths=whole.widths))
    return 100 * float((held.rank == 0).mean())
