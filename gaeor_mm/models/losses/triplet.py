"""CLE-ViT's loss between the two views of each image."""

import torch
import torch.nn.functional as F
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from gaeor_mm.models.losses.contrastive import whole_batch
from gaeor_mm.utils.precision import full_precision


@MODELS.register_module()
class InstanceTripletLoss(nn.Module):
    """Draws an image nearer to its own altered view than to any other image, of any class.

    The authors draw one negative for each image. This is the mean over every choice in the whole
    batch, so it is the same on any number of devices.

    Args:
        margin: By how much, in squared distance between unit vectors.
        loss_weight: A factor on the result.
    """

    def __init__(self, margin: float = 1.0, loss_weight: float = 1.0) -> None:
        super().__init__()
        self.margin, self.loss_weight = margin, loss_weight

    def forward(self, plain: Tensor, altered: Tensor) -> Tensor:
        """The loss of the (B, C) features of the two views."""
        views = whole_batch(torch.stack([plain, altered], dim=1))
        return self.loss_weight * triplet_loss(views, self.margin)


@full_precision
def triplet_loss(views: Tensor, margin: float) -> Tensor:
    """Of (B, 2, C) features. The anchor is a first view, and a negative any view of another."""
    unit, images = F.normalize(views, dim=2), len(views)
    distance = 2 - 2 * torch.einsum("ac,nvc->anv", unit[:, 0], unit)
    own = distance[..., 1].diagonal()[:, None, None]
    others = 1 - torch.eye(images, device=views.device)[..., None]
    return ((own - distance + margin).relu() * others).sum() / max(2 * images * (images - 1), 1)
