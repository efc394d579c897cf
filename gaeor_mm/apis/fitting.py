"""A model in closed form, from a frozen backbone."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from gaeor_mm.errors import InputError, listing
from gaeor_mm.evaluation.scores import summarise
from gaeor_mm.inference.extractors import extractor_from, pretrained_extractor
from gaeor_mm.inference.features import VIEWS, extract
from gaeor_mm.inference.in_torch import TorchPredictor
from gaeor_mm.inference.opening import open_in_torch
from gaeor_mm.inference.solving import enough_views, number, solve
from gaeor_mm.models import StagePooling
from gaeor_mm.models.calibration import Calibration, HeldOut, calibrate, cross_validate
from gaeor_mm.scans.checks import check_catalog, require_trainable
from gaeor_mm.scans.held_out import leave_out_seen
from gaeor_mm.scans.layouts.table import write_split
from gaeor_mm.scans.reader import read_catalog
from gaeor_mm.utils.devices import choose_device
from gaeor_mm.utils.files import PathLike, require_output
from gaeor_mm.weights.model_file import attach_card, build_model, save_model

ENOUGH_TO_CALIBRATE = 30  # images that are new to a base


def add_classifier(
    model: Any, features: Tensor, labels: Tensor, classes: Sequence[str], calibration: Calibration
) -> Any:
    """Give an extractor the neck and head that fit its ``features``."""
    width = features.shape[2]
    neck = {"type": "StagePooling", "channels": width}
    head = {"type": "LinearClsHead", "num_classes": len(classes), "in_channels": width}
    model.neck, model.head = build_model(neck), build_model(head)
    solve(model, features, labels, calibration.scale)
    config = {**model.card.model, "neck": neck, "head": head}
    config["data_preprocessor"] = {**config["data_preprocessor"], "num_classes": len(classes)}
    card = replace(model.card, classes=tuple(classes), model=config)
    return attach_card(model, replace(card, unfamiliar_below=calibration.floor))


def calibrate_on_new(held: HeldOut, new: Tensor, base: Any) -> tuple[Calibration, str | None]:
    """Calibrate on the ``new`` images, since those that a backbone has learned look too easy.

    With too few, it keeps what the ``base`` knows. The text is a note for the user.
    """
    unseen = held.only(new[held.images])
    if not len(held.labels):
        return Calibration(), "no class has images to spare, so the probabilities are uncalibrated"
    if len(unseen.labels) >= min(ENOUGH_TO_CALIBRATE, len(held.labels) / 2):
        return calibrate(unseen), None
    cause = "too few images are new to the base to calibrate on, so "
    if not (isinstance(getattr(base, "neck", None), StagePooling) and hasattr(base.head, "fc")):
        return Calibration(), cause + "the probabilities are uncalibrated and nothing is flagged"
    kept = Calibration(base.head.fc.weight.norm(dim=1).median().item(), base.card.unfamiliar_below)
    unflagged = ", and nothing is flagged" if kept.floor is None else ""
    return kept, f"{cause}the probabilities keep the base's scale{unflagged}"


def fit(
    data: PathLike,
    out: PathLike,
    base: PathLike | None = None,
    backbone: str | None = None,
    weights: PathLike | Sequence[PathLike] | None = None,
    views: int | None = None,
    strict: bool = True,
    device: str | None = None,
) -> dict[str, Any]:
    """Fit a model to the training split, write it to ``out``, and score it on the test split.

    Args:
        base: A model whose backbone and preprocessing to use, in place of ``backbone``.
        backbone: ``"convnext+dinov2"``, ``"convnext"``, ``"dinov2"`` or ``"swint"``. By default
            the one that the ``weights`` make up, or else the first.
        weights: A local file for a network, or one for each, in place of the download.
        views: How many turned and flipped views of each image to learn from, from 1 to 8.
        strict: Stop at the problems that ``check`` finds.

    Returns:
        What a training run's ``metrics.json`` holds, with the paths of the ``model`` and, if it
        was made here, of the ``split``.
    """
    files = [weights] if isinstance(weights, str | os.PathLike) else list(weights or [])
    out = require_output(out, (".safetensors", ""), data, base, *files)
    if views is not None and not 1 <= views <= len(VIEWS):
        raise InputError(f"the views must be from 1 to {len(VIEWS)}, not {views}")
    if base and weights:
        raise InputError("give a base model or a backbone's weights, not both")
    catalog, device = read_catalog(data), choose_device(device)
    require_trainable(catalog)
    earlier = None if base is None else open_in_torch(base, "cpu").model
    model = pretrained_extractor(backbone, files) if earlier is None else extractor_from(earlier)
    findings = check_catalog(catalog, model.card.pipeline[0].get("size"))
    findings.require(strict)
    scored = leave_out_seen(findings, model.card.trained_on, strict)
    if dropped := sorted(set(model.card.classes) - set(catalog.classes)):
        findings.notes.append(
            f"the base's classes that this data lacks are gone: {listing(dropped)}"
        )

    samples = catalog.split("train")
    views = views or enough_views(len(samples), len(catalog.classes))
    features = extract(TorchPredictor(model.to(device)), [s.path for s in samples], views)
    labels, groups = number(samples, catalog.classes)
    held = cross_validate(features, labels, groups, len(catalog.classes))
    new = torch.tensor([findings.digests[s.path] not in model.card.trained_on for s in samples])
    calibration, note = calibrate_on_new(held, new, earlier)
    findings.notes += [note] if note else []
    model.card = replace(model.card, trained_on=model.card.trained_on | findings.trained_on())
    model = add_classifier(model, features, labels, catalog.classes, calibration).to(device)

    save_model(model, model.card, out)
    paths = {"model": str(out)}
    if catalog.seeded:
        paths["split"] = str(out.with_suffix(".split.csv"))
        write_split(Path(paths["split"]), catalog.samples)
    scores = summarise(TorchPredictor(model).outcomes(scored)) if scored else {"top1": None}
    return {**scores, **findings.summary(), **paths}
