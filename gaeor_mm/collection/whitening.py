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
        widths: The sizes of the blocks.
    """

    shares: Tensor

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.widths = list(widths)
        self.blocks = nn.ModuleList(nn.Linear(width, width) for width in widths)
        self.register_buffer("shares", torch.full((len(widths),), 1 / len(widths)))

    @full_precision
    def units(self, vectors: Tensor) -> Tensor:
        """Return (N, D) vectors whitened to a unit vector in each block."""
        parts = vectors.split(self.widths, dim=1)
        return torch.cat([F.normalize(layer(part)) for layer, part in zip(self.blocks, parts)], 1)

    def roots(self, shares: Tensor | None = None) -> Tensor:
        """Return the (..., D) factors that weigh ``units`` by its own or these (..., B) shares."""
        roots = (self.shares if shares is None else shares).sqrt().split(1, dim=-1)
        each = [root.expand(*root.shape[:-1], width) for root, width in zip(roots, self.widths)]
        return torch.cat(each, dim=-1)

    def forward(self, vectors: Tensor) -> Tensor:
        return self.units(vectors) * self.roots()
