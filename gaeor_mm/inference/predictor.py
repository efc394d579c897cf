"""What the predictors of a collection, a trained classifier and an ONNX file share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from gaeor_mm.collection.criteria import Criteria
from gaeor_mm.collection.verdicts import Judge
from gaeor_mm.errors import InputError
from gaeor_mm.evaluation.answers import Answer, Outputs, answer
from gaeor_mm.evaluation.scores import Outcome, no_answer, outcome
from gaeor_mm.leaves.leaf import Leaf
from gaeor_mm.scans.batching import BATCH, Seen, reader_of, through_network
from gaeor_mm.scans.catalog import Sample
from gaeor_mm.scans.preprocess import NoLeafError
from gaeor_mm.weights.card import ModelCard

if TYPE_CHECKING:
    from gaeor_mm.collection.gallery import Gallery


class Predictor(ABC):
    """An open model.

    Args:
        card: What its file says of it.
    """

    gallery: "Gallery | None" = None  # of the leaves that it learned, if it keeps them

    def __init__(self, card: ModelCard) -> None:
        self.card = card
        self.read = reader_of(card.preprocess)
        self.batch_size = BATCH

    @abstractmethod
    def network(self, pixels: np.ndarray) -> np.ndarray:
        """Return a row of numbers for each of (B, H, W, 3) RGB leaves, which ``outputs`` reads."""

    def outputs(self, rows: np.ndarray) -> Outputs:
        """Return the logits and embeddings that the network's rows stand for."""
        return Outputs(*np.split(rows, [len(self.card.classes)], axis=1))

    def logits(self, pixels: np.ndarray) -> np.ndarray:
        """Return the (B, K) logits of (B, H, W, 3) RGB leaves."""
        return self.outputs(self.network(pixels)).logits

    def require_leaves(self) -> None:
        """Refuse to answer for single leaves if the model reads whole images."""
        if not self.card.preprocess.leaves:
            raise InputError(
                "this model reads whole images; `gaeor fit` makes one that finds leaves"
            )

    def leaves_in(self, path: str) -> list[Leaf]:
        """Return what the network sees of a file: each leaf, or the whole image."""
        return self.read(path).leaves

    def run(
        self, paths: Sequence[str], batch_size: int | None = None
    ) -> Iterator[Seen | InputError]:
        """Yield the network's rows for each file, with its leaves. Nothing is kept on disk."""
        return through_network(
            self.read, self.network, paths, batch_size or self.batch_size, "Predicting"
        )

    def run_cached(self, paths: Sequence[str]) -> Iterator[Seen | InputError]:
        """Yield what ``run`` does, but perhaps from the cache and without the leaves."""
        return self.run(paths)

    def learned_places(self, path: str, seen: Seen | None = None) -> list[int]:
        """Return which of the fitted pictures a file is a copy of, the nearest first.

        Args:
            path: The image.
            seen: What the network made of it, if that is at hand.
        """
        return self.card.fitted_on.places(path)

    def has_learned(self, path: str, seen: Seen | None = None) -> bool:
        """Return whether the model trained on a file's picture."""
        return bool(self.learned_places(path, seen)) or path in self.card.tuned_on

    def held_out(self, copies: Sequence[tuple[int, np.ndarray]]) -> list[Outputs | None]:
        """Return the outputs for copies of fitted pictures from fits without those, if any can be.

        Args:
            copies: For each, the fitted picture's place and the network's rows for the copy.
        """
        return [None] * len(copies)

    def evidence(self, pixels: np.ndarray, label: int) -> dict[str, Any]:
        """Return the model's own account of what it looked at in a leaf, if it gives one."""
        return {}

    @property
    def criteria(self) -> Criteria | None:
        """The thresholds for its verdicts and trust, if it has any."""
        return self.card.criteria

    @cached_property
    def judge(self) -> Judge | None:
        """What gives its verdicts and trust, if it is calibrated."""
        card = self.card
        if card.calibration is None:
            return None
        return Judge(card.classes, card.calibration, card.unfamiliar_below, self.criteria)

    def calibrated(self) -> "Predictor":
        """Return this model or, if it has no calibration but could have one, a fit that has."""
        return self

    def answer(self, outputs: Outputs) -> Answer:
        """Return one answer for some leaves."""
        return answer(outputs, self.card.calibration, self.card.unfamiliar_below)

    def outcomes(self, samples: Sequence[Sample]) -> list[Outcome]:
        """Return how the model does on labelled images, whose classes it must know."""
        index = {name: number for number, name in enumerate(self.card.classes)}
        results = []
        for seen, sample in zip(self.run_cached([sample.path for sample in samples]), samples):
            label = index[sample.label]
            if isinstance(seen, NoLeafError):
                results.append(no_answer(label))
            elif isinstance(seen, InputError):
                raise seen
            else:
                outputs = self.outputs(seen.rows)
                said = self.answer(outputs)
                item = outcome(said.probabilities, label, bool(said.unfamiliar))
                if self.judge:
                    item = item._replace(trust=self.judge.trust(outputs, seen.qualities)[0])
                results.append(item)
        return results
