"""The frozen backbones that ``gaeor fit`` builds on, each as a classifier without a head."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mmpretrain.models import VisionTransformer

from gaeor_mm.errors import InputError
from gaeor_mm.models import JoinedBackbones
from gaeor_mm.utils.files import PathLike
from gaeor_mm.weights.card import ModelCard
from gaeor_mm.weights.model_file import attach_card, build_model, load_tensors
from gaeor_mm.weights.pretrained import load_backbone, locate
from gaeor_mm.weights.stored import read_stored

SIZE = 224
SOURCES = {
    "convnext": "timm/convnext_tiny.fb_in22k",
    "dinov2": "facebook/dinov2-small",
    "swint": "microsoft/swin-tiny-patch4-window7-224",
}
_CONVNEXT = {"type": "MapConvNeXt", "arch": "tiny", "out_indices": [0, 1, 2, 3]}
_DINOV2 = {
    "type": "FusedViT",
    "arch": "dinov2-small",
    "img_size": SIZE,
    "patch_size": 14,
    "layer_scale_init_value": 1.0,
    "out_indices": [2, 5, 8, 11],
}
DEFAULT = "convnext+dinov2"
BACKBONES: dict[str, dict[str, Any]] = {
    # Beside ConvNeXt's stages, DINOv2's earlier ones add nothing.
    DEFAULT: {"type": "JoinedBackbones", "members": [_CONVNEXT, {**_DINOV2, "out_indices": [11]}]},
    "convnext": _CONVNEXT,
    "dinov2": _DINOV2,
    "swint": {"type": "FusedSwin", "arch": "tiny", "out_indices": [0, 1, 2, 3]},
}
_IMAGENET = {"mean": [123.675, 116.28, 103.53], "std": [58.395, 57.12, 57.375], "to_rgb": True}


def _network_in(source: str) -> str:
    """Which of ``SOURCES`` these weights are for. Loading them checks the rest."""
    names = " ".join(read_stored(locate(source)).tensors)
    if "relative_position" in names:
        return "swint"
    return "dinov2" if "cls_token" in names else "convnext"


def pretrained_extractor(name: str | None = None, weights: Sequence[PathLike] = ()) -> Any:
    """One of ``BACKBONES``: by default the one that the ``weights`` make up, or else ``DEFAULT``.

    A network with no file among the ``weights`` is downloaded.
    """
    local = {_network_in(source): source for source in map(str, weights)}
    if len(local) < len(weights):
        raise InputError("give the weights of each network once")
    name = name or "+".join(sorted(local)) or DEFAULT
    if name not in BACKBONES:
        raise InputError(f"the backbone must be one of {list(BACKBONES)}, not {name!r}")
    networks = name.split("+")
    for network in local.keys() - networks:
        raise InputError(f"{local[network]}: is not the weights of {' or '.join(networks)}")

    config = {"type": "ImageClassifier", "backbone": BACKBONES[name]}
    config["data_preprocessor"] = _IMAGENET
    model = build_model(config)
    for network, member in zip(networks, getattr(model.backbone, "members", [model.backbone])):
        load_backbone(member, local.get(network, SOURCES[network]))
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
        stages = {max(depth * quarter // 4 - 1, 0) for quarter in (1, 2, 3, 4)}
        config["backbone"]["out_indices"] = sorted(stages)
    elif not isinstance(base.backbone, JoinedBackbones):
        config["backbone"]["out_indices"] = list(range(max(base.backbone.out_indices) + 1))
    model = build_model(config)
    own = model.backbone.state_dict()  # Only the added stages' output norms stay as they start.
    load_tensors(model.backbone, own | base.backbone.state_dict(), "the base model")
    return attach_card(model, replace(base.card, model=config))
