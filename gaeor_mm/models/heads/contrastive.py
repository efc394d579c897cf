"""A linear head that adds a loss over pairs."""

from typing import Any

from mmpretrain.models import LinearClsHead
from mmpretrain.registry import MODELS
from mmpretrain.structures import DataSample
from torch import Tensor

from gaeor_mm.errors import InputError
from gaeor_mm.models.targets import targets


@MODELS.register_module()
class ContrastiveClsHead(LinearClsHead):
    """Eq. 10 of TransFG, for any classifier: ``loss_cls`` plus ``loss_con`` on the features.

    Args:
        contrastive_loss: The loss over pairs, such as ``dict(type="ContrastiveLoss")``.
            With ``None`` this is a plain ``LinearClsHead``.
        **kwargs: As for ``LinearClsHead``.
    """

    def __init__(self, contrastive_loss: dict[str, Any] | None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.contrastive_loss = MODELS.build(contrastive_loss) if contrastive_loss else None

    def loss(
        self, feats: tuple[Tensor, ...], data_samples: list[DataSample], **kwargs: Any
    ) -> dict[str, Tensor]:
        losses = super().loss(feats, data_samples, **kwargs)
        losses["loss_cls"] = losses.pop("loss")
        if self.contrastive_loss is not None:
            labels = targets(data_samples)
            if labels.ndim == 2 and not getattr(self.contrastive_loss, "takes_mixtures", False):
                raise InputError(
                    f"{type(self.contrastive_loss).__name__} takes one label an image, and Mixup "
                    "and CutMix give shares of several; if it can, give it takes_mixtures = True"
                )
            losses["loss_con"] = self.contrastive_loss(self.pre_logits(feats), labels)
        return losses
