"""MMPretrain's ConvNeXt, with our loader."""

from typing import Any

from mmpretrain.models import ConvNeXt
from mmpretrain.registry import MODELS

from gaeor_mm.models.backbones.pretrained import StrictlyPretrained


@MODELS.register_module()
class MapConvNeXt(StrictlyPretrained, ConvNeXt):
    """``ConvNeXt`` whose outputs are maps, as GAEor and ``StagePooling`` need, not their means.

    Args:
        **kwargs: As for ``ConvNeXt``, whose keys this class shares.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(gap_before_final_norm=False, **kwargs)
        self.num_features = list(self.channels)
