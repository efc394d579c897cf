"""A neck that training starts from the closed form."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from gaeor_mm.models.precision import full_precision, widen


def normed_cells(stage: Tensor) -> Tensor:
    """A (B, C, H, W) map or (B, C) class tokens as layer-normed (B, cells, C)."""
    cells = stage.flatten(2).transpose(1, 2) if stage.ndim == 4 else stage[:, None]
    return F.layer_norm(widen(cells), cells.shape[-1:])


def pool_stages(stages: tuple[Tensor, ...]) -> Tensor:
    """Several stages, layer-normed, pooled and joined to (B, ΣC)."""
    return torch.cat([normed_cells(stage).mean(dim=1) for stage in stages], dim=1)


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

    def set_whitening(self, blocks: Sequence[tuple[Tensor, Tensor]], shares: Tensor) -> None:
        ((weight, bias),) = blocks
        self.whiten.load_state_dict({"weight": weight, "bias": bias})

    def forward(self, stages: tuple[Tensor, ...]) -> tuple[Tensor]:
        return (self.project(pool_stages(stages)),)

    @full_precision
    def project(self, pooled: Tensor) -> Tensor:
        """Whitening magnifies small differences, and with them any rounding."""
        return F.normalize(self.whiten(pooled), dim=1)
