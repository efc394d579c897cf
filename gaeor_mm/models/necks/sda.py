"""Saliency-guided detail amplification: section 3.2 of GAEor."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from mmengine.model import BaseModule
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from gaeor_mm.models.saliency import ground_contrast
from gaeor_mm.utils.precision import full_precision

FLOOR = 1e-6  # of the map's peak: every cell keeps some weight, so Eq. 4 never divides by 0


class Amplified(NamedTuple):
    images: Tensor  # I_D, (B, 3, H_I, W_I)
    feedback: Tensor  # D, (B, H, W)
    grid: Tensor  # M, (B, H_I, W_I, 2): each pixel's source (x, y), the image spanning [-1, 1]


def resize(maps: Tensor, size: tuple[int, ...]) -> Tensor:
    return F.interpolate(maps, size, mode="bilinear", align_corners=True)


@full_precision
def source_grid(feedback: Tensor, fwhm: float) -> Tensor:
    """Eq. 4, averaging the source coordinate: (B, G, G) feedback to (B, 2, G, G) positions.

    The map is continued for G - 1 cells on each side by its border values. The Gaussian, whose
    full width at half maximum is ``fwhm`` of the image's side, factors into rows and columns.
    """
    cells = feedback.shape[-1]
    sources = torch.arange(1 - cells, 2 * cells - 1, device=feedback.device)
    position = sources.to(feedback.dtype) / (cells - 1)
    offset = position[cells - 1 : 2 * cells - 1, None] - position
    kernel = torch.exp(-4 * math.log(2) * (offset / fwhm) ** 2)
    replicate = (sources.clamp(0, cells - 1)[:, None] == sources[cells - 1 : 2 * cells - 1]).to(
        feedback.dtype
    )
    mass, moment = kernel @ replicate, (kernel * (2 * position - 1)) @ replicate

    peak = feedback.detach().amax(dim=(1, 2), keepdim=True).clamp_min(1e-20)
    weight = (feedback / peak).clamp_min(FLOOR)
    x, y = mass @ weight @ moment.T, moment @ weight @ mass.T
    return torch.stack([x, y], dim=1) / (mass @ weight @ mass.T)[:, None]


@full_precision
def sample(images: Tensor, grid: Tensor) -> Tensor:
    """Eq. 5: read (B, 3, H, W) images bilinearly at (B, H, W, 2) positions, clamped to the edge."""
    # Apple's kernel lacks the border rule before torch 2.13, and CUDA's is not deterministic.
    if images.is_mps or (images.is_cuda and torch.are_deterministic_algorithms_enabled()):
        return sample_by_gathering(images, grid)
    return F.grid_sample(images, grid, padding_mode="border", align_corners=True)


def sample_by_gathering(images: Tensor, grid: Tensor) -> Tensor:
    """``sample`` from the four pixels around each position, in operations that any device has."""
    height, width = images.shape[2:]
    x, y = ((grid.clamp(-1, 1) + 1) / 2).flatten(1, 2)[:, None].unbind(-1)
    x, y = x * (width - 1), y * (height - 1)
    left, top = x.detach().floor().clamp_max(width - 2), y.detach().floor().clamp_max(height - 2)
    corner = top.long() * width + left.long()

    def along_row(start: Tensor) -> Tensor:
        first, second = (images.flatten(2).take_along_dim(start + step, 2) for step in (0, 1))
        return torch.lerp(first, second, x - left)

    mixed = torch.lerp(along_row(corner), along_row(corner + width), y - top)
    return mixed.unflatten(2, grid.shape[1:3])


def displacement(grid: Tensor) -> Tensor:
    """How far the warp moves a pixel on average, in pixels (from every eighth one)."""
    height, width = grid.shape[1:3]
    columns = torch.arange(0, width, 8, device=grid.device)
    rows = torch.arange(0, height, 8, device=grid.device)[:, None]
    x, y = (grid.detach()[:, ::8, ::8].clamp(-1, 1) / 2 + 0.5).unbind(-1)
    return torch.hypot(x * (width - 1) - columns, y * (height - 1) - rows).mean()


@MODELS.register_module()
class SDANeck(BaseModule):
    """Warps an image so that the places its features point to take up more of it.

    Args:
        in_channels: The channels C of the feature map. ``GAEor`` fills this in.
        feedback: ``"learned"`` for the generator of Eq. 2, or ``"cam"`` for the class activation
            map of the true class (Table 5).
        grid_size: The warp is solved on this many cells a side, then upsampled.
        fwhm: The kernel's full width at half maximum, as a share of the image's side.
        detached: Let the gradient through the warp train the generator, but not the features that
            it reads.
        prior: Not the paper's: before the sigmoid, lower the map by this much where the image has
            the ground's colour, and let the generator move it by half as much either way.
    """

    def __init__(
        self,
        in_channels: int,
        feedback: str = "learned",
        grid_size: int = 31,
        fwhm: float = 13 / 30,
        detached: bool = False,
        prior: float = 0.0,
    ) -> None:
        super().__init__()
        if feedback not in ("learned", "cam"):
            raise ValueError(f"feedback must be 'learned' or 'cam', not {feedback!r}")
        self.grid_size = grid_size
        self.fwhm = fwhm
        self.detached = detached
        self.prior = prior
        # It starts at random. From zero, training leaves the warp at the identity.
        self.generator = nn.Conv2d(in_channels, 1, 1) if feedback == "learned" else None

    @full_precision
    def feedback(self, images: Tensor, features: Tensor) -> Tensor:
        """Eq. 2: (B, C, H, W) features to a (B, H, W) map in [0, 1]."""
        assert self.generator is not None, "CAM feedback needs the class activation map"
        learned = self.generator(features.detach() if self.detached else features)[:, 0]
        if not self.prior:
            return learned.sigmoid()
        on_ground = 1 - ground_contrast(images, (features.shape[2], features.shape[3]))
        reach = self.prior / 2
        return (reach * (learned / reach).tanh() - self.prior * on_ground).sigmoid()

    def forward(self, images: Tensor, features: Tensor, cam: Tensor | None = None) -> Amplified:
        """A (B, H, W) ``cam`` takes the place of the generator's map."""
        feedback = self.feedback(images, features) if cam is None else cam
        coarse = source_grid(resize(feedback[:, None], (self.grid_size,) * 2)[:, 0], self.fwhm)
        grid = resize(coarse, images.shape[2:]).permute(0, 2, 3, 1)
        return Amplified(sample(images, grid), feedback, grid)
