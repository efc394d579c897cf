"""What the features say of a collection itself: its doubtful labels and its look-alikes."""

from typing import NamedTuple

import numpy as np
import torch

from gaeor_mm.collection.discriminant import fit_head
from gaeor_mm.collection.feature_set import FeatureSet
from gaeor_mm.collection.validation import HeldOut
from gaeor_mm.scans.catalog import Sample

_NEIGHBOURS = 5  # of each class, among which look-alikes are listed
COMPONENTS = 128


class Suspect(NamedTuple):
    sample: Sample
    suggested: str
    margin: float  # by which its similarity to that class exceeds that to its own


class LookAlike(NamedTuple):
    label: str
    other: str
    similarity: float


def suspects(features: FeatureSet, held: HeldOut) -> list[Suspect]:
    """Every image that could be held out, the most doubtful first."""
    margins = held.gain * (held.rivals[:, 0] - held.own)
    found = [
        Suspect(features.samples[image], features.classes[rival], margin)
        for image, rival, margin in zip(held.images.tolist(), held.rival.tolist(), margins.tolist())
    ]
    return sorted(found, key=lambda suspect: -suspect.margin)


def class_similarities(features: FeatureSet, shares: torch.Tensor) -> np.ndarray:
    head = fit_head(features)
    prototypes = head.means * head.roots(shares)
    return (prototypes @ prototypes.T).numpy()


def look_alikes(similarities: np.ndarray, classes: tuple[str, ...]) -> list[LookAlike]:
    """Each class with its nearest others, the closest pair first."""
    nearest = np.argsort(-similarities, axis=1)[:, : _NEIGHBOURS + 1].tolist()
    pairs = {(min(a, b), max(a, b)) for a, others in enumerate(nearest) for b in others if a != b}
    found = (LookAlike(classes[a], classes[b], float(similarities[a, b])) for a, b in sorted(pairs))
    return sorted(found, key=lambda pair: -pair.similarity)


def principal_components(features: FeatureSet) -> np.ndarray:
    """(leaves, up to ``COMPONENTS``) of the standardised features. No label has gone into them."""
    vectors = features.vectors.float()
    vectors -= vectors.mean(dim=0)
    vectors /= vectors.std(dim=0) + 1e-4
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        count = min(COMPONENTS, len(vectors) - 1, vectors.shape[1])
        left, values, _ = torch.pca_lowrank(vectors, count, center=False, niter=3)
    return (left * values).numpy()
