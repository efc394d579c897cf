"""What a model looked at in one image, as arrays for ``gaeor_mm.visualization`` to draw."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from mmpretrain.models import GlobalAveragePooling
from torch import Tensor

from gaeor_mm.inference.in_torch import TorchPredictor
from gaeor_mm.inference.predictor import BATCH, softmax
from gaeor_mm.models import GAEor
from gaeor_mm.models.activation import class_activation
from gaeor_mm.models.heads.polar import find_pattern
from gaeor_mm.models.necks.sda import displacement, sample

_COVERS = 7  # a side


@dataclass
class Evidence:
    """Pixels are (H, W, 3) RGB. What a model doesn't have is ``None``."""

    pixels: np.ndarray
    label: str
    probability: float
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


def _array(tensor: Tensor) -> np.ndarray:
    return tensor[0].cpu().numpy()


def _geometry(evidence: Evidence, model: Any, inputs: Tensor, label: int) -> None:
    maps, labels = model.backbone(inputs), torch.tensor([label], device=inputs.device)
    evidence.cam = _array(class_activation(model, maps, labels))
    if getattr(model, "sda", None) is not None:
        inputs, feedback, grid = model.amplify(inputs, maps, labels)
        picture = torch.from_numpy(evidence.pixels).to(grid).permute(2, 0, 1)[None]
        evidence.warped = _array(sample(picture, grid).permute(0, 2, 3, 1).round().byte())
        evidence.feedback, evidence.grid = _array(feedback), _array(grid)
        evidence.moved = float(displacement(grid))
    if getattr(model, "polar_head", None) is not None:
        details = model.backbone(inputs)[-1]
        anchor, selected = find_pattern(details, model.polar_head.strength)
        evidence.selected = _array(selected.unflatten(1, details.shape[2:]))
        evidence.anchor = divmod(int(anchor), details.shape[3])[::-1]


def _parts(evidence: Evidence, model: Any, inputs: Tensor) -> None:
    _, selected, attention = model.encode(inputs)
    projection = model.backbone.patch_embed.projection
    stride, patch, columns = projection.stride[0], projection.kernel_size[0], attention.shape[3]
    ranking = attention[0].flatten(1).amax(dim=1).argsort(descending=True)
    best = list(dict.fromkeys((selected[0, 1:][ranking] - 1).tolist()))[:4]
    evidence.parts = [
        (token % columns * stride + patch / 2, token // columns * stride + patch / 2, 2.0 * patch)
        for token in best
    ]
    evidence.attention = _array(attention.mean(dim=1))
    evidence.attention_extent = (patch - stride) / 2, (patch - stride) / 2 + columns * stride


def _occlusion(predictor: TorchPredictor, pixels: np.ndarray, label: int) -> np.ndarray:
    """Covers each region in turn with the colour of the image's rim."""
    ground = np.median(
        np.concatenate([pixels[[0, -1]], pixels[:, [0, -1]].swapaxes(0, 1)], 1), (0, 1)
    )
    covers = F.interpolate(torch.eye(_COVERS**2).view(-1, 1, _COVERS, _COVERS), pixels.shape[:2])
    images = np.where(covers[:, 0, :, :, None].bool().numpy(), ground.astype(np.uint8), pixels)
    parts = (images[start : start + BATCH] for start in range(0, len(images), BATCH))
    covered = np.concatenate([predictor.logits(part)[:, label] for part in parts])
    return (predictor.logits(pixels[None])[0, label] - covered).reshape(_COVERS, _COVERS)


@torch.inference_mode()
def gather_evidence(predictor: TorchPredictor, path: str) -> Evidence:
    model, pixels = predictor.model, predictor.prepare(path)
    probabilities = softmax(predictor.logits(pixels[None])[0])
    label, inputs = int(probabilities.argmax()), predictor.inputs(pixels[None])
    evidence = Evidence(pixels, predictor.card.classes[label], float(probabilities[label]))
    if getattr(model, "part_selection", None) is not None:
        _parts(evidence, model, inputs)
    elif hasattr(model.head, "fc") and (
        isinstance(model, GAEor) or isinstance(model.neck, GlobalAveragePooling)
    ):
        _geometry(evidence, model, inputs, label)
    else:
        evidence.occlusion = _occlusion(predictor, pixels, label)
    return evidence
