"""From vectors to calibrated answers."""

from collections.abc import Sequence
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

    def held_out_outputs(
        self, gallery: Gallery, copies: Sequence[tuple[int, Tensor]]
    ) -> list[Outputs | None]:
        """Return the outputs for copies of learned images, each from the fold's fit without it.

        Args:
            gallery: The one that this head was fitted to.
            copies: For each, the learned image's place and the copy's own (N, D) vectors.

        Returns:
            The outputs of each, or None if its image cannot be held out.
        """
        # In a score within sheets each leaf has its own fold, and a turned copy another order.
        twins = []
        for image, vectors in copies:
            rows = (gallery.images == image).nonzero()[:, 0]
            if len(rows) and not gallery.tuned[image]:
                twins.append(
                    rows[torch.cdist(vectors, gallery.vectors[rows].float()).argmin(dim=1)]
                )
            else:
                twins.append(torch.full((len(vectors),), -1))
        twin = torch.cat(twins)
        vectors = torch.cat([vectors for _, vectors in copies])
        logits = np.full((len(twin), len(gallery.classes)), np.nan, np.float32)
        outputs = Outputs(logits, np.empty(vectors.shape, np.float32))
        asked = torch.isin(torch.arange(len(gallery.vectors)), twin)
        for fold in folds_of(gallery.for_scoring[0], asked, self.discriminant.whitening.shares):
            own = torch.isin(twin, fold.rows).numpy()
            outputs.logits[own], outputs.embeddings[own] = self._outputs(fold.fit, vectors[own])
        ends = np.cumsum([len(own) for own in twins])
        each = (outputs.only(rows) for rows in np.split(np.arange(len(twin)), ends[:-1]))
        return [None if np.isnan(own.logits).any() else own for own in each]

    def answer(self, vectors: Tensor) -> Answer:
        """Return one answer for the (N, D) vectors of an image's or a plant's leaves."""
        return answer(self.outputs(vectors), self.calibration, self.unfamiliar_below)

    def predict_proba(self, vectors: Tensor) -> np.ndarray:
        """Return each leaf's probability for each class. What is missing to 1 is that of none."""
        return np.array([self.answer(vector[None]).probabilities for vector in vectors])
