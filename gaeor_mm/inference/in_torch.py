"""Prediction in PyTorch, through the pipeline and data preprocessor that scored the model."""

from typing import Any

import numpy as np
import torch
from mmengine.dataset import Compose
from mmpretrain.registry import TRANSFORMS
from torch import Tensor

from gaeor_mm.datasets.transforms import swap_channels
from gaeor_mm.errors import InputError
from gaeor_mm.inference.predictor import Predictor


def choose_device(device: str | None) -> str:
    """A GPU if there is one, unless a device is named."""
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"the device {device!r} is not available") from error
    return device


def _tuples(step: dict[str, Any]) -> dict[str, Any]:
    """JSON has turned sizes into lists, which some transforms refuse."""
    return {key: tuple(value) if isinstance(value, list) else value for key, value in step.items()}


class TorchPredictor(Predictor):
    """Runs a model that has a ``card``, as ``load_model`` returns it."""

    def __init__(self, model: Any) -> None:
        self.model, self.card = model, model.card
        load, *rest = (_tuples(s) for s in self.card.pipeline if s["type"] != "PackInputs")
        self.pipelines = {
            cache: Compose([TRANSFORMS.build(step) for step in [{**load, "cache": cache}, *rest]])
            for cache in (False, True)
        }

    def prepare(self, path: str, cache: bool = False) -> np.ndarray:
        return swap_channels(self.pipelines[cache]({"img_path": path})["img"])

    def inputs(self, pixels: np.ndarray) -> Tensor:
        """(B, H, W, 3) RGB pixels as the network's input, on its device."""
        images = torch.from_numpy(pixels).permute(0, 3, 1, 2).flip(1).contiguous()
        return self.model.data_preprocessor({"inputs": images})["inputs"]

    @torch.inference_mode()
    def logits(self, pixels: np.ndarray) -> np.ndarray:
        return self.model(self.inputs(pixels)).float().cpu().numpy()
