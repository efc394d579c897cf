"""MMPretrain's ConvNeXt, with our loader."""

from typing import Any

import torch
import torch.nn.functional as F
from mmpretrain.models import ConvNeXt
from mmpretrain.models.backbones.convnext import ConvNeXtBlock
from mmpretrain.registry import MODELS
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from gaeor_mm.models.backbones.layouts import State, convnext_state
from gaeor_mm.models.backbones.pretrained import StrictlyPretrained, adapt_checkpoint


@MODELS.register_module()
class MapConvNeXt(StrictlyPretrained, ConvNeXt):
    """``ConvNeXt`` whose outputs are maps, as GAEor and ``StagePooling`` need, not their means.

    Args:
        **kwargs: As for ``ConvNeXt``, whose keys this class shares.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(gap_before_final_norm=False, **kwargs)

    @property
    def spread_outputs(self) -> list[int]:
        return list(range(max(self.out_indices) + 1))

    @property
    def widths(self) -> list[int]:
        return [self.channels[stage] for stage in sorted(self.out_indices)]

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        stages = block_outputs(self, images)
        return tuple(
            _by_cell(getattr(self, f"norm{index}"), stages[index][-1])
            for index in sorted(self.out_indices)
        )


@MODELS.register_module()
class TappedConvNeXt(StrictlyPretrained, ConvNeXt):
    """``ConvNeXt`` that gives the raw map after ``every`` few blocks, with channels last.

    Args:
        **kwargs: As for ``ConvNeXt``, whose keys this class shares.
    """

    def __init__(self, every: int, **kwargs: Any) -> None:
        super().__init__(out_indices=[], gap_before_final_norm=False, **kwargs)
        each = [width for width, depth in zip(self.channels, self.depths) for _ in range(depth)]
        self.every, self.widths = every, each[every - 1 :: every]

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        outputs = [maps for stage in block_outputs(self, images) for maps in stage]
        return tuple(outputs[self.every - 1 :: self.every])


def block_outputs(network: ConvNeXt, images: Tensor) -> list[list[Tensor]]:
    """For each stage, the map after each of its blocks. Channels stay last in memory."""
    maps, stages = images.contiguous(memory_format=torch.channels_last), []
    for downsampling, blocks in zip(network.downsample_layers, network.stages):
        for layer in downsampling:
            maps = layer(maps) if isinstance(layer, nn.Conv2d) else _by_cell(layer, maps)
        outputs = []
        for block in blocks:
            if block.with_cp and torch.is_grad_enabled():
                maps = checkpoint(_run_block, block, maps, use_reentrant=False)
            else:
                maps = _run_block(block, maps)
            outputs.append(maps)
        stages.append(outputs)
    return stages


def _run_block(block: ConvNeXtBlock, maps: Tensor) -> Tensor:
    if block.grn is not None or block.gamma is None or not block.linear_pw_conv:
        return block(maps)

    def branch(inputs: Tensor) -> Tensor:
        cells = _by_cell(block.norm, block.depthwise_conv(inputs)).movedim(1, 3)
        cells = block.pointwise_conv2(block.act(block.pointwise_conv1(cells)))
        return (cells * block.gamma.to(cells.dtype)).movedim(3, 1)

    return maps + block.drop_path(branch(maps))


def _by_cell(norm: nn.LayerNorm, maps: Tensor) -> Tensor:
    """MMPretrain's ``LayerNorm2d`` without its copy to channels first."""
    weight, bias = norm.weight.to(maps.dtype), norm.bias.to(maps.dtype)
    return F.layer_norm(maps.movedim(1, 3), weight.shape, weight, bias, norm.eps).movedim(3, 1)


@adapt_checkpoint.register(ConvNeXt)
def _for_convnext(backbone: ConvNeXt, state: State) -> State:
    state, final = convnext_state(state), f"norm{len(backbone.depths) - 1}."
    for name, tensor in backbone.state_dict().items():
        # The pretrained norm was learned on the last map's mean. Others start as they are built.
        learned = backbone.gap_before_final_norm and name.startswith(final)
        if name.startswith("norm") and not learned:
            state[name] = tensor
        elif "pointwise_conv" in name and name in state and tensor.ndim == 2:
            state[name] = state[name].flatten(1)  # timm's small sizes keep these as convolutions.
    return state
