"""What a model looked at in one leaf, as arrays for ``gaeor_mm.pages`` to draw."""

from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F

from gaeor_mm.inference.predictor import Predictor
from gaeor_mm.scans.batching import BATCH
from gaeor_mm.utils.threads import batches

_COVERS = 7  # a side


@dataclass(frozen=True)
class Evidence:
    """Pixels are (H, W, 3) RGB. What a model doesn't have is ``None``."""

    pixels: np.ndarray
    feedback: np.ndarray | None = None  # GAEor's D
    grid: np.ndarray | None = None  # (H, W, 2): the source of each warped pixel, in [-1, 1]
    warped: np.ndarray | None = None
    moved: float = 0.0  # by the warp, in pixels on average
    selected: np.ndarray | None = None  # the cells that the polar losses count
    anchor: tuple[int, int] | None = None  # column and row
    cam: np.ndarray | None = None
    parts: list[tuple[float, float, float]] | None = None  # TransFG's: x, y and side, best first
    attention: np.ndarray | None = None
    attention_extent: tuple[float, float] | None = None  # its first and last edge, in pixels
    occlusion: np.ndarray | None = None  # how far the logit falls when a region is covered


def _occlusion(predictor: Predictor, pixels: np.ndarray, label: int) -> np.ndarray:
    """Covers each region in turn with the colour of the image's rim."""
    rim = np.concatenate([pixels[[0, -1]], pixels[:, [0, -1]].swapaxes(0, 1)], axis=1)
    ground = np.median(rim, (0, 1)).astype(pixels.dtype)
    covers = F.interpolate(torch.eye(_COVERS**2).view(-1, 1, _COVERS, _COVERS), pixels.shape[:2])
    images = np.where(covers[:, 0, :, :, None].bool().numpy(), ground, pixels)
    whole, lost = predictor.logits(pixels[None])[0, label], np.zeros(_COVERS**2)
    for places in batches(np.flatnonzero((images != pixels).any(axis=(1, 2, 3))), BATCH):
        lost[places] = whole - predictor.logits(images[places])[:, label]
    return lost.reshape(_COVERS, _COVERS)


@torch.inference_mode()
def gather_evidence(predictor: Predictor, pixels: np.ndarray, label: int) -> Evidence:
    """The classifier's own ``evidence`` for a class or, if it has none, what covering shows."""
    if not (found := predictor.evidence(pixels, label)):
        return Evidence(pixels, occlusion=_occlusion(predictor, pixels, label))
    evidence = Evidence(pixels, **found)
    if evidence.grid is None:
        return evidence
    from gaeor_mm.models.necks.sda import sample  # Only GAEor has a grid.

    picture = torch.tensor(pixels).float().permute(2, 0, 1)[None]
    warped = sample(picture, torch.from_numpy(evidence.grid)[None])[0].permute(1, 2, 0)
    return replace(evidence, warped=warped.round().byte().numpy())
