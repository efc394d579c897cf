"""Our loader of pretrained weights as an MMEngine initialiser."""

from mmengine.logging import print_log
from mmpretrain.registry import WEIGHT_INITIALIZERS
from torch import nn

from gaeor_mm.weights.pretrained import load_backbone


@WEIGHT_INITIALIZERS.register_module()
class BackboneWeights:
    """Loads every weight of a backbone, where an ``init_cfg`` names a checkpoint."""

    def __init__(self, checkpoint: str | None, prefix: str | None = None) -> None:
        self.checkpoint = checkpoint
        self.prefix = prefix

    def __call__(self, backbone: nn.Module) -> None:
        if self.checkpoint is not None:
            load_backbone(backbone, str(self.checkpoint), self.prefix)
            count = len(backbone.state_dict())
            print_log(f"Loaded the backbone's {count} tensors from {self.checkpoint}", "current")
