"""Prediction by an MMPretrain classifier, through the pipeline that scored it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from gaeor_mm.collection.extractor import network_inputs
from gaeor_mm.inference.predictor import Predictor
from gaeor_mm.weights.model_file import Model


class TorchPredictor(Predictor):
    """Runs a classifier that has a card, in float32."""

    def __init__(self, model: Model) -> None:
        super().__init__(model.card)
        self.model = model

    def inputs(self, pixels: np.ndarray) -> Tensor:
        """Return (B, H, W, 3) RGB pixels as the network's input, on its device."""
        return network_inputs(self.model, pixels)

    @torch.inference_mode()
    def network(self, pixels: np.ndarray) -> np.ndarray:
        features = self.model.extract_feat(self.inputs(pixels))
        parts = [self.model.head(features)]
        if self.card.calibration:
            parts.append(features[-1])
        return torch.cat(parts, dim=1).float().cpu().numpy()

    @torch.inference_mode()
    def evidence(self, pixels: np.ndarray, label: int) -> dict[str, Any]:
        own = getattr(self.model, "evidence", None)
        return own(self.inputs(pixels[None]), label) if own else {}
