"""Prediction in PyTorch, through the pipeline and data preprocessor that scored the model."""

from typing import Any

import numpy as np
import torch
from mmengine.dataset import Compose
from mmpretrain.registry import TRANSFORMS
from torch import Tensor

from gaeor_mm.inference.predictor import Predictor


class TorchPredictor(Predictor):
    """Runs a model that has a ``card``, as ``load_model`` returns it."""

    def __init__(self, model: Any) -> None:
        self.model, self.card = model, model.card
        self.pipelines = {
            cache: Compose([TRANSFORMS.build(step) for step in self.card.steps(cache)])
            for cache in (False, True)
        }

    def prepare(self, path: str, cache: bool = False) -> np.ndarray:
        return self.pipelines[cache]({"img_path": path})["inputs"].flip(0).permute(1, 2, 0).numpy()

    def inputs(self, pixels: np.ndarray) -> Tensor:
        """(B, H, W, 3) RGB pixels as the network's input, on its device."""
        images = torch.from_numpy(pixels).permute(0, 3, 1, 2).flip(1).contiguous()
        return self.model.data_preprocessor({"inputs": images})["inputs"]

    @torch.inference_mode()
    def logits(self, pixels: np.ndarray) -> np.ndarray:
        return self.model(self.inputs(pixels)).float().cpu().numpy()
