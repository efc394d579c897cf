"""What PyTorch's and ONNX Runtime's predictors share."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple, TypeVar

import numpy as np

from gaeor_mm.errors import InputError
from gaeor_mm.evaluation.answers import Answer, answer
from gaeor_mm.evaluation.scores import Outcome, no_answer, outcome
from gaeor_mm.leaves.leaf import Leaf
from gaeor_mm.scans.catalog import Sample
from gaeor_mm.scans.preprocess import NoLeafError
from gaeor_mm.utils.threads import batches, read_each
from gaeor_mm.weights.card import ModelCard

BATCH = 8
Row = TypeVar("Row")


class Output(NamedTuple):
    logits: np.ndarray
    embedding: np.ndarray  # what the head read; empty where the network doesn't give it


Looks = list[tuple[Leaf, Output]]  # one for each leaf of an image


def through_network(
    load: Callable[[str], list[Leaf]],
    network: Callable[[np.ndarray], Sequence[Row]],
    paths: Sequence[str],
    batch_size: int,
    doing: str,
) -> Iterator[list[tuple[Leaf, Row]] | InputError]:
    """Each file's views with the network's rows for them, or why it has none.

    The next files are decoded meanwhile.
    """
    for files in batches(read_each(load, paths, doing), batch_size):
        pixels = [view.pixels for views in files if isinstance(views, list) for view in views]
        rows: deque[Row] = deque()
        for _, alike in groupby(pixels, np.shape):
            for batch in batches(alike, batch_size):
                rows.extend(network(np.stack(batch)))
        for views in files:
            yield views if isinstance(views, InputError) else [(v, rows.popleft()) for v in views]


class Predictor(ABC):
    """A network and its card."""

    card: ModelCard
    batch_size = BATCH

    def views(self, path: str) -> list[Leaf]:
        """What the network sees of a file: each leaf, or the whole image."""
        preprocess = self.card.preprocess
        return [preprocess.cropped(view) for view in preprocess.load(path)]

    @abstractmethod
    def forward(self, pixels: np.ndarray) -> list[Output]:
        """Of (B, H, W, 3) RGB views."""

    def logits(self, pixels: np.ndarray) -> np.ndarray:
        return np.array([output.logits for output in self.forward(pixels)])

    def run(self, paths: Sequence[str]) -> Iterator[Looks | InputError]:
        return through_network(self.views, self.forward, paths, self.batch_size, "Predicting")

    def outputs(self, paths: Sequence[str]) -> Iterator[list[Output] | InputError]:
        """``run`` without the pixels, for which a predictor may answer from a cache."""
        for looks in self.run(paths):
            yield looks if isinstance(looks, InputError) else [output for _, output in looks]

    def answer(self, outputs: Sequence[Output]) -> Answer:
        logits, embeddings = zip(*outputs)
        return answer(logits, embeddings, self.card.calibration, self.card.unfamiliar_below)

    def outcomes(self, samples: Sequence[Sample]) -> list[Outcome]:
        """How the model does on labelled images, whose classes it must know."""
        index = {name: number for number, name in enumerate(self.card.classes)}
        results = []
        for found, sample in zip(self.outputs([sample.path for sample in samples]), samples):
            if isinstance(found, NoLeafError):
                results.append(no_answer(index[sample.label]))
            elif isinstance(found, InputError):
                raise found
            else:
                said = self.answer(found)
                results.append(
                    outcome(said.probabilities, index[sample.label], bool(said.unfamiliar))
                )
        return results
