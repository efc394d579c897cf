"""Class activation maps: where in an image a class's logit comes from."""

import torch
import torch.nn.functional as F
from mmpretrain.models import ImageClassifier
from torch import Tensor

from gaeor_mm.collection.pooling import normed_cells
from gaeor_mm.models.necks.stage_pooling import StagePooling
from gaeor_mm.utils.precision import full_precision


@torch.no_grad()
@full_precision
def class_activation(model: ImageClassifier, maps: tuple[Tensor, ...], labels: Tensor) -> Tensor:
    """(B, H, W) in [0, 1], on the last map's cells, for a linear head on pooled ``maps``."""
    features, rows = maps[-1], model.head.fc.weight
    weights = labels @ rows if labels.ndim == 2 else rows[labels]
    if isinstance(model.neck, StagePooling):
        stages = (normed_cells(stage).mT.reshape(stage.shape) for stage in maps)
        cells = features.shape[2], features.shape[3]
        features = torch.cat([F.adaptive_avg_pool2d(stage, cells) for stage in stages], dim=1)
        weights = weights @ model.neck.whiten.weight
    cam = torch.einsum("bchw,bc->bhw", features.to(weights.dtype), weights)
    cam = cam - cam.amin(dim=(1, 2), keepdim=True)
    return cam / cam.amax(dim=(1, 2), keepdim=True).clamp_min(1e-12)
