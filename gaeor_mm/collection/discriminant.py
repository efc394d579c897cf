"""A classifier for frozen features that needs no gradient: nearest class mean, by cosine, after
whitening each block of features with its shrunk covariance within classes."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from gaeor_mm.collection.feature_set import FeatureSet

SHRINKAGE = 0.3  # towards a multiple of the identity
CHUNK = 1024  # vectors at a time


class Whitening(NamedTuple):
    weight: Tensor  # (d, d)
    bias: Tensor  # (d,)


class Head(NamedTuple):
    blocks: list[Whitening]
    means: Tensor  # (K, D): a unit vector in each block, or 0 for a class without leaves

    def units(self, vectors: Tensor) -> Tensor:
        """(N, D) features, whitened to a unit vector in each block."""
        parts = vectors.float().split([len(block.bias) for block in self.blocks], dim=1)
        return torch.cat(
            [F.normalize(F.linear(p, *block)) for p, block in zip(parts, self.blocks)], 1
        )

    def roots(self, shares: Tensor) -> Tensor:
        """(D,) factors that weigh the blocks, and make ``units`` and ``means`` unit vectors."""
        return shares.sqrt().repeat_interleave(torch.tensor([len(b.bias) for b in self.blocks]))


def _fit_block(vectors: Tensor, labels: Tensor, classes: int) -> tuple[Whitening, Tensor]:
    """The whitening of (N, d) float32 features, and the (K, d) class means after it."""
    width, counts = vectors.shape[1], torch.bincount(labels, minlength=classes)[:, None]
    spread, centre = torch.std_mean(vectors, dim=0)
    spread = spread.clamp_min(0.01 * spread.mean() + 1e-6)  # A constant holds only rounding.
    means = vectors.new_zeros(classes, width).index_add_(0, labels, vectors) / counts.clamp_min(1)

    scatter = torch.zeros(width, width, dtype=torch.float64)
    for part, own in zip(vectors.split(CHUNK), labels.split(CHUNK)):
        residuals = (part - means[own]) / spread
        scatter += residuals.T @ residuals
    scatter /= len(vectors)
    isotropic = (scatter.diagonal().mean() + 1e-6) * torch.eye(width)
    root = torch.linalg.cholesky((1 - SHRINKAGE) * scatter + SHRINKAGE * isotropic)
    weight = torch.linalg.solve_triangular(root, torch.diag(1 / spread).double(), upper=False)
    weight = weight.float()
    whitened = F.normalize((means - centre) @ weight.T, dim=1) * (counts > 0)
    return Whitening(weight, -weight @ centre), whitened


def fit_head(features: FeatureSet, kept: Tensor | None = None) -> Head:
    """Fit all the vectors, or those that are ``kept``, in time linear in their number."""
    rows = torch.arange(len(features.vectors)) if kept is None else kept.nonzero()[:, 0]
    labels, classes = features.labels[features.images[rows]], len(features.classes)
    head = Head([], torch.empty(classes, sum(features.widths)))
    columns = (whole.split(features.widths, dim=1) for whole in (features.vectors, head.means))
    for vectors, means in zip(*columns):
        whitening, whitened = _fit_block(vectors[rows].float(), labels, classes)
        head.blocks.append(whitening)
        means.copy_(whitened)
    return head
