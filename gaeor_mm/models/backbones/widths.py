"""How many channels a backbone's outputs have."""

import inspect
from typing import Any

import torch
from torch import nn


@torch.no_grad()
def output_widths(backbone: nn.Module, config: dict[str, Any]) -> list[int]:
    """What our backbones state as ``widths``. Any other is shown a blank image."""
    if hasattr(backbone, "widths"):
        return list(backbone.widths)  # type: ignore[arg-type]
    usual = inspect.signature(type(backbone)).parameters.get("img_size")
    size = config.get("img_size") or (usual and usual.default) or 224
    shape = (size, size) if isinstance(size, int) else size
    training = backbone.training
    backbone.eval()
    outputs = backbone(torch.zeros(1, 3, *shape))
    backbone.train(training)
    return [output.shape[1] for output in outputs if isinstance(output, torch.Tensor)]
