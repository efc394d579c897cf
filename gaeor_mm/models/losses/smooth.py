"""The classification loss of GAEor's Eq. 1, with label smoothing."""

import torch.nn.functional as F
from mmpretrain.registry import MODELS
from torch import Tensor, nn


@MODELS.register_module()
class SmoothCrossEntropy(nn.Module):
    """MMPretrain's ``LabelSmoothLoss(mode="original")``, which reads the labels back from the GPU
    in every step, as one call that doesn't."""

    def __init__(self, smoothing: float = 0.1) -> None:
        super().__init__()
        self.smoothing = smoothing

    def forward(self, logits: Tensor, labels: Tensor, avg_factor: int) -> Tensor:
        total = F.cross_entropy(logits, labels, reduction="sum", label_smoothing=self.smoothing)
        return total / avg_factor
