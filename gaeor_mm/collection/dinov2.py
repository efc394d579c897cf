"""DINOv2-S (Oquab et al., 2023) at 224 px, to be kept frozen."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

GRID = 16  # patches a side
_WIDTH = 384
_HEADS = 6


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.ln1 = nn.LayerNorm(_WIDTH, eps=1e-6)
        self.qkv = nn.Linear(_WIDTH, 3 * _WIDTH)
        self.proj = nn.Linear(_WIDTH, _WIDTH)
        self.gamma1 = nn.Parameter(torch.ones(_WIDTH))
        self.ln2 = nn.LayerNorm(_WIDTH, eps=1e-6)
        self.fc1 = nn.Linear(_WIDTH, 4 * _WIDTH)
        self.fc2 = nn.Linear(4 * _WIDTH, _WIDTH)
        self.gamma2 = nn.Parameter(torch.ones(_WIDTH))

    def forward(self, tokens: Tensor) -> Tensor:
        qkv = self.qkv(self.ln1(tokens)).unflatten(2, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(qkv[0], qkv[1], qkv[2])
        tokens = tokens + self.gamma1 * self.proj(mixed.transpose(1, 2).flatten(2))
        return tokens + self.gamma2 * self.fc2(F.gelu(self.fc1(self.ln2(tokens))))


class PlainDinov2(nn.Module):
    """Gives the class token, or the map of patches, after some of its twelve blocks.

    Args:
        taps: Those blocks, counted from 0. The last one's output passes the final norm.
        maps: Whether to give maps.
    """

    def __init__(self, taps: Sequence[int], maps: bool = False) -> None:
        super().__init__()
        self.projection = nn.Conv2d(3, _WIDTH, 14, stride=14)
        self.cls_token = nn.Parameter(torch.zeros(1, 1, _WIDTH))
        self.pos_embed = nn.Parameter(torch.zeros(1, 1 + GRID**2, _WIDTH))
        self.layers = nn.ModuleList(_Block() for _ in range(12))
        self.ln1 = nn.LayerNorm(_WIDTH, eps=1e-6)
        self.taps = list(taps)
        self.maps = maps
        self.widths = [_WIDTH] * len(taps)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        patches = self.projection(images).flatten(2).mT
        tokens = torch.cat([self.cls_token.expand(patches.shape[0], -1, -1), patches], dim=1)
        outputs = [tokens + self.pos_embed]
        for layer in self.layers:
            outputs.append(layer(outputs[-1]))
        outputs[-1] = self.ln1(outputs[-1])
        tapped = [outputs[tap + 1] for tap in self.taps]
        if self.maps:
            return tuple(each[:, 1:].mT.unflatten(2, (GRID, GRID)) for each in tapped)
        return tuple(each[:, 0] for each in tapped)
