"""The neck of a model that ``gaeor fit`` solves."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from gaeor_mm.models.precision import full_precision


def join_units(parts: Sequence[Tensor]) -> Tensor:
    """(B, d) blocks as one unit vector in which all weigh the same: its cosines are their mean."""
    return torch.cat([F.normalize(part, dim=1) for part in parts], dim=1) / len(parts) ** 0.5


@MODELS.register_module()
class BlockWhitening(nn.Module):
    """Whitens each block of a feature vector by itself. A linear head on top gives cosines.

    Args:
        widths: Of the blocks.
    """

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.widths = list(widths)
        self.blocks = nn.ModuleList(nn.Linear(width, width) for width in widths)

    def set_whitening(self, blocks: Sequence[tuple[Tensor, Tensor]]) -> None:
        for layer, (weight, bias) in zip(self.blocks, blocks, strict=True):
            layer.load_state_dict({"weight": weight, "bias": bias})

    @full_precision
    def forward(self, vectors: Tensor) -> Tensor:
        parts = vectors.split(self.widths, dim=1)
        return join_units([layer(part) for layer, part in zip(self.blocks, parts)])
