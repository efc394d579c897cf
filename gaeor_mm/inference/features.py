"""Frozen backbones, and their pooled features of turned and flipped views."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from mmpretrain.models import VisionTransformer
from torch import Tensor

from gaeor_mm.errors import InputError
from gaeor_mm.inference.in_torch import TorchPredictor
from gaeor_mm.models.necks.stage_pooling import pool_stages
from gaeor_mm.models.precision import cpu_has_bfloat16
from gaeor_mm.parallel import batches, in_threads, progress
from gaeor_mm.weights.card import ModelCard
from gaeor_mm.weights.model_file import attach_card, build_model, load_tensors
from gaeor_mm.weights.pretrained import load_backbone

SIZE = 224
BACKBONES: dict[str, tuple[str, dict[str, Any]]] = {
    "dinov2": (
        "facebook/dinov2-small",
        {
            "type": "FusedViT",
            "arch": "dinov2-small",
            "img_size": SIZE,
            "patch_size": 14,
            "layer_scale_init_value": 1.0,
            "out_indices": [2, 5, 8, 11],
        },
    ),
    "swint": (
        "microsoft/swin-tiny-patch4-window7-224",
        {"type": "FusedSwin", "arch": "tiny", "out_indices": [0, 1, 2, 3]},
    ),
}
_IMAGENET = {"mean": [123.675, 116.28, 103.53], "std": [58.395, 57.12, 57.375], "to_rgb": True}
# Mirrored or not, and quarter turns: the eight ways to lay a leaf down, the plainest first.
VIEWS = [(False, 0), (True, 2), (False, 1), (True, 3), (True, 0), (False, 2), (True, 1), (False, 3)]


def pretrained_extractor(name: str, weights: str | None = None) -> Any:
    """A classifier without a head, on one of ``BACKBONES``."""
    if name not in BACKBONES:
        raise InputError(f"the backbone must be one of {list(BACKBONES)}, not {name!r}")
    source, backbone = BACKBONES[name]
    config = {"type": "ImageClassifier", "backbone": backbone, "data_preprocessor": _IMAGENET}
    model = build_model(config)
    load_backbone(model.backbone, weights or source)
    load = {"type": "LoadScan", "size": SIZE, "cache": False}
    return attach_card(model, ModelCard((), config, [load, {"type": "PackInputs"}]))


def extractor_from(base: Any) -> Any:
    """A loaded model's backbone and preprocessing, with four of its stages as outputs."""
    kept = ("backbone", "data_preprocessor")
    config = {"type": "ImageClassifier", **{key: base.card.model[key] for key in kept}}
    if getattr(base, "part_selection", None) is not None:
        config = base.card.model  # Its last layer was trained on the selected parts.
    config = copy.deepcopy(config)
    if isinstance(base.backbone, VisionTransformer):
        depth = base.backbone.num_layers
        stages = sorted({max(depth * quarter // 4 - 1, 0) for quarter in (1, 2, 3, 4)})
    else:
        stages = list(range(max(base.backbone.out_indices) + 1))
    config["backbone"]["out_indices"] = stages
    model = build_model(config)
    own = model.backbone.state_dict()  # Only the added stages' output norms stay as they start.
    load_tensors(model.backbone, own | base.backbone.state_dict(), "the base model")
    return attach_card(model, replace(base.card, model=config))


@torch.no_grad()
def extract(predictor: TorchPredictor, paths: Sequence[str], views: int) -> Tensor:
    """(N, views, D) features. A CPU that has bfloat16 uses it, which nearly halves the time."""
    prepared = in_threads(lambda path: predictor.prepare(path, cache=True), paths)
    features, done = torch.empty(0), 0
    for batch in batches(progress(prepared, "Fitting", len(paths)), max(1, 8 // views)):
        turned = [
            np.rot90(image[:, ::-1] if mirrored else image, turns)
            for image in batch
            for mirrored, turns in VIEWS[:views]
        ]
        inputs = predictor.inputs(np.stack(turned))
        with torch.autocast("cpu", torch.bfloat16, enabled=cpu_has_bfloat16()):
            stages = predictor.model.extract_feat(inputs, stage="backbone")
        pooled = pool_stages(stages).unflatten(0, (len(batch), views))
        features = features if done else torch.empty(len(paths), *pooled.shape[1:])
        features[done : done + len(batch)] = pooled
        done += len(batch)
    return features
