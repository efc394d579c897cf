"""Prediction in PyTorch, through the pipeline and data preprocessor that scored the model."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from mmengine.dataset import Compose
from mmengine.registry import DefaultScope
from torch import Tensor

from gaeor_mm.datasets.transforms import as_results
from gaeor_mm.inference.predictor import BATCH, Output, Predictor
from gaeor_mm.models.precision import cpu_has_bfloat16
from gaeor_mm.scans.views import View
from gaeor_mm.weights.model_file import Model

_WORTH_BFLOAT16 = 10_000_000  # parameters


class TorchPredictor(Predictor):
    """Runs a model that has a card.

    A large backbone under ``gaeor fit`` runs in bfloat16 on a processor that has it, as it did
    when its features were taken, unless ``exact`` asks for float32.
    """

    def __init__(self, model: Model, exact: bool = False) -> None:
        self.model, self.card = model, model.card
        views = self.card.model.get("views")
        self.batch = max(1, BATCH // views) if views else None  # more would leave the CPU's cache
        large = sum(p.numel() for p in model.backbone.parameters()) > _WORTH_BFLOAT16
        self.mixed = bool(views) and large and not exact and cpu_has_bfloat16()
        with DefaultScope.overwrite_default_scope("mmpretrain"):
            self.further = Compose(self.card.preprocess.further)

    def views(self, path: str) -> list[View]:
        views = super().views(path)
        if not self.further.transforms:
            return views
        packed = (self.further(as_results(view))["inputs"] for view in views)
        return [View(bgr.flip(0).permute(1, 2, 0).numpy(), v.box) for bgr, v in zip(packed, views)]

    def inputs(self, pixels: np.ndarray) -> Tensor:
        """(B, H, W, 3) RGB pixels as the network's input, on its device."""
        images = torch.from_numpy(np.ascontiguousarray(pixels)).permute(0, 3, 1, 2).flip(1)
        return self.model.data_preprocessor({"inputs": images.contiguous()})["inputs"]

    def _in_parts(
        self, work: Callable[[Tensor], Sequence[Tensor]], pixels: np.ndarray
    ) -> list[Tensor]:
        inputs = self.inputs(pixels)
        size = self.batch if self.batch and inputs.is_cpu else len(inputs)
        with torch.autocast("cpu", torch.bfloat16, enabled=self.mixed):
            return [torch.cat(parts) for parts in zip(*map(work, inputs.split(size)))]

    @torch.inference_mode()
    def blocks(self, pixels: np.ndarray) -> list[Tensor]:
        """A ``PooledClassifier``'s features, before its neck."""
        return self._in_parts(self.model.blocks, pixels)

    @torch.inference_mode()
    def forward(self, pixels: np.ndarray) -> list[Output]:
        if self.batch:
            features = tuple(self._in_parts(self.model.extract_feat, pixels))
        else:
            features = self.model.extract_feat(self.inputs(pixels))
        logits = self.model.head(features)
        embeddings = features[-1] if self.card.calibration else logits[:, :0]
        return list(map(Output, *(part.float().cpu().numpy() for part in (logits, embeddings))))
