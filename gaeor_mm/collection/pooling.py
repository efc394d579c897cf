"""From a backbone's maps to the features that a head is solved from."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gaeor_mm.collection.turning import turned
from gaeor_mm.utils.precision import full_precision, widen

_WHITE = 245  # A cut-out's ground is white, so any darker pixel is of the leaf.


def normed_cells(stage: Tensor) -> Tensor:
    """A (B, C, H, W) map or (B, C) class tokens as layer-normed (B, cells, C)."""
    cells = stage.flatten(2).transpose(1, 2) if stage.ndim == 4 else stage[:, None]
    return F.layer_norm(widen(cells), cells.shape[-1:])


def pool_stages(stages: tuple[Tensor, ...]) -> Tensor:
    """Several stages, layer-normed, pooled and joined to (B, ΣC)."""
    return torch.cat([normed_cells(stage).mean(dim=1) for stage in stages], dim=1)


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


def pooled_blocks(model: Any, backbone: nn.Module, images: Tensor) -> list[Tensor]:
    """The (B, d) features of each kind, averaged over the views.

    Args:
        model: Has the ``views``, ``leaves`` and ``data_preprocessor`` of a ``PooledClassifier``.
        backbone: The model's own, or a copy in half precision.
    """

    def blocks_of(batch: Tensor) -> list[Tensor]:
        stages = backbone(batch)
        if not model.leaves:
            return [pool_stages(stages)]
        scaling = model.data_preprocessor
        pixels = batch * getattr(scaling, "std", 1) + getattr(scaling, "mean", 0)
        leaf = (pixels.amin(dim=1, keepdim=True) < _WHITE - 0.5).float()
        return [block for stage in stages for block in leaf_statistics(stage, leaf)]

    by_shape = [blocks_of(batch) for batch in turned(images, model.views)]
    return [torch.cat(parts).unflatten(0, (model.views, -1)).mean(0) for parts in zip(*by_shape)]
