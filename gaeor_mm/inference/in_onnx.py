"""Prediction in ONNX Runtime, without importing PyTorch."""

from typing import Any

import numpy as np

from gaeor_mm.errors import InputError
from gaeor_mm.inference.predictor import Predictor
from gaeor_mm.scans.cache import cached_scan
from gaeor_mm.scans.images import read_scan
from gaeor_mm.utils.files import PathLike
from gaeor_mm.weights.card import KEY, ModelCard

NEEDS_EXTRA = "ONNX needs its extra: in the gaeor_mm checkout, run pip install '.[onnx]'"


def plain_preprocessing(card: ModelCard) -> dict[str, Any]:
    """A card's preprocessing in terms that any program can follow."""
    load, *rest = (step for step in card.pipeline if step["type"] != "PackInputs")
    size, scaling = load.get("size"), card.model["data_preprocessor"]
    crop = rest[0].get("crop_size") if rest else size
    plain = [step["type"] for step in rest] in ([], ["CenterCrop"]) and scaling.get("to_rgb")
    if not (plain and isinstance(size, int) and isinstance(crop, int) and crop <= size):
        raise InputError("ONNX takes a test pipeline of LoadScan with a size and a CenterCrop only")
    return {
        "resize": size,
        "interpolation": f"{load.get('interpolation', 'bicubic')}, antialiased, to a square",
        "center_crop": crop,
        "channels": "RGB, 0 to 255",
        "mean": scaling.get("mean", [0, 0, 0]),
        "std": scaling.get("std", [1, 1, 1]),
    }


class OnnxPredictor(Predictor):
    def __init__(self, path: PathLike) -> None:
        try:
            import onnxruntime
        except ImportError as error:
            raise InputError(NEEDS_EXTRA) from error
        options = onnxruntime.SessionOptions()
        # Spinning between batches would take the cores from the threads that decode.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self.session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors have no common base.
            raise InputError(f"{path}: is damaged, cut short or not an ONNX model") from error
        metadata = self.session.get_modelmeta().custom_metadata_map
        self.card = ModelCard.from_json(metadata.get(KEY), path)
        self.steps = plain_preprocessing(self.card)

    def prepare(self, path: str, cache: bool = False) -> np.ndarray:
        size, crop = self.steps["resize"], self.steps["center_crop"]
        start = round((size - crop) / 2)
        interpolation = self.card.pipeline[0].get("interpolation", "bicubic")
        pixels = (cached_scan if cache else read_scan)(path, size, interpolation).pixels
        return pixels[start : start + crop, start : start + crop]

    def logits(self, pixels: np.ndarray) -> np.ndarray:
        mean, std = (np.array(self.steps[key], np.float32) for key in ("mean", "std"))
        images = np.ascontiguousarray(((pixels - mean) / std).transpose(0, 3, 1, 2))
        return self.session.run(None, {"images": images})[0]
