"""TransFG's contrastive loss."""

import torch
import torch.nn.functional as F
from mmengine import dist
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from gaeor_mm.utils.precision import full_precision


def whole_batch(part: Tensor) -> Tensor:
    """Every rank's rows, such that DDP ends with the gradients of a single process.

    Each rank computes the whole loss but differentiates only its own rows, and DDP then takes the
    mean over ranks where the sum is wanted. So the gradient is scaled by the number of ranks.
    """
    rank, ranks = dist.get_dist_info()
    if ranks == 1:
        return part
    parts = dist.all_gather(part.detach().contiguous())
    if part.requires_grad:
        parts[rank] = parts[rank] + ranks * (part - part.detach())
    return torch.cat(parts)


@MODELS.register_module()
class ContrastiveLoss(nn.Module):
    """Eq. 9 of TransFG, over all pairs of the whole batch, across ranks and with the diagonal.

    Args:
        margin: α, the similarity below which a pair of different classes costs nothing.
        loss_weight: A factor on the result.
    """

    takes_mixtures = True

    def __init__(self, margin: float = 0.4, loss_weight: float = 1.0) -> None:
        super().__init__()
        self.margin, self.loss_weight = margin, loss_weight

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        """The loss of (B, C) features with (B,) labels, or (B, K) shares of mixed classes."""
        return self.loss_weight * pair_loss(whole_batch(features), whole_batch(labels), self.margin)


@full_precision
def pair_loss(features: Tensor, labels: Tensor, margin: float) -> Tensor:
    unit = F.normalize(features, dim=1)
    similarity = unit @ unit.T
    # For mixed images, the chance that a class drawn from each is the same one.
    same = labels @ labels.T if labels.ndim == 2 else labels[:, None] == labels
    same = same.to(unit.dtype).maximum(torch.eye(len(unit), device=unit.device))
    return (same * (1 - similarity) + (1 - same) * (similarity - margin).relu()).mean()
