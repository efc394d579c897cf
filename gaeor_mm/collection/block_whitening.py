"""The neck of a model that ``gaeor fit`` solves."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gaeor_mm.utils.precision import full_precision


class BlockWhitening(nn.Module):
    """Whitens each block of a feature vector by itself, and joins them to a unit vector.

    A linear head on top gives cosines, in which each block counts by its share.

    Args:
        widths: Of the blocks.
    """

    shares: Tensor

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.widths = list(widths)
        self.blocks = nn.ModuleList(nn.Linear(width, width) for width in widths)
        self.register_buffer("shares", torch.full((len(widths),), 1 / len(widths)))

    def set_whitening(self, blocks: Sequence[tuple[Tensor, Tensor]], shares: Tensor) -> None:
        self.shares.copy_(shares)
        for layer, (weight, bias) in zip(self.blocks, blocks, strict=True):
            layer.load_state_dict({"weight": weight, "bias": bias})

    @full_precision
    def forward(self, vectors: Tensor) -> Tensor:
        parts = vectors.split(self.widths, dim=1)
        units = (F.normalize(layer(part)) for layer, part in zip(self.blocks, parts))
        return torch.cat([unit * root for unit, root in zip(units, self.shares.sqrt())], dim=1)
