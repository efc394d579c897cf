"""What PyTorch's and ONNX Runtime's predictors share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from gaeor_mm.errors import InputError
from gaeor_mm.evaluation.scores import Outcome, outcome
from gaeor_mm.scans.catalog import Sample
from gaeor_mm.utils.threads import batches, in_threads, progress
from gaeor_mm.weights.card import ModelCard

BATCH = 8


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


class Predictor(ABC):
    card: ModelCard

    @abstractmethod
    def prepare(self, path: str, cache: bool = False) -> np.ndarray:
        """The (H, W, 3) RGB pixels that the network sees of a file."""

    @abstractmethod
    def logits(self, pixels: np.ndarray) -> np.ndarray:
        """(B, H, W, 3) prepared pixels to (B, classes) logits."""

    def run(
        self, paths: Sequence[str], batch_size: int = BATCH, cache: bool = False
    ) -> Iterator[np.ndarray | InputError]:
        """Each file's logits, or why it can't be read, while the next files are being decoded."""

        def attempt(path: str) -> np.ndarray | InputError:
            try:
                return self.prepare(path, cache)
            except InputError as error:
                return InputError(str(error))

        prepared = progress(in_threads(attempt, paths), "Predicting", len(paths))
        for batch in batches(prepared, batch_size):
            readable = [item for item in batch if isinstance(item, np.ndarray)]
            rows = iter(self.logits(np.stack(readable)) if readable else [])
            yield from (next(rows) if isinstance(item, np.ndarray) else item for item in batch)

    def outcomes(self, samples: Sequence[Sample]) -> list[Outcome]:
        """How the model does on labelled images, whose classes it must know."""
        index = {name: number for number, name in enumerate(self.card.classes)}
        results = []
        for logits, sample in zip(self.run([s.path for s in samples], cache=True), samples):
            if isinstance(logits, InputError):
                raise logits
            results.append(outcome(softmax(logits), index[sample.label]))
        return results
