"""A model that is solved, not trained, from a frozen backbone."""

from collections.abc import Sequence
from pathlib import Path

from typing_extensions import Unpack

from gaeor_mm.collection.collection import Collection
from gaeor_mm.collection.extraction import extract, finds_leaves
from gaeor_mm.errors import InputError, listing
from gaeor_mm.evaluation.summary import Result, cross_validated, result
from gaeor_mm.inference.in_collection import CollectionPredictor
from gaeor_mm.scans.catalog import Catalog, Choices
from gaeor_mm.scans.checks import check_catalog, require_trainable
from gaeor_mm.scans.learned import leave_out_seen
from gaeor_mm.scans.reader import Paths, as_list, read_catalog
from gaeor_mm.utils.devices import choose_device
from gaeor_mm.utils.files import PathLike
from gaeor_mm.weights.collection_file import card_of, save_collection
from gaeor_mm.weights.extractors import extractor_from, pretrained_extractor
from gaeor_mm.weights.replacing import require_model_output, require_no_picture_lost
from gaeor_mm.weights.stored import read_stored


def save_and_score(
    collection: Collection, command: str, out: Path, catalog: Catalog, notes: Sequence[str]
) -> Result:
    """Write a model, and score it on the test split or, with none, by cross-validation.

    Args:
        collection: The model.
        command: The one that made it.
        out: Its file.
        catalog: The data that the command was given.
        notes: What the command has to say so far.
    """
    _, gallery, head = collection
    card = card_of(collection, command)
    save_collection(collection, card, out)

    notes = list(notes)
    if head.calibration is None:
        tuned = gallery.tuned.any()
        cause = "too few images are new to the base" if tuned else "no class has images to spare"
        notes.append(f"{cause}, so the probabilities are uncalibrated and nothing is flagged")
    if held_out := catalog.split(catalog.scored_split):
        known = [sample for sample in held_out if sample.label in card.classes]
        predictor = CollectionPredictor(collection, card)
        fresh, left_out = leave_out_seen(catalog, known, predictor.has_learned)
        scored = list(zip(fresh, predictor.outcomes(fresh)))
        notes += left_out
        if catalog.scored_split == "test" and (unused := len(catalog.split("val"))):
            notes.append(f"passed over the val split ({unused}); under train/ it would be learned")
    else:
        scored = cross_validated(gallery.samples, head.out_of_fold)
        notes += head.fold_notes
    scores = result(scored, gallery.classes, catalog, notes)
    scores["rates"] = head.criteria.sentences() if head.criteria else []
    return {**scores, "cross_validated": not held_out, "model": str(out)}


def fit(
    data: PathLike,
    out: PathLike,
    base: PathLike | None = None,
    backbone: str | None = None,
    weights: Paths | None = None,
    views: int | None = None,
    strict: bool = True,
    device: str | None = None,
    whole_image: bool | None = None,
    **choices: Unpack[Choices],
) -> Result:
    """Fit a model to the training split, or to all of the data, and return its score.

    Args:
        data: Class folders, a table or a benchmark's folder.
        out: The model file to write.
        base: A model file whose backbone and input size to use, in place of ``backbone``.
        backbone: ``"convnext+dinov2"``, ``"convnext"``, ``"dinov2"`` or ``"swint"``. By default
            the one that the ``weights`` make up; or else ConvNeXt, with DINOv2 for whole images.
        weights: A local file for a network, or one for each, in place of the download.
        views: How many turned and mirrored views of each leaf to average, from 1 to 8.
        strict: Stop at the problems that ``check`` finds.
        device: By default, a GPU if there is one.
        whole_image: Whether to read each image whole or cut out its leaves. By default they are
            cut out if the images are leaves on a ground.
        **choices: How to read the data, where it leaves a doubt.
    """
    files = as_list(weights or [])
    out = require_model_output(out, "fit", [data, base, *files])
    if base and (files or backbone):
        raise InputError("a base model brings its own backbone: give no --backbone or --weights")
    catalog = read_catalog(data, choices)
    device = choose_device(device)
    require_trainable(catalog)
    earlier = read_stored(base) if base else None
    cards = [earlier.card] if earlier else []
    findings = check_catalog(catalog)
    findings.require(strict)
    require_no_picture_lost(out, findings, cards)

    leaves, decided = finds_leaves(catalog.training, whole_image)
    if earlier:
        extractor = extractor_from(earlier, leaves, views)
    else:
        extractor = pretrained_extractor(backbone, files, leaves, views)
    gallery, passed_over = extract(extractor.to(device), findings, catalog.training)
    notes = [*findings.problems, *findings.notes, *decided, *passed_over]
    if earlier and (dropped := sorted(set(earlier.card.classes) - set(gallery.classes))):
        remedy = ", which `gaeor add` would keep" if earlier.card.is_collection else ""
        notes.append(f"dropped the base's other classes{remedy}: {listing(dropped)}")
    return save_and_score(Collection.fit(extractor, gallery), "fit", out, catalog, notes)
