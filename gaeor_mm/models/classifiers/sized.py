"""A classifier whose head takes its width from the backbone."""

from typing import Any

from mmpretrain.models import ImageClassifier
from mmpretrain.registry import MODELS
from torch import nn


def feature_channels(backbone: Any) -> int:
    """The channels of a Swin's, ResNet's or ViT's last output."""
    if isinstance(getattr(backbone, "num_features", None), list):
        return backbone.num_features[max(backbone.out_indices)]
    channels = getattr(backbone, "feat_dim", None) or getattr(backbone, "embed_dims", None)
    if not isinstance(channels, int):
        name = type(backbone).__name__
        raise ValueError(f"{name} does not tell its width: set model.head.in_channels")
    return channels


class SizedClassifier(ImageClassifier):
    """An ``ImageClassifier`` that fills in ``head.in_channels=None``, so that a config can change
    the backbone's size and nothing else."""

    def __init__(
        self, backbone: dict[str, Any] | nn.Module, head: dict[str, Any], **kwargs: Any
    ) -> None:
        if not isinstance(backbone, nn.Module):
            backbone = MODELS.build(backbone)
        head = {**head, "in_channels": head.get("in_channels") or feature_channels(backbone)}
        super().__init__(backbone=backbone, head=head, **kwargs)
