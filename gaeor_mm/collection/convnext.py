"""ConvNeXt's forward pass, over layers that have MMPretrain's names."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint


def block_outputs(network: Any, images: Tensor) -> list[list[Tensor]]:
    """For each stage, the map after each of its blocks. Channels stay last in memory."""
    maps, stages = images.contiguous(memory_format=torch.channels_last), []
    for downsampling, blocks in zip(network.downsample_layers, network.stages):
        for layer in downsampling:
            maps = layer(maps) if isinstance(layer, nn.Conv2d) else by_cell(layer, maps)
        outputs = []
        for block in blocks:
            if block.with_cp and torch.is_grad_enabled():
                maps = checkpoint(_run_block, block, maps, use_reentrant=False)
            else:
                maps = _run_block(block, maps)
            outputs.append(maps)
        stages.append(outputs)
    return stages


def _run_block(block: Any, maps: Tensor) -> Tensor:
    if block.grn is not None or block.gamma is None or not block.linear_pw_conv:
        return block(maps)

    def branch(inputs: Tensor) -> Tensor:
        cells = by_cell(block.norm, block.depthwise_conv(inputs)).movedim(1, 3)
        cells = block.pointwise_conv2(block.act(block.pointwise_conv1(cells)))
        return (cells * block.gamma.to(cells.dtype)).movedim(3, 1)

    return maps + block.drop_path(branch(maps))


def by_cell(norm: nn.LayerNorm, maps: Tensor) -> Tensor:
    """MMPretrain's ``LayerNorm2d`` without its copy to channels first."""
    weight, bias = norm.weight.to(maps.dtype), norm.bias.to(maps.dtype)
    return F.layer_norm(maps.movedim(1, 3), weight.shape, weight, bias, norm.eps).movedim(3, 1)


def tapped(network: Any, images: Tensor, every: int) -> tuple[Tensor, ...]:
    """The map after ``every`` few blocks."""
    outputs = [maps for stage in block_outputs(network, images) for maps in stage]
    return tuple(outputs[every - 1 :: every])
