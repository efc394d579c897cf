"""A classifier whose head takes its width from the backbone."""

from typing import Any

from mmpretrain.models import ImageClassifier
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from gaeor_mm.compat.inferencer import ForInferencer
from gaeor_mm.errors import InputError
from gaeor_mm.utils.widths import output_widths, put_channels_first

UNSTATED_CLASSES = 1000  # as in MMPretrain's zoo


class SizedClassifier(ForInferencer, ImageClassifier):
    """An ``ImageClassifier`` that fills in ``head.in_channels=None``, so that a config can change
    the backbone's size and nothing else.

    With ``head.num_classes=None``, a checkpoint gives the head its size as it is loaded.

    Args:
        channels_first: Turn the backbone's maps to (B, C, H, W) if they are (B, H, W, C).
        **kwargs: As for ``ImageClassifier``, like the backbone, head and neck.
    """

    def __init__(
        self,
        backbone: dict[str, Any] | nn.Module,
        head: dict[str, Any],
        neck: dict[str, Any] | None = None,
        channels_first: bool = True,
        **kwargs: Any,
    ) -> None:
        config = {} if isinstance(backbone, nn.Module) else backbone
        backbone = backbone if isinstance(backbone, nn.Module) else MODELS.build(config)
        if channels_first:
            put_channels_first(backbone, config)
        widths = output_widths(backbone, config) or [None]
        width = head.get("in_channels") or widths[-1]
        if width is None:
            raise InputError(
                "the backbone gives tokens, as (B, N, C): make it give a map, as "
                "features_only=True or out_type='featmap' does, or state model.head.in_channels"
            )
        if isinstance(neck, dict) and neck["type"] == "StagePooling":
            width = neck.get("channels") or sum(filter(None, widths))
            neck = {**neck, "channels": width}
        classes = head.get("num_classes")
        head = {**head, "in_channels": width, "num_classes": classes or UNSTATED_CLASSES}
        super().__init__(backbone, neck, head, **kwargs)
        self.last_channels = widths[-1] or width
        self.classes_stated = bool(classes)
        self.register_load_state_dict_pre_hook(_match_head)


def _match_head(model: SizedClassifier, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """MMEngine only logs a head of another size, and its tools then predict from a random one."""
    weight, head = state.get(f"{prefix}head.fc.weight"), model.head
    if weight is None or len(weight) == head.num_classes:
        return
    if model.classes_stated:
        raise InputError(
            f"the checkpoint has {len(weight)} classes and the config {head.num_classes}: set "
            f"model.head.num_classes={len(weight)}, or fine-tune through load_from"
        )
    head.fc = nn.Linear(head.fc.in_features, len(weight)).to(head.fc.weight)
    head.num_classes = len(weight)
