"""Predicting files and folders."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from gaeor_mm.errors import InputError
from gaeor_mm.inference.opening import open_predictor
from gaeor_mm.inference.predictor import BATCH, softmax
from gaeor_mm.scans.layouts.table import table_writer
from gaeor_mm.scans.paths import find_images
from gaeor_mm.utils.files import PathLike


class Prediction(NamedTuple):
    path: str
    labels: list[str]  # the likeliest first; empty if the image could not be read
    probabilities: list[float]
    unfamiliar: bool | None = None  # like no known class; None if the model cannot tell
    error: str | None = None


def predict(
    model: Any,
    paths: PathLike | Iterable[PathLike],
    top_k: int = 3,
    batch_size: int = BATCH,
    device: str | None = None,
) -> Iterator[Prediction]:
    """One prediction for each image, made as it is asked for, so memory stays flat.

    Args:
        model: A model file, an ONNX export, or a model from ``load_model``.
        paths: Images, and folders to search for them.
    """
    if top_k < 1 or batch_size < 1:
        raise InputError("the top-k and the batch size must be at least 1")
    images = find_images(paths)
    predictor = open_predictor(model, device)
    card = predictor.card

    def describe(logits: np.ndarray | InputError, path: str) -> Prediction:
        if isinstance(logits, InputError):
            return Prediction(path, [], [], error=str(logits))
        best = np.argsort(-logits, kind="stable")[:top_k]
        floor = card.unfamiliar_below
        unfamiliar = None if floor is None else bool(logits.max() < floor)
        names = [card.classes[index] for index in best]
        return Prediction(path, names, softmax(logits)[best].tolist(), unfamiliar)

    return map(describe, predictor.run(images, batch_size), images)


def write_predictions(predictions: Iterable[Prediction], out: PathLike) -> int:
    """Write the readable images' predictions to a CSV file, and return how many there were."""
    readable = (item for item in predictions if item.error is None)
    if (first := next(readable, None)) is None:
        return 0
    endings = ["", *(f"_{rank}" for rank in range(2, len(first.labels) + 1))]
    header = ["path", *(name + ending for ending in endings for name in ("label", "probability"))]
    flagged, count = first.unfamiliar is not None, 0
    with table_writer(out, header + ["unfamiliar"] * flagged) as write:
        for item in chain([first], readable):
            pairs = zip(item.labels, (round(value, 6) for value in item.probabilities))
            write([item.path, *chain(*pairs), *["yes" if item.unfamiliar else "no"] * flagged])
            count += 1
    return count
