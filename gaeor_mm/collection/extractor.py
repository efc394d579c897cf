"""From leaves to vectors."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gaeor_mm import leaves
from gaeor_mm.collection.pooling import leaf_statistics, pool_stages
from gaeor_mm.leaves.leaf import GROUND_LEVEL, Leaf
from gaeor_mm.scans.batching import later_steps
from gaeor_mm.scans.learned import Learned
from gaeor_mm.scans.preprocess import Preprocess

VERSION = 1  # Count up whenever decoding, relighting or pooling would give a file other vectors.
_OPEN_MMLAB = ("mmpretrain", "mmcv", "mmengine")  # whose versions we pin
# The eight ways to lay a leaf down, the plainest first: mirrored or not, and quarter turns.
VIEWS = [(False, 0), (True, 0), (False, 2), (True, 2), (False, 1), (True, 1), (False, 3), (True, 3)]


@dataclass(frozen=True, eq=False)
class Spec:
    """What a model file says of an extractor."""

    backbone: dict[str, Any]  # its config
    data_preprocessor: dict[str, Any]  # likewise
    views: int  # how many of ``VIEWS`` are averaged
    leaves: bool  # whether the images are cut-outs
    pipeline: Sequence[dict[str, Any]] = ()  # from a file to those images
    tuned_on: Learned = field(default_factory=Learned)  # the pictures that changed the backbone
    pretrained: tuple[str, ...] = ()  # where the backbone's weights came from, if that is known
    channels_first: bool = True  # whether a backbone's maps are turned if their channels are last

    def __post_init__(self) -> None:
        if self.views not in range(1, len(VIEWS) + 1):
            raise ValueError(f"the views must be from 1 to {len(VIEWS)}, not {self.views}")

    @property
    def preprocess(self) -> Preprocess:
        """The pipeline, ready to run."""
        return Preprocess.from_pipeline(self.pipeline)


class Scaling(nn.Module):
    """Standardises BGR pixels as RGB, as MMPretrain's data preprocessor does under ``to_rgb``."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        for name, values in (("mean", mean), ("std", std)):
            self.register_buffer(name, torch.tensor(values, device="cpu").view(3, 1, 1), False)

    def forward(self, data: dict[str, Tensor]) -> dict[str, Tensor]:
        return {"inputs": (data["inputs"].flip(1).float() - self.mean) / self.std}


class Joined(nn.Module):
    """Shows the image to each of several backbones, and gives all their outputs in turn."""

    def __init__(self, members: Iterable[nn.Module]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return tuple(output for member in self.members for output in member(images))


def network_inputs(model: Any, pixels: np.ndarray) -> Tensor:
    """Return (B, H, W, 3) RGB pixels as a model's ``data_preprocessor`` scales them."""
    images = torch.from_numpy(np.ascontiguousarray(pixels)).to(next(model.parameters()).device)
    bgr = images.permute(0, 3, 1, 2).flip(1).contiguous()
    return model.data_preprocessor({"inputs": bgr})["inputs"]


def turned(images: Tensor, views: int) -> list[Tensor]:
    """Return the first views of (B, C, H, W) images, view by view, in a batch for each shape."""
    each = [(images.flip(3) if mirror else images).rot90(n, (2, 3)) for mirror, n in VIEWS[:views]]
    return [torch.cat(list(alike)) for _, alike in groupby(each, lambda view: view.shape[2])]


class Extractor(nn.Module):
    """Pools a frozen backbone's outputs, and averages them over turned and mirrored views.

    Each output gives a block of features for each of a cut-out's ``leaf_statistics``. Of a whole
    image, the means of all outputs make one block.

    Args:
        spec: Its settings.
        backbone: The network that ``spec`` describes.
        data_preprocessor: The scaling that it describes.
    """

    def __init__(self, spec: Spec, backbone: nn.Module, data_preprocessor: nn.Module) -> None:
        super().__init__()
        self.spec = spec
        self.backbone = backbone
        self.data_preprocessor = data_preprocessor

    def with_spec(self, **changes: Any) -> "Extractor":
        """Return an extractor on the same backbone, with some of its ``Spec`` changed."""
        return Extractor(replace(self.spec, **changes), self.backbone, self.data_preprocessor)

    def _masks(self, inputs: Tensor) -> Tensor:
        """Read the mask that each cut-out carries, as ``leaves.leaf.mask_of`` does.

        It travels in the pixels, since those are all that ONNX and MMPretrain's loops pass on.
        """
        scaling = self.data_preprocessor
        pixels = inputs * getattr(scaling, "std", 1) + getattr(scaling, "mean", 0)
        return (pixels.amin(dim=1, keepdim=True) < GROUND_LEVEL - 0.5).float()

    def _blocks(self, inputs: Tensor) -> list[Tensor]:
        stages = self.backbone(inputs)
        if not self.spec.leaves:
            return [pool_stages(stages)]
        masks = self._masks(inputs)
        return [block for stage in stages for block in leaf_statistics(stage, masks)]

    def forward(self, inputs: Tensor) -> Tensor:
        """Return the (B, D) vectors of scaled (B, 3, H, W) images."""
        by_shape = [torch.cat(self._blocks(batch), 1) for batch in turned(inputs, self.spec.views)]
        return torch.cat(by_shape).unflatten(0, (self.spec.views, -1)).mean(dim=0)

    @cached_property
    @torch.no_grad()
    def widths(self) -> tuple[int, ...]:
        """The sizes of the blocks that make up a vector."""
        preprocess = self.spec.preprocess
        side = preprocess.size or 256
        blank = Leaf(np.zeros((side, side, 3), np.uint8), (0, 0, side, side))
        enough = getattr(self.backbone, "smallest_side", None)
        pixels = later_steps(preprocess)(blank).pixels[None, :enough, :enough]
        return tuple(block.shape[1] for block in self._blocks(network_inputs(self, pixels)))

    @property
    def version(self) -> str | None:
        """A name that changes whenever a file's vectors would; None if others' code has a say."""
        packages = {type(layer).__module__.partition(".")[0] for layer in self.modules()}
        spec = self.spec
        if spec.preprocess.further or packages - {"gaeor_mm", "torch", *_OPEN_MMLAB}:
            return None
        settings = [spec.backbone, spec.data_preprocessor, spec.views, spec.leaves, spec.preprocess]
        found = hashlib.sha256(repr([VERSION, leaves.VERSION, settings]).encode())
        for _, tensor in sorted(self.state_dict().items()):
            found.update(tensor.cpu().contiguous().flatten().view(torch.uint8).numpy().data)
        return found.hexdigest()[:32]
