"""Several backbones as one."""

from typing import Any

from mmengine.model import BaseModule, ModuleList
from mmpretrain.registry import MODELS
from torch import Tensor

from gaeor_mm.utils.widths import output_widths, put_channels_first


@MODELS.register_module()
class JoinedBackbones(BaseModule):
    """Shows the image to each backbone, and gives all their outputs in turn.

    Args:
        members: The backbones' configs.
    """

    def __init__(self, members: list[dict[str, Any]]) -> None:
        super().__init__()
        self.members = ModuleList(MODELS.build(member) for member in members)
        for member, config in zip(self.members, members):
            put_channels_first(member, config)
        self.widths = [w for pair in zip(self.members, members) for w in output_widths(*pair)]

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return tuple(output for member in self.members for output in member(images))
