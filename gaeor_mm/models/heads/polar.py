"""Geometric attribute encoding: section 3.3 of GAEor."""

import math
from typing import NamedTuple

import torch
from mmengine.model import BaseModule
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from gaeor_mm.models.losses.geometry import angle_loss, distance_loss
from gaeor_mm.models.saliency import ground_contrast
from gaeor_mm.utils.precision import full_precision


class Pattern(NamedTuple):
    anchor: Tensor  # (B,): the index of the strongest of the H·W cells
    selected: Tensor  # (B, H·W): whether a cell is stronger than the image's mean


def projection_head(channels: int) -> nn.Sequential:
    """Return the layers that make a backbone's (B, C, H, W) map into the details T.

    Eqs. 6 to 11 follow Look-into-Object (Zhou et al., CVPR 2020), which has these layers and then
    a ReLU, so that the sum of the channels is a strength. Eq. 13 takes T before that ReLU, as the
    features that it is compared with have both signs. T starts as the rectified map.
    """
    mixing = nn.Conv2d(channels, channels, 1)
    nn.init.eye_(mixing.weight.view(channels, channels))
    nn.init.zeros_(mixing.bias)  # type: ignore[arg-type]
    return nn.Sequential(nn.ReLU(), mixing)


def find_pattern(details: Tensor, images: Tensor, strength: str) -> Pattern:
    """Return Eq. 6 of the (B, C, H, W) details of (B, 3, H_I, W_I) images."""
    cells = details.detach().flatten(2)
    pattern = cells.sum(dim=1) if strength == "sum" else torch.linalg.vector_norm(cells, dim=1)
    if strength == "salient":
        pattern = pattern * ground_contrast(images, (details.shape[2], details.shape[3])).flatten(1)
    return Pattern(pattern.argmax(dim=1), pattern > pattern.mean(dim=1, keepdim=True))


def cell_positions(details: Tensor) -> Tensor:
    """The (H·W, 2) column and row of each cell."""
    height, width = details.shape[2:]
    index = torch.arange(height * width, device=details.device)
    return torch.stack([index % width, index // width], dim=1).to(details.dtype)


def to_polar(offsets: Tensor) -> tuple[Tensor, Tensor]:
    """(..., 2) offsets as their length ρ, and their angle θ in turns from 0 to 1."""
    # The angle's gradient grows without bound as an offset vanishes.
    firm = offsets.detach().abs().amax(dim=-1, keepdim=True) > 1e-2
    x, y = torch.where(firm, offsets, offsets.detach()).unbind(-1)
    return torch.linalg.vector_norm(offsets, dim=-1), (torch.atan2(y, x) + math.pi) / (2 * math.pi)


def polar_targets(details: Tensor, anchor: Tensor) -> tuple[Tensor, Tensor]:
    """Eq. 7: each cell's (B, H·W) distance ρ and angle θ from the anchor, both in [0, 1]."""
    positions = cell_positions(details)
    return to_polar((positions[anchor][:, None] - positions) / math.hypot(*details.shape[2:]))


@MODELS.register_module()
class PolarHead(BaseModule):
    """Predicts where each cell lies from the strongest one, from their features alone.

    Args:
        in_channels: The channels C of the feature map. ``GAEor`` fills this in.
        hidden_channels: Adds a hidden layer of this width to the paper's single linear one.
        offsets: Not the paper's: read the layer's two outputs as the cell's offset from the
            anchor, and put that through Eq. 7. In Eq. 8 they are ρ and θ themselves, after a ReLU.
        strength: The map of Eq. 6: the channels' ``"sum"`` as printed, their ``"norm"``, or
            ``"salient"`` for the norm times the cell's contrast with the ground.
        masked: Count only the cells stronger than the mean (Table 6).
        circular: Not the paper's: compare angles on the circle, and leave out the anchor.
        centred: Ignore a turn common to all of an image's angles (Table 7).
        coordinates: ``"polar"``, or ``"cartesian"`` to predict each cell's place in the image
            under the distance loss alone (Table 8).
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int | None = None,
        strength: str = "sum",
        masked: bool = True,
        circular: bool = False,
        centred: bool = True,
        coordinates: str = "polar",
        offsets: bool = False,
    ) -> None:
        super().__init__()
        if strength not in ("salient", "norm", "sum"):
            raise ValueError(f"strength must be 'salient', 'norm' or 'sum', not {strength!r}")
        if coordinates not in ("polar", "cartesian"):
            raise ValueError(f"coordinates must be 'polar' or 'cartesian', not {coordinates!r}")
        self.strength = strength
        self.coordinates = coordinates
        self.offsets = offsets and coordinates == "polar"
        self.masked = masked
        self.circular = circular
        self.centred = centred
        width = 2 * in_channels
        self.hidden: nn.Module = nn.Identity()
        if hidden_channels:
            self.hidden = nn.Sequential(nn.Linear(width, hidden_channels), nn.GELU())
        self.fc = nn.Linear(hidden_channels or width, 2)
        nn.init.normal_(self.fc.weight, std=1e-3)
        # An output that the ReLU cuts off gets no gradient, so those start well above zero.
        nn.init.constant_(self.fc.bias, 0.0 if self.offsets else 0.3)

    def forward(self, details: Tensor, anchor: Tensor) -> Tensor:
        """Eq. 8: (B, C, H, W) details and (B,) anchors to (B, H·W, 2) coordinates."""
        cells = details.flatten(2).transpose(1, 2)
        origin = cells.take_along_dim(anchor[:, None, None], dim=1).expand_as(cells)
        outputs = self.fc(self.hidden(torch.cat([origin, cells], dim=-1)))
        return torch.stack(to_polar(outputs), dim=-1) if self.offsets else outputs.relu()

    @full_precision
    def loss(self, details: Tensor, images: Tensor) -> dict[str, Tensor]:
        """The unweighted terms of Eq. 12."""
        anchor, selected = find_pattern(details, images, self.strength)
        mask = selected if self.masked else torch.ones_like(selected)
        predicted = self(details, anchor)
        if self.coordinates == "cartesian":
            places = cell_positions(details) / max(details.shape[2:])
            return {"dis": distance_loss(predicted, places, mask)}
        rho, theta = polar_targets(details, anchor)
        angled = mask & (rho > 0) if self.circular else mask
        return {
            "dis": distance_loss(predicted[..., :1], rho[..., None], mask),
            "ang": angle_loss(predicted[..., 1], theta, angled, self.circular, self.centred),
        }
