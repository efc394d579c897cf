"""Prediction in PyTorch, through the pipeline and data preprocessor that scored the model."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from gaeor_mm.inference.predictor import Output, Predictor
from gaeor_mm.leaves.leaf import Leaf
from gaeor_mm.weights.card import ConfigDict

if TYPE_CHECKING:
    from gaeor_mm.weights.model_file import Model


def _further_steps(steps: Sequence[ConfigDict]) -> Callable[[Leaf], Leaf]:
    from mmengine.dataset import Compose
    from mmengine.registry import DefaultScope

    from gaeor_mm.datasets.transforms import as_results

    with DefaultScope.overwrite_default_scope("mmpretrain"):
        composed = Compose(steps)

    def follow(view: Leaf) -> Leaf:
        bgr = composed(as_results(view))["inputs"]
        return Leaf(bgr.flip(0).permute(1, 2, 0).numpy(), view.box)

    return follow


class TorchPredictor(Predictor):
    """Runs a model that has a card, in float32."""

    def __init__(self, model: "Model") -> None:
        self.model, self.card, self.device = model, model.card, next(model.parameters()).device
        steps = self.card.preprocess.further
        self.further = _further_steps(steps) if steps else None

    def views(self, path: str) -> list[Leaf]:
        views = super().views(path)
        return [*map(self.further, views)] if self.further else views

    def inputs(self, pixels: np.ndarray) -> Tensor:
        """(B, H, W, 3) RGB pixels as the network's input, on its device."""
        images = torch.from_numpy(np.ascontiguousarray(pixels)).to(self.device)
        bgr = images.permute(0, 3, 1, 2).flip(1).contiguous()
        return self.model.data_preprocessor({"inputs": bgr})["inputs"]

    def outputs_of(self, features: tuple[Tensor, ...]) -> list[Output]:
        """Of what the head reads."""
        logits = self.model.head(features)
        embeddings = features[-1] if self.card.calibration else logits[:, :0]
        return list(map(Output, *(part.float().cpu().numpy() for part in (logits, embeddings))))

    @torch.inference_mode()
    def forward(self, pixels: np.ndarray) -> list[Output]:
        return self.outputs_of(self.model.extract_feat(self.inputs(pixels)))
