"""A classifier for frozen features that needs no gradient: nearest class mean, by cosine, after
whitening with the shrunk covariance within classes."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

SHRINKAGE = 0.3  # towards a multiple of the identity
FOLDS = 6
FALSE_ALARMS = 0.05  # the share of held-out training images that would count as unfamiliar
UNCALIBRATED_SCALE = 20.0


class Discriminant(NamedTuple):
    weight: Tensor  # (D, D), and
    bias: Tensor  # (D,): the whitening map
    prototypes: Tensor  # (K, D): unit vectors, or 0 for a class without images

    def cosines(self, features: Tensor) -> Tensor:
        """(N, D) features to (N, K) similarities."""
        return F.normalize(F.linear(features, self.weight, self.bias), dim=1) @ self.prototypes.T


def fit_discriminant(
    features: Tensor, labels: Tensor, classes: int, shrinkage: float = SHRINKAGE
) -> Discriminant:
    """Fit (N, views, D) features with (N,) labels, in time linear in N."""
    width = features.shape[2]
    spread, centre = torch.std_mean(features, dim=(0, 1))
    spread = spread + 1e-6
    counts = torch.bincount(labels, minlength=classes)[:, None]
    sums = features.new_zeros(classes, width).index_add(0, labels, features.mean(dim=1))
    means = sums / counts.clamp_min(1)

    scatter = torch.zeros(width, width, dtype=torch.float64)
    for part, own in zip(features.split(512), labels.split(512)):
        residuals = ((part - means[own, None]) / spread).flatten(0, 1)
        scatter += residuals.T @ residuals
    scatter /= features.shape[0] * features.shape[1]
    isotropic = (scatter.diagonal().mean() + 1e-6) * torch.eye(width)
    root = torch.linalg.cholesky((1 - shrinkage) * scatter + shrinkage * isotropic)
    weight = torch.linalg.solve_triangular(root, torch.diag(1 / spread).double(), upper=False)
    weight = weight.to(features.dtype)
    prototypes = F.normalize((means - centre) @ weight.T, dim=1) * (counts > 0)
    return Discriminant(weight, -weight @ centre, prototypes)


def cross_validate(
    features: Tensor, labels: Tensor, groups: Tensor, classes: int, shrinkage: float = SHRINKAGE
) -> tuple[Tensor, Tensor]:
    """The cosines and labels of images, first view, each from a fit without the image's group.

    An image is left out if its class has no other group. Groups should be numbered class by
    class, so that a fold takes few of any one.
    """
    cosines, truths = [features.new_zeros(0, classes)], [labels[:0]]
    for fold in range(FOLDS):
        held = groups % FOLDS == fold
        scored = held & torch.isin(labels, labels[~held])
        if scored.any() and len(labels[~held].unique()) > 1:
            fitted = fit_discriminant(features[~held], labels[~held], classes, shrinkage)
            cosines.append(fitted.cosines(features[scored, 0]))
            truths.append(labels[scored])
    return torch.cat(cosines), torch.cat(truths)


def calibrate(cosines: Tensor, labels: Tensor) -> tuple[float, float | None]:
    """From held-out cosines: the factor that makes them logits, and the top logit below which an
    image is unfamiliar."""
    if not len(labels):
        return UNCALIBRATED_SCALE, None
    # Platt's smoothing: without it, a handful of images, all right, would imply certainty.
    smoothing = 1 / (len(labels) + 2)
    wanted = (1 - smoothing) * F.one_hot(labels, cosines.shape[1]) + smoothing / cosines.shape[1]

    def brier(scale: float) -> float:
        """Under the log loss, a few hopeless images would make all the others too unsure."""
        return float(F.mse_loss((scale * cosines).softmax(dim=1), wanted))

    scale = min(torch.logspace(0, 2.5, 60).tolist(), key=brier)
    return scale, scale * float(cosines.amax(dim=1).quantile(FALSE_ALARMS))
