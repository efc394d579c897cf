"""Low-rank adapters on a frozen backbone."""

import re
from typing import Any

import torch
from mmengine.model import BaseModule
from mmpretrain.models.peft.lora import LoRALinear
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from gaeor_mm.models.backbones.pretrained import strict_start


@MODELS.register_module()
class LoRABackbone(BaseModule):
    """MMPretrain's ``LoRAModel``, whose place it takes in a run, with all its weights in its state.

    ``LoRAModel`` stores the adapters alone, so that a model file could not predict by itself.

    Args:
        module: The backbone's config.
        targets: For each kind of linear layer to adapt, the end of its name or a regular expression
            for all of it as ``layer``, and any values of its own for the next three.
        alpha: An adapter's output is scaled by this over its rank.
        rank: The width of an adapter.
        drop_rate: Dropout on an adapter's input.
    """

    def __init__(
        self,
        module: dict[str, Any],
        targets: list[dict[str, Any]],
        alpha: int = 1,
        rank: int = 0,
        drop_rate: float = 0.0,
    ) -> None:
        super().__init__()
        self.base_config = module
        self.module = MODELS.build({**module, "init_cfg": None}).requires_grad_(False)
        linear = {n: part for n, part in self.module.named_modules() if isinstance(part, nn.Linear)}
        for target in targets:
            options = {"alpha": alpha, "rank": rank, "drop_rate": drop_rate, **target}
            layer = options.pop("layer")
            names = [name for name in linear if name.endswith(layer) or re.fullmatch(layer, name)]
            if not names or options["rank"] < 1:
                raise ValueError(f"LoRA needs a rank above 0, and a linear layer named {layer!r}")
            for name in names:
                self.module.set_submodule(name, LoRALinear(linear[name], **options))

    @torch.no_grad()
    def init_weights(self) -> None:
        """Start a backbone without adapters, whose names a pretrained file has, and copy it."""
        base = MODELS.build(self.base_config)
        with strict_start(base):
            base.init_weights()
        own = {n.replace(".original_layer", ""): t for n, t in self.module.state_dict().items()}
        for name, tensor in base.state_dict().items():
            own[name].copy_(tensor)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return self.module(images)
