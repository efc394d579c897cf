"""A model in closed form, from a frozen backbone."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import Tensor

from gaeor_mm.data.catalog import Sample
from gaeor_mm.data.checks import check_catalog, require_trainable
from gaeor_mm.data.held_out import leave_out_seen
from gaeor_mm.data.reader import read_catalog
from gaeor_mm.data.table import write_split
from gaeor_mm.errors import InputError, listing
from gaeor_mm.evaluation.scores import summarise
from gaeor_mm.files import PathLike, require_output
from gaeor_mm.inference.features import VIEWS, extract, extractor_from, pretrained_extractor
from gaeor_mm.inference.in_torch import TorchPredictor, choose_device
from gaeor_mm.inference.opening import open_in_torch
from gaeor_mm.inference.solving import enough_views, solve
from gaeor_mm.memory import reuse_freed_memory
from gaeor_mm.weights.model_file import attach_card, build_model, save_model


def add_classifier(
    model: Any, features: Tensor, samples: Sequence[Sample], classes: Sequence[str]
) -> Any:
    """Give an extractor the neck and head that fit its ``features`` of the samples."""
    width = features.shape[2]
    neck = {"type": "StagePooling", "channels": width}
    head = {"type": "LinearClsHead", "num_classes": len(classes), "in_channels": width}
    model.neck, model.head = build_model(neck), build_model(head)
    floor = solve(model, features, samples, classes)
    config = {**model.card.model, "neck": neck, "head": head}
    config["data_preprocessor"] = {**config["data_preprocessor"], "num_classes": len(classes)}
    card = replace(model.card, classes=tuple(classes), model=config, unfamiliar_below=floor)
    return attach_card(model, card)


def fit(
    data: PathLike,
    out: PathLike,
    base: PathLike | None = None,
    backbone: str = "dinov2",
    weights: str | None = None,
    views: int | None = None,
    strict: bool = True,
    device: str | None = None,
) -> dict[str, Any]:
    """Fit a model to the training split, write it to ``out``, and score it on the test split.

    Args:
        base: A model whose backbone and preprocessing to use, in place of ``backbone``.
        backbone: ``"dinov2"`` or ``"swint"``.
        weights: A local file with that backbone's weights, in place of the download.
        views: How many turned and flipped views of each image to learn from, from 1 to 8.
        strict: Stop at the problems that ``check`` finds.

    Returns:
        What a training run's ``metrics.json`` holds, with the paths of the ``model`` and, if it
        was made here, of the ``split``.
    """
    out = require_output(out, (".safetensors", ""), data, base, weights)
    if views is not None and not 1 <= views <= len(VIEWS):
        raise InputError(f"the views must be from 1 to {len(VIEWS)}, not {views}")
    if base and weights:
        raise InputError("give a base model or a backbone's weights, not both")
    catalog, device = read_catalog(data), choose_device(device)
    require_trainable(catalog)
    if base is None:
        model = pretrained_extractor(backbone, weights)
    else:
        model = extractor_from(open_in_torch(base, "cpu").model)
    findings = check_catalog(catalog, model.card.pipeline[0].get("size"))
    findings.require(strict)
    scored = leave_out_seen(findings, model.card.trained_on, strict)
    if dropped := sorted(set(model.card.classes) - set(catalog.classes)):
        findings.notes.append(
            f"the base's classes that this data lacks are gone: {listing(dropped)}"
        )

    reuse_freed_memory()
    samples = catalog.split("train")
    views = views or enough_views(len(samples), len(catalog.classes))
    features = extract(TorchPredictor(model.to(device)), [s.path for s in samples], views)
    model.card = replace(model.card, trained_on=model.card.trained_on | findings.trained_on())
    model = add_classifier(model, features, samples, catalog.classes).to(device)
    if model.card.unfamiliar_below is None:
        findings.notes.append("no class has images to spare, so the probabilities are uncalibrated")

    save_model(model, model.card, out)
    paths = {"model": str(out)}
    if catalog.seeded:
        paths["split"] = str(out.with_suffix(".split.csv"))
        write_split(Path(paths["split"]), catalog.samples)
    scores = summarise(TorchPredictor(model).outcomes(scored)) if scored else {"top1": None}
    return {**scores, **findings.summary(), **paths}
