"""A collection in and out of its model file, whose tensors a ``PooledClassifier`` loads too."""

from dataclasses import replace
from importlib.metadata import version

import numpy as np
import torch

from gaeor_mm.collection.collection import Collection
from gaeor_mm.collection.discriminant import Discriminant
from gaeor_mm.collection.extractor import Extractor
from gaeor_mm.collection.gallery import Gallery
from gaeor_mm.collection.head import Head
from gaeor_mm.collection.whitening import BlockWhitening
from gaeor_mm.errors import InputError
from gaeor_mm.leaves.quality import MEASURES
from gaeor_mm.scans.catalog import Sample
from gaeor_mm.scans.learned import Learned
from gaeor_mm.utils.files import PathLike
from gaeor_mm.weights.card import ModelCard
from gaeor_mm.weights.extractors import extractor_in, spec_of
from gaeor_mm.weights.layouts import State
from gaeor_mm.weights.loading import load_tensors
from gaeor_mm.weights.model_file import Model
from gaeor_mm.weights.stored import Stored, write_stored

_GALLERY = ("gallery.vectors", "gallery.images", "gallery.groups")


def card_of(collection: Collection, made_by: str) -> ModelCard:
    """Return the card of a collection that the command ``made_by`` has fitted."""
    extractor, gallery, head = collection
    spec = extractor.spec
    classes = gallery.classes
    model = {
        "type": "PooledClassifier",
        "backbone": spec.backbone,
        "data_preprocessor": spec.data_preprocessor,
        "views": spec.views,
        "leaves": spec.leaves,
        "channels_first": spec.channels_first,
        "neck": {"type": "BlockWhitening", "widths": list(gallery.widths)},
        "head": {
            "type": "LinearClsHead",
            "num_classes": len(classes),
            "in_channels": sum(gallery.widths),
        },
    }
    return ModelCard(
        classes=classes,
        model=model,
        pipeline=list(spec.pipeline),
        made_by=made_by,
        release=version("gaeor_mm"),
        pretrained=spec.pretrained,
        tuned_on=spec.tuned_on,
        fitted_on=Learned(gallery.fingerprints),
        out_of_fold=head.out_of_fold,
        fold_notes=head.fold_notes,
        calibration=head.calibration,
        unfamiliar_below=head.unfamiliar_below,
        criteria=head.criteria,
    )


def save_collection(collection: Collection, card: ModelCard, path: PathLike) -> None:
    """Write a collection with its card. The file holds no pixel, path or name of a group."""
    extractor, gallery, head = collection
    tensors = extractor.state_dict() | head.discriminant.whitening.state_dict(prefix="neck.")
    tensors["head.fc.weight"] = head.scale * head.discriminant.class_vectors()
    tensors["head.fc.bias"] = torch.zeros(len(gallery.classes))
    groups = torch.tensor([int(sample.group or 0) for sample in gallery.samples])
    tensors |= dict(zip(_GALLERY, (gallery.vectors, gallery.images, groups)))
    tensors["gallery.shifts"] = gallery.shifts
    tensors["gallery.qualities"] = torch.from_numpy(gallery.qualities)
    write_stored(tensors, card, path)


def _head_in(card: ModelCard, tensors: State, source: PathLike) -> Head:
    with torch.device("meta"):
        whitening = BlockWhitening(card.model["neck"]["widths"])
        linear = torch.nn.Linear(sum(whitening.widths), len(card.classes))
    layers = torch.nn.ModuleDict({"neck": whitening, "head": torch.nn.ModuleDict({"fc": linear})})
    load_tensors(layers, tensors, source)
    layers.cpu().requires_grad_(False)
    head = Head(card.calibration, card.unfamiliar_below, card.out_of_fold, card.fold_notes)
    head.criteria = card.criteria
    head.discriminant = Discriminant(whitening, linear.weight / (head.scale * whitening.roots()))
    return head


def _gallery_in(card: ModelCard, tensors: State, source: PathLike) -> Gallery:
    widths = tuple(card.model["neck"]["widths"])
    count = len(card.pictures)
    vectors, images, groups = (tensors.get(name, torch.empty(0)) for name in _GALLERY)
    shifts = tensors.get("gallery.shifts", vectors)
    qualities = tensors.get("gallery.qualities")
    if not (
        vectors.shape == shifts.shape == (len(images), sum(widths))
        and (qualities is None or qualities.shape == (len(images), MEASURES))
        and groups.shape == (count,)
        and len(images)
        and 0 <= images[0] <= images[-1] < count
        and (images.diff() >= 0).all()
        and all(torch.stack(each.aminmax()).isfinite().all() for each in (vectors, shifts))
    ):
        raise InputError(f"{source}: its gallery of leaves is damaged")
    samples = [
        Sample("", card.classes[label], "train", str(group or ""))
        for label, group in zip(card.pictures["label"], groups.tolist())
    ]
    fingerprints = card.fitted_on.fingerprints
    tuned = np.zeros(count, bool)
    if len(card.tuned_on.fingerprints):
        tuned |= card.tuned_on.has_prints(fingerprints)
    if card.tuned_on.digests:  # These can't be matched now, but their images were never scored.
        tuned |= card.pictures["rank"] < 0
    gallery = Gallery.of_vectors(vectors, images, widths, samples, fingerprints)
    if qualities is not None:  # Format 2 has neither.
        gallery = replace(gallery, shifts=shifts, qualities=qualities.numpy())
    return replace(gallery, tuned=tuned, classes=card.classes)


def collection_in(stored: Stored) -> Collection:
    """Return the collection in the file of a model from ``fit``, ``add`` or ``edit``."""
    card = stored.card
    if not card.is_collection:
        raise InputError(
            f"{stored.path}: keeps no features of its images, as it is fine-tuned or of an earlier "
            "release; run `gaeor fit --base` with it on all the images once, and use that"
        )
    gallery = _gallery_in(card, stored.tensors, stored.path)
    return Collection(extractor_in(stored), gallery, _head_in(card, stored.tensors, stored.path))


def collection_of(model: Model) -> Collection:
    """Return the collection in such a model from ``load_model``, with the backbone shared."""
    extractor = Extractor(spec_of(model.card), model.backbone, model.data_preprocessor)
    gallery = _gallery_in(model.card, model.gallery_tensors, "the model")
    return Collection(extractor, gallery, _head_in(model.card, model.state_dict(), "the model"))
