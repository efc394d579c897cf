"""A classifier whose head takes its width from the backbone."""

from typing import Any

from mmpretrain.models import ImageClassifier
from mmpretrain.registry import MODELS
from torch import nn


def output_channels(backbone: Any, stated: int | None) -> list[int]:
    """The channels of each of a Swin's, ConvNeXt's or ViT's outputs, or of a ResNet's last.

    Any other backbone is taken to have one output, of the ``stated`` width.
    """
    if isinstance(getattr(backbone, "num_features", None), list):
        return [backbone.num_features[stage] for stage in sorted(backbone.out_indices)]
    if isinstance(getattr(backbone, "feat_dim", None), int):
        return [backbone.feat_dim]
    if isinstance(getattr(backbone, "embed_dims", None), int):
        return [backbone.embed_dims] * len(backbone.out_indices)
    if stated:
        return [stated]
    raise ValueError(
        f"{type(backbone).__name__} does not tell its width: set model.head.in_channels to that "
        "of its one output"
    )


class SizedClassifier(ImageClassifier):
    """An ``ImageClassifier`` that fills in ``head.in_channels=None``, so that a config can change
    the backbone's size and nothing else."""

    def __init__(
        self,
        backbone: dict[str, Any] | nn.Module,
        head: dict[str, Any],
        neck: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(backbone, nn.Module):
            backbone = MODELS.build(backbone)
        widths = output_channels(backbone, head.get("in_channels"))
        width = head.get("in_channels") or widths[-1]
        if isinstance(neck, dict) and neck["type"] == "StagePooling":
            width = neck.get("channels") or sum(widths)
            neck = {**neck, "channels": width}
        super().__init__(backbone, neck, {**head, "in_channels": width}, **kwargs)
        self.last_channels = widths[-1]
