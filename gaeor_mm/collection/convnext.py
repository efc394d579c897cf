"""ConvNeXt (Liu et al., CVPR 2022), over layers that have MMPretrain's names."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint


def by_cell(norm: nn.LayerNorm, maps: Tensor) -> Tensor:
    """Layer-norm each cell of (B, C, H, W) maps, without a copy to channels first."""
    weight = norm.weight.to(maps.dtype)
    bias = norm.bias.to(maps.dtype)
    return F.layer_norm(maps.movedim(1, 3), weight.shape, weight, bias, norm.eps).movedim(3, 1)


def _run_block(block: Any, maps: Tensor) -> Tensor:
    if block.grn is not None or block.gamma is None or not block.linear_pw_conv:
        return block(maps)
    cells = by_cell(block.norm, block.depthwise_conv(maps)).movedim(1, 3)
    cells = block.pointwise_conv2(block.act(block.pointwise_conv1(cells)))
    return maps + block.drop_path((cells * block.gamma.to(cells.dtype)).movedim(3, 1))


def block_outputs(network: Any, images: Tensor) -> list[Tensor]:
    """Return the map after each block of our ConvNeXt or MMPretrain's, with channels last."""
    maps = images.contiguous(memory_format=torch.channels_last)
    outputs = []
    for downsampling, blocks in zip(network.downsample_layers, network.stages):
        for layer in downsampling:
            maps = layer(maps) if isinstance(layer, nn.Conv2d) else by_cell(layer, maps)
        for block in blocks:
            if block.with_cp and torch.is_grad_enabled():
                maps = checkpoint(_run_block, block, maps, use_reentrant=False)
            else:
                maps = _run_block(block, maps)
            outputs.append(maps)
    return outputs


class _Block(nn.Module):
    grn = None
    linear_pw_conv = True
    with_cp = False

    def __init__(self, width: int) -> None:
        super().__init__()
        self.depthwise_conv = nn.Conv2d(width, width, 7, padding=3, groups=width)
        self.norm = nn.LayerNorm(width, eps=1e-6)
        self.pointwise_conv1 = nn.Linear(width, 4 * width)
        self.act = nn.GELU()
        self.pointwise_conv2 = nn.Linear(4 * width, width)
        self.gamma = nn.Parameter(torch.ones(width))
        self.drop_path = nn.Identity()


class PlainConvNeXt(nn.Module):
    """A ConvNeXt to be kept frozen, which gives the raw maps after some of its blocks.

    Args:
        taps: Those blocks, counted from 0 through all stages.
        depths: The blocks in each stage. The default is ConvNeXt-T's.
        channels: The width of each stage.
    """

    smallest_side = 32  # of an image that it takes

    def __init__(
        self,
        taps: Sequence[int],
        depths: Sequence[int] = (3, 3, 9, 3),
        channels: Sequence[int] = (96, 192, 384, 768),
    ) -> None:
        super().__init__()
        stem = [nn.Conv2d(3, channels[0], 4, stride=4), nn.LayerNorm(channels[0], eps=1e-6)]
        self.downsample_layers = nn.ModuleList([nn.ModuleList(stem)])
        for narrow, wide in pairwise(channels):
            halving = [nn.LayerNorm(narrow, eps=1e-6), nn.Conv2d(narrow, wide, 2, stride=2)]
            self.downsample_layers.append(nn.ModuleList(halving))
        self.stages = nn.ModuleList(
            nn.ModuleList(_Block(width) for _ in range(depth))
            for width, depth in zip(channels, depths)
        )
        each = [width for width, depth in zip(channels, depths) for _ in range(depth)]
        self.taps = list(taps)
        self.widths = [each[tap] for tap in taps]

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        outputs = block_outputs(self, images)
        return tuple(outputs[tap] for tap in self.taps)
