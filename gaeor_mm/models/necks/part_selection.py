"""The part selection module: Eqs. 5 to 8 of TransFG."""

from collections.abc import Sequence

import torch
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from gaeor_mm.utils.precision import full_precision


@full_precision
def push_back(row: Tensor, query: Tensor, key: Tensor) -> Tensor:
    """``row @ A`` for A = softmax(QKᵀ/√d): (B, heads, 1, M) to (B, heads, 1, N).

    A is rebuilt a piece at a time and never held whole. On a CPU a piece is small enough to stay
    in the cache; elsewhere, and in a traced graph, it is one head of the whole batch.
    """
    query = query * query.shape[-1] ** -0.5

    def piece(row: Tensor, query: Tensor, key: Tensor) -> Tensor:
        return row @ (query @ key.transpose(-1, -2)).softmax(dim=-1)

    by_image = row.device.type == "cpu" and not torch.compiler.is_compiling()
    if by_image and query.shape[2] * key.shape[2] > 2**18:
        heads = zip(*(part.flatten(0, 1) for part in (row, query, key)))
        return torch.stack([piece(*head) for head in heads]).unflatten(0, row.shape[:2])
    heads = zip(*(part.unbind(1) for part in (row, query, key)))
    return torch.stack([piece(*head) for head in heads], dim=1)


@MODELS.register_module()
class PartSelection(nn.Module):
    """Picks, for each attention head, the patch that feeds the class token most.

    Eq. 7 multiplies the layers' N × N attention matrices, but only the class token's row of the
    product is read. That row is carried back through the layers instead: N² work, not N³.
    """

    @torch.no_grad()
    def forward(self, layers: Sequence[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
        """Select from each layer's (B, heads, 1 + N, d) queries and keys, first layer first.

        Returns:
            The (B, 1 + heads) indices of Eq. 8, the class token's first, and the (B, heads, N)
            patch entries of the class token's row in Eq. 7.
        """
        query, key = layers[-1]
        row = push_back(torch.ones_like(query[:, :, :1, :1]), query[:, :, :1], key)
        for query, key in reversed(layers[:-1]):
            row = push_back(row, query, key)
        attention = row[:, :, 0, 1:]
        parts = attention.argmax(dim=-1) + 1
        return torch.cat([torch.zeros_like(parts[:, :1]), parts], dim=1), attention
