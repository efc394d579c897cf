"""The classifier that ``gaeor fit`` solves."""

from typing import Any

import torch
import torch.nn.functional as F
from mmpretrain.models import ImageClassifier
from mmpretrain.registry import MODELS
from mmpretrain.structures import DataSample
from torch import Tensor

from gaeor_mm.models.necks.stage_pooling import normed_cells, pool_stages
from gaeor_mm.models.precision import full_precision
from gaeor_mm.models.turning import VIEWS, turned

_WHITE = 245  # A cut-out's ground is white, so any darker pixel is of the leaf.


def _summing_to_one(weights: Tensor) -> Tensor:
    """Even weights if all are zero. A small offset instead would round differently in ONNX."""
    empty = weights.amax(dim=2, keepdim=True) == 0
    return F.normalize(weights + empty.float(), p=1, dim=2)


@full_precision
def leaf_statistics(stage: Tensor, leaf: Tensor) -> list[Tensor]:
    """Of a (B, C, H, W) map, the (B, C) mean and log variance over the leaf, and mean on its edge.

    Args:
        leaf: (B, 1, height, width), 1 on the leaf.
    """
    cells = normed_cells(stage)
    if stage.ndim != 4:  # a class token
        return [cells[:, 0]]
    share = F.adaptive_avg_pool2d(leaf, (stage.shape[2], stage.shape[3])).flatten(2)
    blade, edge = _summing_to_one(share), _summing_to_one(share * (1 - share))
    mean = blade @ cells
    variance = blade @ (cells - mean).square()
    return [mean[:, 0], (variance[:, 0] + 1e-4).log(), (edge @ cells)[:, 0]]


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

    def _blocks_of(self, images: Tensor) -> list[Tensor]:
        stages = self.backbone(images)
        if not self.leaves:
            return [pool_stages(stages)]
        scaling = self.data_preprocessor
        pixels = images * getattr(scaling, "std", 1) + getattr(scaling, "mean", 0)
        leaf = (pixels.amin(dim=1, keepdim=True) < _WHITE - 0.5).float()
        return [block for stage in stages for block in leaf_statistics(stage, leaf)]

    def blocks(self, images: Tensor) -> list[Tensor]:
        """The (B, d) features of each kind."""
        by_shape = [self._blocks_of(batch) for batch in turned(images, self.views)]
        return [torch.cat(parts).unflatten(0, (self.views, -1)).mean(0) for parts in zip(*by_shape)]

    def extract_feat(self, inputs: Tensor, stage: str = "neck") -> tuple[Tensor, ...] | Tensor:
        if stage == "backbone":
            return self.backbone(inputs)
        embeddings = self.neck(torch.cat(self.blocks(inputs), dim=1))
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
