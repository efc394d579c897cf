"""The predictor for whatever a caller gives as the model."""

import os
from pathlib import Path
from typing import Any

from gaeor_mm.errors import InputError
from gaeor_mm.inference.predictor import Predictor


def is_onnx(model: Any) -> bool:
    return isinstance(model, str | os.PathLike) and Path(model).suffix.lower() == ".onnx"


def open_in_torch(model: Any, device: str | None = None) -> Any:
    """The ``TorchPredictor`` of a model file, or of a model from ``load_model``."""
    if is_onnx(model):
        raise InputError(f"{model}: this needs the .safetensors model, not its ONNX export")
    from gaeor_mm.inference.in_torch import TorchPredictor
    from gaeor_mm.utils.devices import choose_device
    from gaeor_mm.weights.model_file import load_model

    if isinstance(model, str | os.PathLike):
        model = load_model(model, choose_device(device))
    return TorchPredictor(model)


def open_predictor(model: Any, device: str | None = None) -> Predictor:
    if isinstance(model, str | os.PathLike) and not Path(model).expanduser().is_file():
        raise InputError(f"{model}: no such model file")
    if is_onnx(model):
        from gaeor_mm.inference.in_onnx import OnnxPredictor

        return OnnxPredictor(Path(model).expanduser())
    return open_in_torch(model, device)
