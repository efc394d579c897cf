"""A classifier for frozen features that needs no gradient: nearest class mean, by cosine, after
whitening with the shrunk covariance within classes."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

SHRINKAGE = 0.3  # towards a multiple of the identity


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
