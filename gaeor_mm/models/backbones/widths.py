"""How many channels a backbone's outputs have, and on which axis."""

import inspect
from typing import Any

import torch
from torch import Tensor, nn


@torch.no_grad()
def blank_outputs(backbone: nn.Module, config: dict[str, Any]) -> list[Tensor]:
    """Return the backbone's outputs for one blank image of the size that its config states."""
    usual = inspect.signature(type(backbone)).parameters.get("img_size")
    size = config.get("module", config).get("img_size") or (usual and usual.default) or 224
    shape = (size, size) if isinstance(size, int) else size
    training = backbone.training
    backbone.eval()
    outputs = backbone(torch.zeros(1, 3, *shape))
    backbone.train(training)
    return [output for output in outputs if isinstance(output, Tensor)]


def output_widths(backbone: nn.Module, config: dict[str, Any]) -> list[int]:
    """Return what our backbones state as ``widths``. Any other is shown a blank image."""
    if hasattr(backbone, "widths"):
        return list(backbone.widths)  # type: ignore[arg-type]
    return [output.shape[1] for output in blank_outputs(backbone, config)]


def has_channels_last(backbone: nn.Module, outputs: list[Tensor]) -> bool:
    """Return whether the maps are (B, H, W, C), as timm says of its own or as their shapes show."""
    maps = [output for output in outputs if output.ndim == 4]
    if any(getattr(part, "output_fmt", None) == "NHWC" for part in backbone.children()):
        return bool(maps)
    return any(own.shape[1] == own.shape[2] != own.shape[3] for own in maps)


def to_channels_first(_: nn.Module, __: Any, maps: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """Return a backbone's (B, H, W, C) maps as (B, C, H, W). This is a forward hook."""
    return tuple(own.movedim(3, 1) for own in maps)
