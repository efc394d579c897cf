"""GAEor's own losses. Each is a mean over images, so it is the same on any number of devices."""

import math

import torch
from torch import Tensor

from gaeor_mm.utils.precision import full_precision


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """Each image's mean over its selected cells: (B, N) to (B, 1), and 0 where there are none."""
    return (values * mask).sum(dim=1, keepdim=True) / mask.sum(dim=1, keepdim=True).clamp_min(1)


def wrap(turns: Tensor) -> Tensor:
    """An angle in turns, brought into [-1/2, 1/2]."""
    return turns - turns.round()


def circular_mean(turns: Tensor, mask: Tensor) -> Tensor:
    """Eq. 11 on the circle: (B, N) angles in turns to (B, 1)."""
    radians = 2 * math.pi * turns
    sine, cosine = masked_mean(radians.sin(), mask), masked_mean(radians.cos(), mask)
    # Angles that cancel have a mean whose gradient is unbounded.
    firm = torch.hypot(sine, cosine) > 1e-2
    sine, cosine = (torch.where(firm, part, part.detach()) for part in (sine, cosine))
    return torch.atan2(sine, cosine) / (2 * math.pi)


def regularization_loss(feedback: Tensor, relative: bool = False) -> Tensor:
    """Eq. 3: the mean of the (B, H, W) feedback map, over each map's peak if ``relative``.

    The plain mean falls fastest where the map is high, and so flattens the warp.
    """
    if relative:
        feedback = feedback / feedback.amax(dim=(1, 2), keepdim=True).clamp_min(1e-6)
    return feedback.mean()


def distance_loss(predicted: Tensor, target: Tensor, mask: Tensor) -> Tensor:
    """Eq. 9: the mean norm of the error of (B, N, K) coordinates on the (B, N) selected cells."""
    return masked_mean(torch.linalg.vector_norm(predicted - target, dim=-1), mask).mean()


def angle_loss(
    predicted: Tensor, target: Tensor, mask: Tensor, circular: bool = False, centred: bool = True
) -> Tensor:
    """Eqs. 10 and 11: how much the error of (B, N) angles, in turns, varies within an image.

    ``circular`` takes signed differences on the circle, where the paper prints absolute ones.
    Without ``centred`` it is the error itself (Table 7).
    """
    error = predicted - target if circular else (predicted - target).abs()
    if centred:
        error = error - (circular_mean if circular else masked_mean)(error, mask)
    return masked_mean((wrap(error) if circular else error).abs(), mask).mean()


@full_precision
def transfer_loss(details: Tensor, features: Tensor, scaled: bool = True) -> Tensor:
    """Eq. 13: the distance between pooled (B, C, H, W) maps T and F, over √C if ``scaled``."""
    gap = torch.linalg.vector_norm(details.mean(dim=(2, 3)) - features.mean(dim=(2, 3)), dim=1)
    return gap.mean() / (math.sqrt(features.shape[1]) if scaled else 1)
