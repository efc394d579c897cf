"""MMPretrain's ConvNeXt, with our loader."""

from typing import Any

from mmpretrain.models import ConvNeXt
from mmpretrain.registry import MODELS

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
    def widths(self) -> list[int]:
        return [self.channels[stage] for stage in sorted(self.out_indices)]


@adapt_checkpoint.register(ConvNeXt)
def _for_convnext(backbone: ConvNeXt, state: State) -> State:
    state, final = convnext_state(state), f"norm{len(backbone.depths) - 1}."
    for name, tensor in backbone.state_dict().items():
        # The pretrained norm was learned on the last map's mean. Others start as they are built.
        learned = backbone.gap_before_final_norm and name.startswith(final)
        if name.startswith("norm") and not learned:
            state[name] = tensor
    return state
