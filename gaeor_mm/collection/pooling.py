"""From a backbone's maps to the features that a head is solved from."""

import torch
import torch.nn.functional as F
from torch import Tensor

from gaeor_mm.utils.precision import full_precision, widen


def normed_cells(stage: Tensor) -> Tensor:
    """Return a (B, C, H, W) map or (B, C) class tokens as layer-normed (B, cells, C)."""
    cells = stage.flatten(2).transpose(1, 2) if stage.ndim == 4 else stage[:, None]
    return F.layer_norm(widen(cells), cells.shape[-1:])


def pool_stages(stages: tuple[Tensor, ...]) -> Tensor:
    """Return several stages layer-normed, averaged over their cells and joined to (B, ΣC)."""
    return torch.cat([normed_cells(stage).mean(dim=1) for stage in stages], dim=1)


def _summing_to_one(weights: Tensor) -> Tensor:
    """Make the weights even if all are zero. A small offset would round differently in ONNX."""
    empty = weights.amax(dim=2, keepdim=True) == 0
    return F.normalize(weights + empty.float(), p=1, dim=2)


@full_precision
def leaf_statistics(stage: Tensor, mask: Tensor) -> list[Tensor]:
    """Return a map's (B, C) mean and log variance over the leaf, and its mean on the leaf's edge.

    Args:
        stage: A (B, C, H, W) map. Class tokens, (B, C), give themselves alone.
        mask: (B, 1, height, width), 1 on the leaf.
    """
    cells = normed_cells(stage)
    if stage.ndim != 4:
        return [cells[:, 0]]
    share = F.adaptive_avg_pool2d(mask, (stage.shape[2], stage.shape[3])).flatten(2)
    blade = _summing_to_one(share)
    edge = _summing_to_one(share * (1 - share))
    mean = blade @ cells
    variance = blade @ (cells - mean).square()
    return [mean[:, 0], (variance[:, 0] + 1e-4).log(), (edge @ cells)[:, 0]]
