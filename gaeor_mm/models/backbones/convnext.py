"""MMPretrain's ConvNeXt, with our loader."""

from typing import Any

from mmpretrain.models import ConvNeXt
from mmpretrain.registry import MODELS
from torch import Tensor

from gaeor_mm.collection.convnext import block_outputs, by_cell
from gaeor_mm.models.backbones.pretrained import StrictlyPretrained
from gaeor_mm.weights.layouts import State, convnext_state
from gaeor_mm.weights.pretrained import adapt_checkpoint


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
        outputs = block_outputs(self, images)
        return tuple(
            by_cell(getattr(self, f"norm{index}"), outputs[sum(self.depths[: index + 1]) - 1])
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
        self.every = every
        self.widths = each[every - 1 :: every]

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return tuple(block_outputs(self, images)[self.every - 1 :: self.every])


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
