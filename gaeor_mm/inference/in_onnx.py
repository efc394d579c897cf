"""Prediction in ONNX Runtime, without importing PyTorch."""

import numpy as np

from gaeor_mm.errors import InputError
from gaeor_mm.inference.predictor import Predictor
from gaeor_mm.utils.files import PathLike
from gaeor_mm.weights.card import KEY, ConfigDict, ModelCard

NEEDS_EXTRA = "ONNX needs its extra: in the gaeor_mm checkout, run pip install '.[onnx]'"


def plain_preprocessing(card: ModelCard) -> ConfigDict:
    """Return a card's preprocessing in terms that any program can follow."""
    steps = card.preprocess
    scaling = card.model["data_preprocessor"]
    padded = scaling.get("pad_size_divisor", 1) > 1
    if steps.further or not steps.size or padded or not scaling.get("to_rgb"):
        raise InputError("ONNX takes a test pipeline of LoadScan with a size and a CenterCrop only")
    return {
        "leaves": steps.leaves,
        "resize": steps.size,
        "interpolation": f"{steps.interpolation}, antialiased, to a square",
        "center_crop": steps.crop or steps.size,
        "channels": "RGB, 0 to 255",
        "mean": scaling.get("mean", [0, 0, 0]),
        "std": scaling.get("std", [1, 1, 1]),
    }


class OnnxPredictor(Predictor):
    """Runs an export on the CPU."""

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
        super().__init__(ModelCard.from_json(metadata.get(KEY), path))
        steps = plain_preprocessing(self.card)
        self.mean, self.std = (np.array(steps[key], np.float32) for key in ("mean", "std"))

    def network(self, pixels: np.ndarray) -> np.ndarray:
        images = np.ascontiguousarray(((pixels - self.mean) / self.std).transpose(0, 3, 1, 2))
        return np.concatenate(self.session.run(None, {"images": images}), axis=1)
