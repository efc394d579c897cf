"""A neck that training starts from the closed form."""

import torch.nn.functional as F
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from gaeor_mm.collection.pooling import pool_stages
from gaeor_mm.utils.precision import full_precision


@MODELS.register_module()
class StagePooling(nn.Module):
    """Pools several stages, whitens them and scales the result to unit length.

    A linear head on top then scores each class by a cosine. A new training run starts both from
    the closed form.

    Args:
        channels: The sum of the stages' channels. Our classifiers fill this in.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.whiten = nn.Linear(channels, channels)

    def forward(self, stages: tuple[Tensor, ...]) -> tuple[Tensor]:
        return (self.project(pool_stages(stages)),)

    @full_precision
    def project(self, pooled: Tensor) -> Tensor:
        """Whitening magnifies small differences, and with them any rounding."""
        return F.normalize(self.whiten(pooled), dim=1)
