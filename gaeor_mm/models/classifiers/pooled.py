"""The classifier that ``gaeor fit`` solves."""

from typing import Any

import torch
from mmpretrain.models import ImageClassifier
from mmpretrain.registry import MODELS
from mmpretrain.structures import DataSample
from torch import Tensor

from gaeor_mm.collection.pooling import pooled_blocks
from gaeor_mm.collection.turning import VIEWS


@MODELS.register_module()
class PooledClassifier(ImageClassifier):
    """Pools a frozen backbone's outputs, and averages them over turned and mirrored views.

    Args:
        views: How many, from 1 to 8. The first four are the same however a leaf is stood up.
        leaves: The images are cut-outs. Each output then gives a block for each of its
            ``leaf_statistics``; otherwise the means over the whole frame make one block.
        **kwargs: As for ``ImageClassifier``, with a ``BlockWhitening`` neck.
    """

    def __init__(self, views: int, leaves: bool, **kwargs: Any) -> None:
        if not 1 <= views <= len(VIEWS):
            raise ValueError(f"the views must be from 1 to {len(VIEWS)}, not {views}")
        super().__init__(**kwargs)
        self.views, self.leaves = views, leaves

    def extract_feat(self, inputs: Tensor, stage: str = "neck") -> tuple[Tensor, ...] | Tensor:
        if stage == "backbone":
            return self.backbone(inputs)
        embeddings = self.neck(torch.cat(pooled_blocks(self, self.backbone, inputs), dim=1))
        return embeddings if stage == "pre_logits" else (embeddings,)

    def predict(
        self, inputs: Tensor, data_samples: list[DataSample] | None = None, **kwargs: Any
    ) -> list[DataSample]:
        """With the ``logits`` and ``embedding`` that calibration and pooling need."""
        features = self.extract_feat(inputs)
        samples = self.head.predict(features, data_samples, **kwargs)
        for sample, logits, embedding in zip(samples, self.head(features), features[0]):
            sample.set_data({"logits": logits, "embedding": embedding})
        return samples
