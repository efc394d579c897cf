"""The layers of ``gaeor fit``'s default model for leaves, under the names that its file has."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from gaeor_mm.collection.block_whitening import BlockWhitening
from gaeor_mm.collection.convnext import tapped

# The parts of a card's model that ``DefaultNetwork`` stands for.
BACKBONE = {"type": "TappedConvNeXt", "arch": "tiny", "every": 3}
IMAGENET = {"mean": [123.675, 116.28, 103.53], "std": [58.395, 57.12, 57.375], "to_rgb": True}
_DEPTHS, _CHANNELS, _EVERY = (3, 3, 9, 3), (96, 192, 384, 768), 3
# Three statistics of each map that is tapped.
WIDTHS = [width for width, depth in zip(_CHANNELS, _DEPTHS) for _ in range(3 * depth // _EVERY)]


class _Block(nn.Module):
    grn, linear_pw_conv, with_cp = None, True, False

    def __init__(self, width: int) -> None:
        super().__init__()
        self.depthwise_conv = nn.Conv2d(width, width, 7, padding=3, groups=width)
        self.norm = nn.LayerNorm(width, eps=1e-6)
        self.pointwise_conv1 = nn.Linear(width, 4 * width)
        self.pointwise_conv2 = nn.Linear(4 * width, width)
        self.gamma = nn.Parameter(torch.empty(width))
        self.act, self.drop_path = nn.GELU(), nn.Identity()


class _ConvNeXt(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        stem = nn.Conv2d(3, _CHANNELS[0], 4, stride=4), nn.LayerNorm(_CHANNELS[0], eps=1e-6)
        self.downsample_layers = nn.ModuleList([nn.ModuleList(stem)])
        for narrow, wide in pairwise(_CHANNELS):
            halving = nn.LayerNorm(narrow, eps=1e-6), nn.Conv2d(narrow, wide, 2, stride=2)
            self.downsample_layers.append(nn.ModuleList(halving))
        self.stages = nn.ModuleList(
            nn.ModuleList(_Block(width) for _ in range(depth))
            for width, depth in zip(_CHANNELS, _DEPTHS)
        )

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return tapped(self, images, _EVERY)


class _Scaling(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name in ("mean", "std"):
            values = torch.tensor(IMAGENET[name], device="cpu").view(3, 1, 1)
            self.register_buffer(name, values, persistent=False)

    def forward(self, data: dict[str, Tensor]) -> dict[str, Tensor]:
        return {"inputs": (data["inputs"].flip(1).float() - self.mean) / self.std}


class _Head(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.fc = nn.Linear(sum(WIDTHS), classes)

    def forward(self, features: Sequence[Tensor]) -> Tensor:
        return self.fc(features[-1])


class DefaultNetwork(nn.Module):
    """As much of a ``PooledClassifier`` as a ``PooledPredictor`` uses."""

    leaves = True

    def __init__(self, views: int, classes: int) -> None:
        super().__init__()
        self.views, self.data_preprocessor = views, _Scaling()
        self.backbone, self.neck, self.head = _ConvNeXt(), BlockWhitening(WIDTHS), _Head(classes)
