"""Predicting files, folders and tables."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from typing_extensions import Unpack

from gaeor_mm.errors import InputError
from gaeor_mm.inference.opening import ModelSource, open_model
from gaeor_mm.inference.predictions import Prediction, limits_of, predictions
from gaeor_mm.inference.rows import as_table, is_predictions
from gaeor_mm.scans.catalog import Catalog, Choices
from gaeor_mm.scans.reader import Paths, read_images
from gaeor_mm.scans.tables import TABLE_SUFFIXES, write_table
from gaeor_mm.utils.files import PathLike, write_text
from gaeor_mm.utils.outputs import require_output


class Predictions(Iterator[Prediction]):
    """A model's answers, each made as it is asked for, so memory stays flat.

    Attributes:
        read: How any table was read.
        notes: What was passed over, and what this model cannot say.
    """

    def __init__(self, items: Iterator[Prediction], read: str, notes: list[str]) -> None:
        self._items = items
        self.read = read
        self.notes = notes

    def __next__(self) -> Prediction:
        return next(self._items)


def _group_by_folder(catalog: Catalog) -> None:
    """Without a table, the images of one folder are one plant's."""
    if any(sample.group for sample in catalog.samples):
        return
    if catalog.read_as:
        raise InputError(f"read {catalog.read_as}, and no group; give --group-column")
    catalog.samples = [s._replace(group=str(Path(s.path).parent)) for s in catalog.samples]
    catalog.notes.append("took each folder's images as one group")


def predict(
    model: ModelSource,
    paths: Paths | Catalog,
    top_k: int = 3,
    batch_size: int | None = None,
    device: str | None = None,
    by: Literal["leaf", "image", "group"] = "image",
    **choices: Unpack[Choices],
) -> Predictions:
    """Return one prediction for each image, from all its leaves together.

    Args:
        model: A model file, an ONNX export, or a model from ``load_model``.
        paths: Images, folders to search for them, and tables that list them.
        top_k: How many classes to name for each.
        batch_size: By default, what suits the model and the device.
        device: By default, a GPU if there is one.
        by: ``"leaf"`` for one for each leaf, or ``"group"`` for one for each plant.
        **choices: Which of a table's columns has the plants.
    """
    if top_k < 1 or (batch_size is not None and batch_size < 1):
        raise InputError("the top-k and the batch size must be at least 1")
    if by not in ("leaf", "image", "group"):
        raise InputError(f"predictions are by leaf, image or group, not by {by!r}")
    catalog = read_images(paths, choices)
    if by == "group":
        _group_by_folder(catalog)
    predictor = open_model(model, device)
    if by == "leaf":
        predictor.require_leaves()
    items = predictions(predictor, catalog, by, top_k, batch_size)
    return Predictions(items, catalog.read_as, catalog.notes + limits_of(predictor.card))


def require_predictions_output(out: PathLike, inputs: Iterable[object] = ()) -> Path:
    """Refuse a place for predictions that holds anything but our own, or is an input."""
    if Path(out).suffix.lower() != ".html":
        return require_output(out, (*TABLE_SUFFIXES, ".html"), is_predictions, inputs)
    from gaeor_mm.pages.html import page_of

    return require_output(out, (".html",), page_of("predict"), inputs)


def write_predictions(predictions: Iterable[Prediction], out: PathLike) -> int:
    """Write predictions, and return how many had an answer.

    Args:
        predictions: What ``predict`` gave.
        out: A ``.csv``, ``.tsv`` or ``.xlsx`` table, or an ``.html`` page of pictures.
    """
    out = require_predictions_output(out)
    answered = 0

    def counted() -> Iterator[Prediction]:
        nonlocal answered
        for item in predictions:
            answered += item.error is None
            yield item

    if out.suffix.lower() == ".html":
        from gaeor_mm.pages.picture_sheet import render_sheet

        write_text(out, render_sheet(counted()))
    else:
        write_table(out, *as_table(counted()))
    return answered
