"""The features of a model that is fitted in closed form."""

import torch
import torch.nn.functional as F
from mmpretrain.registry import MODELS
from torch import Tensor, nn


def pool_stages(stages: tuple[Tensor, ...]) -> Tensor:
    """(B, C, H, W) maps or (B, C) class tokens, layer-normed, pooled and joined to (B, ΣC)."""
    pooled = []
    for stage in stages:
        cells = stage.flatten(2).transpose(1, 2) if stage.ndim == 4 else stage[:, None]
        pooled.append(F.layer_norm(cells.float(), cells.shape[-1:]).mean(dim=1))
    return torch.cat(pooled, dim=1)


@MODELS.register_module()
class StagePooling(nn.Module):
    """Pools several stages, whitens them and scales the result to unit length.

    A linear head on top then scores each class by a cosine.

    Args:
        channels: The sum of the stages' channels.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.whiten = nn.Linear(channels, channels)

    def forward(self, stages: tuple[Tensor, ...]) -> tuple[Tensor]:
        return (F.normalize(self.whiten(pool_stages(stages)), dim=1),)
