"""Where the object is, before a network has learned anything about it."""

import torch
import torch.nn.functional as F
from torch import Tensor

from gaeor_mm.utils.precision import full_precision

_STEP = 4  # Every fourth pixel is enough for cells of 32.


@torch.no_grad()
@full_precision
def ground_contrast(images: Tensor, cells: tuple[int, int]) -> Tensor:
    """How far each cell's colour is from the ground's: (B, 3, H, W) images to (B, *cells).

    The ground is the median colour along the frame. An image's largest value is 1.
    """
    pixels = images[..., ::_STEP, ::_STEP]
    sides = [pixels[:, :, 0], pixels[:, :, -1], pixels[..., 0], pixels[..., -1]]
    frame = torch.cat(sides, dim=2).sort(dim=2).values  # CUDA's median is not deterministic.
    ground = frame[:, :, frame.shape[2] // 2, None, None]
    distance = (pixels - ground).abs().sum(dim=1, keepdim=True)
    # Apple's adaptive pooling takes only sizes that divide evenly.
    even = F.interpolate(distance, (8 * cells[0], 8 * cells[1]), mode="nearest-exact")
    contrast = F.avg_pool2d(even, 8)[:, 0] + 1e-6
    return contrast / contrast.amax(dim=(1, 2), keepdim=True)
