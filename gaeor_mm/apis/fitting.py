"""A model that is solved, not trained, from a frozen backbone."""

from collections.abc import Sequence
from pathlib import Path

from typing_extensions import Unpack

from gaeor_mm.collection.extraction import extract, finds_leaves
from gaeor_mm.collection.extractors import extractor_from, pretrained_extractor
from gaeor_mm.collection.feature_set import FeatureSet
from gaeor_mm.collection.fitting import finish, validate
from gaeor_mm.errors import InputError, listing
from gaeor_mm.evaluation.summary import Result, result
from gaeor_mm.inference.opening import open_in_torch
from gaeor_mm.scans.catalog import Choices
from gaeor_mm.scans.checks import Findings, check_catalog, require_trainable
from gaeor_mm.scans.learned import leave_out_seen
from gaeor_mm.scans.reader import Paths, as_list, read_catalog
from gaeor_mm.utils.devices import choose_device
from gaeor_mm.utils.files import PathLike
from gaeor_mm.utils.outputs import require_output
from gaeor_mm.weights.card import model_made_by
from gaeor_mm.weights.model_file import Model, save_model

MODEL_SUFFIXES = (".safetensors", "")


def solve_and_score(
    extractor: Model,
    features: FeatureSet,
    tuned: Sequence[bool],
    findings: Findings,
    out: Path,
    command: str,
    notes: Sequence[str],
) -> Result:
    """Write the model, and score it on the test split or, with none, by cross-validation."""
    catalog, found = findings.catalog, validate(features, tuned)
    model = finish(extractor, features, found, command)
    save_model(model, model.card, out, features.as_gallery())

    notes = [*findings.problems, *findings.notes, *notes, *found.notes]
    if held_out := catalog.split(catalog.scored_split):
        known = [sample for sample in held_out if sample.label in model.card.classes]
        fresh, left_out = leave_out_seen(catalog, known, model.card.trained_on)
        scored = list(zip(fresh, open_in_torch(model).outcomes(fresh)))
        notes += left_out
        if catalog.scored_split == "test" and (unused := len(catalog.split("val"))):
            notes.append(f"passed over the val split ({unused}); under train/ it would be learned")
    else:
        scored = found.scored(features.samples)
        notes += found.fold_notes
    scores = result(scored, features.classes, catalog, notes)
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
    """Fit a model to the training split, or to all of the data, and write it to ``out``.

    Args:
        base: A model whose backbone and input size to use, in place of ``backbone``.
        backbone: ``"convnext+dinov2"``, ``"convnext"``, ``"dinov2"`` or ``"swint"``. By default
            the one that the ``weights`` make up; or else ConvNeXt, with DINOv2 for whole images.
        weights: A local file for a network, or one for each, in place of the download.
        views: How many turned and flipped views of each leaf to average, from 1 to 8.
        strict: Stop at the problems that ``check`` finds.
        whole_image: Whether to read each image whole or cut out its leaves. By default they are
            cut out if the images are leaves on a ground.
    """
    files = as_list(weights or [])
    out = require_output(out, MODEL_SUFFIXES, model_made_by("fit"), [data, base, *files])
    if base and (files or backbone):
        raise InputError("a base model brings its own backbone: give no --backbone or --weights")
    catalog, device = read_catalog(data, choices), choose_device(device)
    require_trainable(catalog)
    earlier = open_in_torch(base, "cpu").model if base else None
    findings = check_catalog(catalog)
    findings.require(strict)

    leaves, notes = finds_leaves(catalog.training, whole_image)
    if earlier:
        extractor = extractor_from(earlier, leaves, views)
    else:
        extractor = pretrained_extractor(backbone, files, leaves, views)
    features, passed_over = extract(extractor.to(device), findings, catalog.training)
    notes += passed_over
    if earlier and (dropped := sorted(set(earlier.card.classes) - set(features.classes))):
        notes.append(
            f"dropped the base's other classes, which `gaeor add` would keep: {listing(dropped)}"
        )
    tuned = extractor.card.tuned_on.among(catalog.training)
    return solve_and_score(extractor, features, tuned, findings, out, "fit", notes)
