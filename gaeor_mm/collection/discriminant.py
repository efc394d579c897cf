"""A classifier for frozen features that needs no gradient: nearest class mean, by cosine, after
whitening each block of features with its shrunk covariance within classes."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from gaeor_mm.collection.gallery import Gallery
from gaeor_mm.collection.whitening import BlockWhitening

SHRINKAGE = 0.3  # towards a multiple of the identity
RELIGHTING = 0.4  # of a leaf's shift under another light counts as a difference within its class
_SHIFTS = 1000  # at most, evenly spread, stand for all
CHUNK = 1024  # vectors at a time


def _solve_block(
    vectors: Tensor, shifts: Tensor, labels: Tensor, classes: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the weight and bias that whiten (N, d) features, and the (K, d) class means after."""
    width = vectors.shape[1]
    counts = torch.bincount(labels, minlength=classes)[:, None]
    spread, centre = torch.std_mean(vectors, dim=0)
    spread = spread.clamp_min(0.01 * spread.mean() + 1e-6)  # A constant holds only rounding.
    means = vectors.new_zeros(classes, width).index_add_(0, labels, vectors) / counts.clamp_min(1)

    scatter = torch.zeros(width, width, dtype=torch.float64)
    for part, own in zip(vectors.split(CHUNK), labels.split(CHUNK)):
        residuals = (part - means[own]) / spread
        scatter += residuals.T @ residuals
    moves = RELIGHTING * shifts / spread
    scatter = scatter / len(vectors) + moves.T @ moves / len(moves)
    isotropic = (scatter.diagonal().mean() + 1e-6) * torch.eye(width)
    root = torch.linalg.cholesky((1 - SHRINKAGE) * scatter + SHRINKAGE * isotropic)
    weight = torch.linalg.solve_triangular(root, torch.diag(1 / spread).double(), upper=False)
    weight = weight.float()
    return weight, -weight @ centre, F.normalize((means - centre) @ weight.T) * (counts > 0)


class Discriminant(NamedTuple):
    """A whitening, and each class's mean after it."""

    whitening: BlockWhitening
    means: Tensor  # (K, D): a unit vector in each block, or 0 for a class without leaves

    @classmethod
    def solve(
        cls, gallery: Gallery, shares: Tensor | None = None, kept: Tensor | None = None
    ) -> "Discriminant":
        """Fit a gallery, in time linear in its leaves.

        Args:
            gallery: The vectors and their labels.
            shares: How much each block counts. By default, all count the same.
            kept: Which of the vectors to fit. By default, all.
        """
        rows = torch.arange(len(gallery.vectors)) if kept is None else kept.nonzero()[:, 0]
        labels = gallery.labels[gallery.images[rows]]
        some = rows[:: math.ceil(len(rows) / _SHIFTS)]
        whitening = BlockWhitening(gallery.widths).requires_grad_(False)
        if shares is not None:
            whitening.shares.copy_(shares)
        means = torch.empty(len(gallery.classes), sum(gallery.widths))
        blocks = (
            each.split(gallery.widths, 1) for each in (gallery.vectors, gallery.shifts, means)
        )
        for layer, vectors, shifts, own_means in zip(whitening.blocks, *blocks):
            own = vectors[rows].float(), shifts[some].float()
            weight, bias, solved = _solve_block(*own, labels, len(means))
            layer.load_state_dict({"weight": weight, "bias": bias})
            own_means.copy_(solved)
        return cls(whitening, means)

    def compare(self, units: Tensor, shares: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return the (N, K) cosines of ``whitening.units`` to the classes, and their embeddings.

        Args:
            units: (N, D), of single leaves or the mean of several.
            shares: (N, blocks), to weigh the blocks by in place of the whitening's own.
        """
        roots = self.whitening.roots(shares)
        embeddings = units * roots
        return (embeddings * roots) @ self.means.T, embeddings

    def class_vectors(self) -> Tensor:
        """Return the (K, D) unit vectors whose products with an embedding are its cosines."""
        return self.means * self.whitening.roots()
