"""From features to a finished model, with its cross-validated score."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gaeor_mm.collection.calibration import UNCALIBRATED_SCALE, calibrate, stated, unfamiliar_cosine
from gaeor_mm.collection.discriminant import Head, fit_head
from gaeor_mm.collection.feature_set import FeatureSet
from gaeor_mm.collection.validation import HeldOut, cross_validate
from gaeor_mm.evaluation.answers import Calibration
from gaeor_mm.evaluation.scores import Outcome, no_answer
from gaeor_mm.scans.catalog import Sample
from gaeor_mm.scans.learned import Learned
from gaeor_mm.weights.card import OUT_OF_FOLD, outcome_of
from gaeor_mm.weights.model_file import Model, attach_card, build_model

ENOUGH_TO_CALIBRATE = 30  # images that are new to a fine-tuned backbone, or else half of all


class Validation(NamedTuple):
    held: HeldOut
    shares: Tensor  # of the blocks
    calibration: Calibration | None
    rows: np.ndarray  # OUT_OF_FOLD, for each sample
    fold_notes: list[str]  # on the score
    notes: list[str]  # on the probabilities

    def scored(self, samples: Sequence[Sample]) -> list[tuple[Sample, Outcome]]:
        return [(s, outcome_of(row)) for s, row in zip(samples, self.rows) if row["rank"] >= 0]


def _fold_notes(features: FeatureSet, held: HeldOut) -> list[str]:
    if not len(held.images):
        return []
    folds, missing = features.folds, float((held.available - held.learned).float().mean())
    if missing >= 1.5:
        fewer = "a fifth fewer images"
    else:
        fewer = f"{'a group' if folds.by_groups else 'an image'} a class fewer"
    notes = [
        f"the score is cross-validated: it comes from models with up to {fewer}, so it reads low"
    ]
    if folds.within_groups:
        notes.append(
            f"the score is within plants: {folds.within_groups} of {len(features.classes)} classes "
            "have one group only, so none could be held out, and a new plant will score lower"
        )
    return notes


def _rows(features: FeatureSet, held: HeldOut, calibration: Calibration | None) -> np.ndarray:
    rows = np.zeros(len(features.samples), OUT_OF_FOLD)
    rows["label"], rows["rank"] = features.labels, -1
    empty = np.setdiff1d(np.arange(len(rows)), features.images)
    rows["predicted"][empty], rows["rank"][empty] = no_answer(0).predicted, no_answer(0).rank
    if len(held.images):
        settings = calibration or Calibration(UNCALIBRATED_SCALE, -1e4, 0, 0)
        top, own, flagged = stated(held, len(features.classes), settings)
        predicted = torch.where(held.rank == 0, features.labels[held.images], held.rival)
        columns = {"predicted": predicted, "rank": held.rank, "unfamiliar": flagged}
        columns |= {"confidence": top, "own": own, "similarity": held.own}
        for name, values in columns.items():
            rows[name][held.images.numpy()] = values.numpy()
    return rows


def validate(features: FeatureSet, tuned: Sequence[bool] = ()) -> Validation:
    """Cross-validate and calibrate, without the images that the backbone was ``tuned`` on."""
    asked = ~torch.tensor(tuned)[features.images] if any(tuned) else None
    held, shares = cross_validate(features, asked)
    fold_notes, notes, calibration = _fold_notes(features, held), [], None
    if left_out := sum(tuned):
        fold_notes.append(f"left out images that the base trained on ({left_out})")
    if len(held.images) >= max(1, min(ENOUGH_TO_CALIBRATE, left_out)):
        calibration = calibrate(held, len(features.classes))
    else:
        cause = "too few images are new to the base" if left_out else "no class has images to spare"
        notes.append(f"{cause}, so the probabilities are uncalibrated and nothing is flagged")
    return Validation(
        held, shares, calibration, _rows(features, held, calibration), fold_notes, notes
    )


def set_head(model: Model, head: Head, shares: Tensor, scale: float) -> None:
    """Give a model's whitening neck and linear head the values of a fit."""
    model.neck.set_whitening(head.blocks, shares)
    model.head.fc.load_state_dict({"weight": head.means, "bias": torch.zeros(len(head.means))})
    model.head.fc.weight.data *= scale * head.roots(shares).to(model.head.fc.weight)


def finish(extractor: Model, features: FeatureSet, found: Validation, made_by: str) -> Model:
    """The extractor, with the neck and head that fit all of the ``features``."""
    classes, width = len(features.classes), sum(features.widths)
    neck = {"type": "BlockWhitening", "widths": list(features.widths)}
    head = {"type": "LinearClsHead", "num_classes": classes, "in_channels": width}
    fitted, calibration = fit_head(features), found.calibration
    model, device = extractor, next(extractor.parameters()).device
    model.neck, model.head = build_model(neck), build_model(head)
    set_head(model, fitted, found.shares, calibration.scale if calibration else UNCALIBRATED_SCALE)
    card = replace(
        model.card,
        classes=features.classes,
        model={**model.card.model, "neck": neck, "head": head},
        made_by=made_by,
        fitted_on=Learned(features.fingerprints),
        out_of_fold=found.rows,
        fold_notes=tuple(found.fold_notes),
        calibration=calibration,
        unfamiliar_below=calibration and calibration.scale * unfamiliar_cosine(found.held),
    )
    return attach_card(model.to(device), card)
