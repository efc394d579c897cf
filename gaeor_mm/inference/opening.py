"""The predictor for whatever a caller gives as the model."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from gaeor_mm.errors import InputError
from gaeor_mm.inference.predictor import Predictor

if TYPE_CHECKING:
    from gaeor_mm.inference.in_torch import TorchPredictor
    from gaeor_mm.weights.model_file import Model

ModelSource: TypeAlias = "str | os.PathLike[str] | Model"  # a file, or what ``load_model`` returns


def is_onnx(model: object) -> bool:
    return isinstance(model, str | os.PathLike) and Path(model).suffix.lower() == ".onnx"


def name_of(model: ModelSource) -> str:
    return Path(model).name if isinstance(model, str | os.PathLike) else "The model"


def _predictor_of(model: Model) -> TorchPredictor:
    from gaeor_mm.inference.in_torch import TorchPredictor
    from gaeor_mm.inference.pooled import PooledPredictor

    pooled = model.card.model["type"] == "PooledClassifier"
    return PooledPredictor(model) if pooled else TorchPredictor(model)


def open_in_torch(model: ModelSource, device: str | None = None) -> TorchPredictor:
    """A predictor whose ``model`` is an MMPretrain classifier."""
    if is_onnx(model):
        raise InputError(f"{model}: this needs the .safetensors model, not its ONNX export")
    from gaeor_mm.utils.devices import choose_device
    from gaeor_mm.weights.model_file import load_model

    if isinstance(model, str | os.PathLike):
        model = load_model(model, choose_device(device))
    return _predictor_of(model)


def _open_file(path: Path, device: str | None) -> Predictor:
    from gaeor_mm.utils.devices import choose_device
    from gaeor_mm.weights.default_model import default_model_in
    from gaeor_mm.weights.stored import read_stored

    device, stored = choose_device(device), read_stored(path)
    if (model := default_model_in(stored)) is None:
        from gaeor_mm.weights.model_file import model_in

        model = model_in(stored)
    return _predictor_of(model.to(device))


def open_predictor(model: ModelSource, device: str | None = None) -> Predictor:
    if isinstance(model, str | os.PathLike):
        if not (path := Path(model).expanduser()).is_file():
            raise InputError(f"{model}: no such model file")
        if is_onnx(path):
            from gaeor_mm.inference.in_onnx import OnnxPredictor

            if device not in (None, "cpu"):
                raise InputError(f"{model}: an ONNX export runs on the CPU, not on {device!r}")
            return OnnxPredictor(path)
        return _open_file(path, device)
    return open_in_torch(model, device)
