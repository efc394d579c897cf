"""The one way to open whatever a caller gives as the model."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from gaeor_mm.errors import InputError
from gaeor_mm.inference.predictor import Predictor

if TYPE_CHECKING:
    from gaeor_mm.weights.model_file import Model

# A file, or what ``load_model`` or ``open_model`` returns.
ModelSource: TypeAlias = "str | os.PathLike[str] | Model | Predictor"


def name_of(model: ModelSource) -> str:
    """Return what a message calls a model."""
    return Path(model).name if isinstance(model, str | os.PathLike) else "The model"


def _open_in_torch(model: Path | Model, device: str | None) -> Predictor:
    from gaeor_mm.inference.in_collection import CollectionPredictor
    from gaeor_mm.inference.in_torch import TorchPredictor
    from gaeor_mm.utils.devices import choose_device
    from gaeor_mm.weights.collection_file import collection_in, collection_of
    from gaeor_mm.weights.model_file import model_in
    from gaeor_mm.weights.stored import read_stored

    if not isinstance(model, Path):
        if model.card.is_collection:
            return CollectionPredictor(collection_of(model), model.card)
        return TorchPredictor(model)
    device = choose_device(device)
    stored = read_stored(model)
    if not stored.card.is_collection:
        return TorchPredictor(model_in(stored).to(device))
    collection = collection_in(stored)
    collection.extractor.to(device)
    return CollectionPredictor(collection, stored.card)


def open_model(model: ModelSource, device: str | None = None) -> Predictor:
    """Return a model ready to predict, which no later change to its file can touch.

    Args:
        model: A model file, a checkpoint or an ONNX export; or a model that is open or loaded.
        device: Where to run a file's model. By default, on a GPU if there is one.
    """
    if isinstance(model, Predictor):
        return model
    if not isinstance(model, str | os.PathLike):
        return _open_in_torch(model, device)
    path = Path(model).expanduser()
    if not path.is_file():
        raise InputError(f"{model}: no such model file")
    if path.suffix.lower() != ".onnx":
        return _open_in_torch(path, device)
    if device not in (None, "cpu"):
        raise InputError(f"{model}: an ONNX export runs on the CPU, not on {device!r}")
    from gaeor_mm.inference.in_onnx import OnnxPredictor

    return OnnxPredictor(path)
