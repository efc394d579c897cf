"""What the features say of a collection itself: its doubtful labels and its look-alikes."""

import math
from typing import NamedTuple

import numpy as np
import torch

from gaeor_mm.collection.calibration import as_if_complete
from gaeor_mm.collection.extraction import Extraction
from gaeor_mm.collection.extractor import Extractor
from gaeor_mm.collection.gallery import Gallery
from gaeor_mm.collection.head import Head
from gaeor_mm.collection.rehearsal import spread
from gaeor_mm.collection.validation import HeldOut, cross_validate
from gaeor_mm.evaluation.scores import wilson
from gaeor_mm.leaves.leaf import Sheet
from gaeor_mm.scans.catalog import Sample
from gaeor_mm.scans.sheets import background

_NEIGHBOURS = 5  # of each class, among which look-alikes are listed
_STRONG_ODDS = 2  # of an image under any wrong label, against its given one
COMPONENTS = 128


class Suspect(NamedTuple):
    """An image, and the other class that it is most like."""

    sample: Sample
    suggested: str
    margin: float  # by which its similarity to that class exceeds that to its own
    strength: str  # "strong"; "weak", as many rightly filed leaves are; or "none"


class LookAlike(NamedTuple):
    """Two classes, and the cosine of their means."""

    label: str
    other: str
    similarity: float
    same: bool = False  # whether they are as alike as the parts of one class are


def suspects(gallery: Gallery, head: Head) -> list[Suspect]:
    """Return every image that could be held out, the strong first and the most doubtful first."""
    held = head.held
    margins = held.gain * (held.rivals[:, 0] - held.own)
    # A wrong label is any class at all, while a right one that loses still comes close.
    odds = head.scale * margins - math.log(len(gallery.classes) - 1)
    strong = odds > math.log(_STRONG_ODDS)
    rows = head.out_of_fold[held.images]
    found: dict[int, Suspect] = {}
    # In a score within sheets, an image has a row for each leaf, and its middle one speaks for it.
    for image in np.unique(rows["image"]).tolist():
        places = np.flatnonzero(rows["image"] == image)
        place = places[np.argsort(margins[places])[len(places) // 2]]
        strength = "strong" if strong[place] else "weak" if margins[place] > 0 else "none"
        rival = gallery.classes[held.rival[place]]
        found[image] = Suspect(gallery.samples[image], rival, float(margins[place]), strength)
    return sorted(found.values(), key=lambda suspect: -suspect.margin)


def inseparable(gallery: Gallery, held: HeldOut) -> set[tuple[int, int]]:
    """Return the pairs of classes that are as alike as the parts of one class are.

    A held-out image's lead is its cosine to the rest of its class, less that to the nearest other.
    Both classes of such a pair have each other as that, and no lead to speak of, in a collection
    where the usual lead would have shown.
    """
    if not len(held.own):
        return set()
    labels = gallery.labels.numpy()[held.images]
    leads = as_if_complete(held).own - held.rivals[:, 0]
    members = {int(label): labels == label for label in np.unique(labels)}
    noise = spread([leads[own] for own in members.values()])
    usual = np.median([leads[own].mean() for own in members.values()])
    rivals = {}
    for label, own in members.items():
        rival = int(np.bincount(held.rival[own]).argmax())
        if (held.rival[own] == rival).mean() >= 2 / 3:
            rivals[label] = rival
    pairs = set()
    for first, second in rivals.items():
        if first < second and rivals.get(second) == first:
            both = members[first] | members[second]
            error = noise / both.sum() ** 0.5
            lead = max(leads[members[first]].mean(), leads[members[second]].mean())
            # With a misfiled plant in one of them, some leads are far under 0 and others far over.
            is_small = max(lead, leads[both].std()) < usual / 2
            if is_small and usual - lead > 2 * error:
                pairs.add((first, second))
    return pairs


def class_similarities(head: Head) -> np.ndarray:
    """Return the (K, K) cosines between the classes' means."""
    means = head.discriminant.class_vectors()
    return (means @ means.T).numpy()


def look_alikes(gallery: Gallery, head: Head, similarities: np.ndarray) -> list[LookAlike]:
    """Return each class with its nearest others: those that test as one, and then the closest."""
    same = inseparable(gallery.for_scoring[0], head.held)
    nearest = np.argsort(-similarities, axis=1)[:, : _NEIGHBOURS + 1].tolist()
    pairs = {(min(a, b), max(a, b)) for a, others in enumerate(nearest) for b in others if a != b}
    found = (
        LookAlike(gallery.classes[a], gallery.classes[b], float(similarities[a, b]), (a, b) in same)
        for a, b in sorted(pairs | same)
    )
    return sorted(found, key=lambda pair: (not pair.same, -pair.similarity))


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


class Background(NamedTuple):
    """What the pictures give away with their leaves painted out."""

    top1: float  # cross-validated, in percent
    tells: bool  # whether that is well above chance
    finding: str


def background_of(extractor: Extractor, gallery: Gallery) -> Background | None:
    """Score a gallery's images without their leaves, unless none of them can be held out."""
    if gallery.folds.fold.max() < 0:
        return None
    whole = extractor.with_spec(views=1, leaves=False)
    paths = [sample.path for sample in gallery.samples]
    vectors, images, _ = Extraction(whole, _ground).all_leaves(paths, "Backgrounds")
    grounds = Gallery.of_vectors(
        vectors, images, whole.widths, gallery.samples, gallery.fingerprints
    )
    ranks = cross_validate(grounds).held.rank
    if not len(ranks):
        return None
    top1 = 100 * float((ranks == 0).mean())
    chance = 100 / len(gallery.classes)
    tells = wilson(int((ranks == 0).sum()), len(ranks))[0] > chance + min(chance, 10)
    finding = f"The background alone scores {top1:.1f}%, where chance is {chance:.1f}%. "
    if tells:
        finding += (
            "So the light, paper or day goes with the class. The same light falls on the leaves, "
            "and the score may not hold: test on pictures from another day."
        )
    else:
        finding += "That is no clear sign that the light, paper or day gives the class away."
    return Background(top1, tells, finding)
