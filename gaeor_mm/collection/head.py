"""From vectors to calibrated answers."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from gaeor_mm.collection.calibration import UNCALIBRATED_SCALE, calibrate, stated, unfamiliar_cosine
from gaeor_mm.collection.criteria import Criteria
from gaeor_mm.collection.discriminant import Discriminant
from gaeor_mm.collection.gallery import Gallery
from gaeor_mm.collection.rehearsal import rehearse
from gaeor_mm.collection.validation import HeldOut, cross_validate, folds_of
from gaeor_mm.evaluation.answers import Answer, Calibration, Outputs, answer
from gaeor_mm.evaluation.scores import OUT_OF_FOLD, no_answer

ENOUGH_TO_CALIBRATE = 30  # images that are new to a fine-tuned backbone, or else half of all


def _fold_notes(gallery: Gallery, held: HeldOut) -> tuple[str, ...]:
    notes = []
    if len(held.images) and gallery.for_scoring[0] is not gallery:
        notes.append(
            "the score is within sheets, and counts leaves: most classes have one picture only, so "
            "its leaves were held out in turn, and another plant or day will score lower"
        )
    elif len(held.images):
        if (held.available - held.learned).mean() >= 1.5:
            fewer = "a fifth fewer images"
        else:
            fewer = f"{'a group' if gallery.folds.by_groups else 'an image'} a class fewer"
        notes.append(
            f"the score is cross-validated: it comes from models with up to {fewer}, so it "
            "reads low"
        )
        if within := gallery.folds.within_groups:
            notes.append(
                f"the score is within plants: {within} of {len(gallery.classes)} classes have one "
                "group only, so none could be held out, and a new plant will score lower"
            )
    if gallery.tuned.any():
        notes.append(f"left out images that the base trained on ({gallery.tuned.sum()})")
    return tuple(notes)


@dataclass(eq=False)
class Head:
    """A discriminant with its calibration, in the manner of a scikit-learn estimator."""

    discriminant: Discriminant = field(init=False)
    calibration: Calibration | None = None  # None if too few images could be held out
    unfamiliar_below: float | None = None  # a top logit under this resembles no known class
    out_of_fold: np.ndarray = field(default_factory=lambda: np.empty(0, OUT_OF_FOLD))
    fold_notes: tuple[str, ...] = ()  # what must be said beside the cross-validated score
    criteria: Criteria | None = None  # for verdicts and trust, if it is calibrated
    held: HeldOut = field(init=False)  # of the gallery ``for_scoring``; no file keeps it

    @property
    def scale(self) -> float:
        """The factor that makes cosines logits."""
        return self.calibration.scale if self.calibration else UNCALIBRATED_SCALE

    def fit(self, gallery: Gallery) -> "Head":
        """Solve for all of a gallery, calibrate by cross-validation, and return this head."""
        scored, origin = gallery.for_scoring
        found = cross_validate(scored)
        self.held = found.held
        self.discriminant = Discriminant.solve(gallery, found.shares)
        self.calibration = self.unfamiliar_below = self.criteria = None
        if len(self.held.images) >= max(1, min(ENOUGH_TO_CALIBRATE, gallery.tuned.sum())):
            floor = unfamiliar_cosine(found.leaves)
            self.calibration = calibrate(self.held, len(gallery.classes), floor)
            self.unfamiliar_below = self.scale * floor
        self.out_of_fold = self._out_of_fold(scored)
        self.out_of_fold["image"] = origin
        self.fold_notes = _fold_notes(gallery, self.held)
        if self.calibration:
            confidence = self.out_of_fold["confidence"][self.held.images]
            self.criteria = rehearse(gallery, found, confidence)
        return self

    def _out_of_fold(self, gallery: Gallery) -> np.ndarray:
        rows = np.zeros(len(gallery.samples), OUT_OF_FOLD)
        rows["label"] = gallery.labels
        rows["rank"] = np.where(gallery.leaf_counts, -1, no_answer(0).rank)
        rows["predicted"] = np.where(gallery.leaf_counts, 0, no_answer(0).predicted)
        held = self.held
        stranger = self.calibration.stranger if self.calibration else -np.inf
        found, _ = stated(held, len(gallery.classes), self.scale, stranger, self.unfamiliar_below)
        columns = {
            "predicted": np.where(held.rank == 0, rows["label"][held.images], held.rival),
            "rank": held.rank,
            "unfamiliar": self.scale * held.top < (self.unfamiliar_below or -np.inf),
            "confidence": found.max(axis=1),
            "own": found[:, 0],
            "similarity": held.own,
        }
        for name, values in columns.items():
            rows[name][held.images] = values
        return rows

    def _outputs(self, fit: Discriminant, vectors: Tensor) -> Outputs:
        cosines, embeddings = fit.compare(fit.whitening.units(vectors))
        return Outputs(self.scale * cosines.numpy(), embeddings.numpy())

    def outputs(self, vectors: Tensor) -> Outputs:
        """Return the logits and embeddings of (N, D) vectors."""
        return self._outputs(self.discriminant, vectors)

    def held_out_outputs(self, gallery: Gallery, images: Iterable[int]) -> dict[int, Outputs]:
        """Return the outputs for learned images, each from the fold's fit that lacks it.

        Args:
            gallery: The one that this head was fitted to.
            images: Places among its samples. One that cannot be held out is passed over.
        """
        wanted = torch.tensor([image for image in images if not gallery.tuned[image]]).long()
        shares = self.discriminant.whitening.shares
        rows = []
        parts = []
        for fold in folds_of(gallery.for_scoring[0], torch.isin(gallery.images, wanted), shares):
            rows += fold.rows.tolist()
            parts.append(self._outputs(fold.fit, gallery.vectors[fold.rows]))
        if not parts:
            return {}
        outputs = Outputs.joined(parts).only(np.argsort(rows))
        owners = gallery.images.numpy()[sorted(rows)]
        return {int(image): outputs.only(owners == image) for image in np.unique(owners)}

    def answer(self, vectors: Tensor) -> Answer:
        """Return one answer for the (N, D) vectors of an image's or a plant's leaves."""
        return answer(self.outputs(vectors), self.calibration, self.unfamiliar_below)

    def predict_proba(self, vectors: Tensor) -> np.ndarray:
        """Return each leaf's probability for each class. What is missing to 1 is that of none."""
        return np.array([self.answer(vector[None]).probabilities for vector in vectors])
