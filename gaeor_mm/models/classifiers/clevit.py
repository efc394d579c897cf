"""CLE-ViT: GAEor's nearest peer."""

from typing import Any

import torch
from mmpretrain.registry import MODELS
from mmpretrain.structures import DataSample
from torch import Tensor

from gaeor_mm.errors import InputError
from gaeor_mm.models.classifiers.sized import SizedClassifier


@MODELS.register_module()
class CLEViT(SizedClassifier):
    """The classifier of "CLE-ViT: Contrastive Learning Encoded Transformer for Ultra-Fine-Grained
    Visual Categorization" (Yu, Wang and Gao, IJCAI 2023). Prediction is ``ImageClassifier``'s.

    Its training pipeline must end with ``TwoViews`` and ``PackInputs``.

    Args:
        instance_loss: The loss between the two views' features, an ``InstanceTripletLoss``.
        altered_weight: The weight of classifying the second view; the first has 1.
        **kwargs: As for ``ImageClassifier``. Of the head's terms, only ``loss`` is taken.
    """

    def __init__(
        self, instance_loss: dict[str, Any], altered_weight: float = 1.0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.instance_loss, self.altered_weight = MODELS.build(instance_loss), altered_weight

    def loss(self, inputs: Tensor, data_samples: list[DataSample]) -> dict[str, Tensor]:
        """Of (B, 3, 2·H, W) inputs, which hold the first view above the second."""
        if inputs.shape[2] != 2 * data_samples[0].get("img_shape", [0])[0]:
            raise InputError("CLEViT needs TwoViews before PackInputs in its training pipeline")
        features = self.extract_feat(torch.cat(inputs.chunk(2, dim=2)))
        plain, altered = zip(*(output.chunk(2) for output in features))
        return {
            "loss_cls": self.head.loss(plain, data_samples)["loss"],
            "loss_altered": self.altered_weight * self.head.loss(altered, data_samples)["loss"],
            "loss_con": self.instance_loss(*map(self.head.pre_logits, (plain, altered))),
        }
