"""From image files to a ``FeatureSet``."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from gaeor_mm.collection.extractors import extractor_from
from gaeor_mm.collection.feature_set import FeatureSet, group_code
from gaeor_mm.collection.validation import cross_validate
from gaeor_mm.errors import InputError, listing
from gaeor_mm.inference.pooled import PooledPredictor, Reader
from gaeor_mm.leaves.leaf import Leaf
from gaeor_mm.scans.catalog import Sample
from gaeor_mm.scans.checks import Findings
from gaeor_mm.scans.preprocess import NoLeafError, are_leaves_on_a_ground
from gaeor_mm.scans.sheets import background
from gaeor_mm.weights.model_file import Model

_GROWTH = 1.25  # of the table of vectors, when the images have more leaves than it has rows


def finds_leaves(samples: Sequence[Sample], whole_image: bool | None) -> tuple[bool, list[str]]:
    """Whether to cut out leaves, with a note if the images decided it."""
    if whole_image is not None:
        return not whole_image, []
    if are_leaves_on_a_ground([sample.path for sample in samples]):
        return True, ["the images are leaves on a ground, so the model reads each leaf cut out"]
    return False, ["the images are not leaves on a plain ground, so the model reads each one whole"]


def _vectors(
    predictor: PooledPredictor, paths: Sequence[str], reader: Reader | None = None
) -> tuple[Tensor, Tensor, tuple[int, ...]]:
    """A ``FeatureSet``'s vectors, images and widths."""
    vectors = torch.empty(0, 0, dtype=torch.float16)
    images: list[int] = []
    for place, leaves in enumerate(predictor.features_of(paths, "Fitting", reader)):
        if isinstance(leaves, NoLeafError):
            continue
        if isinstance(leaves, InputError):
            raise leaves
        for vector in torch.from_numpy(leaves):
            if len(images) == len(vectors):
                vectors.resize_(max(len(paths), int(_GROWTH * len(images)) + 1), len(vector))
            vectors[len(images)] = vector
            images.append(place)
    widths = predictor.widths((reader or predictor.views)(paths[images[0]])[0]) if images else ()
    return vectors[: len(images)], torch.tensor(images, dtype=torch.long), widths


def extract(
    extractor: Model, findings: Findings, samples: Sequence[Sample]
) -> tuple[FeatureSet, list[str]]:
    """The features of checked images, and a note on any in which no leaf was found."""
    predictor, catalog = PooledPredictor(extractor), findings.catalog
    vectors, images, widths = _vectors(predictor, [s.path for s in samples])
    found = set(images.tolist())
    learned = {samples[place].label for place in found} | set(findings.learned)
    empty = [sample for place, sample in enumerate(samples) if place not in found]
    if lost := [sample for sample in empty if sample.label not in learned or not found]:
        raise InputError(
            f"{lost[0].path}: has no leaf, nor has any other image of {lost[0].label!r}; "
            "see `gaeor leaves`, or give --whole-image"
        )
    labels = {sample.label for sample in samples}
    features = FeatureSet(
        vectors,
        images,
        widths,
        [sample._replace(group=group_code(sample.group)) for sample in samples],
        np.array([findings.fingerprints[sample.path] for sample in samples]),
        tuple(name for name in catalog.classes if name in labels),
    )
    names = listing(catalog.short(sample.path) for sample in empty)
    return features, [f"passed over images with no leaf ({len(empty)}): {names}"] if empty else []


def _background(path: str) -> list[Leaf]:
    return background(path, size=224)


def background_score(extractor: Model, features: FeatureSet) -> float:
    """The cross-validated top-1 of the same images with their leaves painted out."""
    device = next(extractor.parameters()).device
    predictor = PooledPredictor(extractor_from(extractor, leaves=False, views=1).to(device))
    paths = [sample.path for sample in features.samples]
    vectors, images, widths = _vectors(predictor, paths, _background)
    held, _ = cross_validate(replace(features, vectors=vectors, images=images, widths=widths))
    return 100 * float((held.rank == 0).float().mean())
