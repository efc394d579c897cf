"""The eight ways to lay a leaf down."""

from itertools import groupby

import torch
from torch import Tensor

# Mirrored or not, and quarter turns; the plainest first.
VIEWS = [(False, 0), (True, 0), (False, 2), (True, 2), (False, 1), (True, 1), (False, 3), (True, 3)]


def turned(images: Tensor, views: int) -> list[Tensor]:
    """The first views of (B, C, H, W) images, view by view, in a batch for each shape."""
    each = [(images.flip(3) if mirror else images).rot90(n, (2, 3)) for mirror, n in VIEWS[:views]]
    return [torch.cat(list(alike)) for _, alike in groupby(each, lambda view: view.shape[2])]
