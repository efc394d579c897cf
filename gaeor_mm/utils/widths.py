"""How many channels a backbone's outputs have, and on which axis."""

import inspect
from typing import Any

import torch
from torch import Tensor, nn


@torch.no_grad()
def _blank_outputs(backbone: nn.Module, config: dict[str, Any]) -> list[Tensor]:
    """Return the backbone's outputs for one blank image of the size that its config states."""
    usual = inspect.signature(type(backbone)).parameters.get("img_size")
    size = config.get("module", config).get("img_size") or (usual and usual.default) or 224
    shape = (size, size) if isinstance(size, int) else size
    training = backbone.training
    backbone.eval()
    outputs = backbone(torch.zeros(1, 3, *shape))
    backbone.train(training)
    return [output for output in outputs if isinstance(output, Tensor)]


def _to_channels_first(_: nn.Module, __: Any, maps: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return tuple(own.movedim(3, 1) for own in maps)


def put_channels_first(backbone: nn.Module, config: dict[str, Any]) -> None:
    """Make a backbone give (B, C, H, W), if timm or its maps' shapes say that C comes last."""
    if hasattr(backbone, "widths"):
        return
    shapes = [output.shape for output in _blank_outputs(backbone, config) if output.ndim == 4]
    is_stated = any(getattr(part, "output_fmt", None) == "NHWC" for part in backbone.children())
    if any(is_stated or first == second != third for _, first, second, third in shapes):
        backbone.register_forward_hook(_to_channels_first)


def output_widths(backbone: nn.Module, config: dict[str, Any]) -> list[int | None]:
    """Return what our backbones state as ``widths``. Any other is shown a blank image.

    An output of three axes is taken to be tokens, which have no width that a neck could pool to.
    """
    if hasattr(backbone, "widths"):
        return list(backbone.widths)  # type: ignore[arg-type]
    outputs = _blank_outputs(backbone, config)
    return [None if output.ndim == 3 else output.shape[1] for output in outputs]
