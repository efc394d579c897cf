"""The frozen backbones that ``gaeor fit`` builds on, each as a classifier without a head."""

import copy
from collections.abc import Sequence
from dataclasses import replace

from gaeor_mm.collection.default_network import BACKBONE, IMAGENET
from gaeor_mm.collection.turning import VIEWS
from gaeor_mm.errors import InputError
from gaeor_mm.utils.files import PathLike
from gaeor_mm.weights.card import ConfigDict, ModelCard
from gaeor_mm.weights.default_model import SIDE
from gaeor_mm.weights.loading import load_tensors
from gaeor_mm.weights.model_file import Model, attach_card, build_model
from gaeor_mm.weights.pretrained import load_backbone, locate
from gaeor_mm.weights.stored import read_stored

SOURCES = {
    "convnext": "timm/convnext_tiny.fb_in22k",
    "dinov2": "facebook/dinov2-small",
    "swint": "microsoft/swin-tiny-patch4-window7-224",
}
_CONVNEXT = {"type": "MapConvNeXt", "arch": "tiny", "out_indices": [0, 1, 2, 3]}
_DINOV2 = {
    "type": "FusedViT",
    "arch": "dinov2-small",
    "img_size": 224,
    "patch_size": 14,
    "layer_scale_init_value": 1.0,
    "out_indices": [2, 5, 8, 11],
}
_SWIN = {"type": "FusedSwin", "arch": "tiny", "out_indices": [0, 1, 2, 3]}
_DINOV2_MAPS = {**_DINOV2, "out_type": "featmap"}


def _joined(*members: ConfigDict) -> ConfigDict:
    return {"type": "JoinedBackbones", "members": list(members)}


# For whole images and for cut-out leaves: each backbone with its input size, the default first.
PRESETS: dict[bool, dict[str, tuple[ConfigDict, int]]] = {
    False: {
        # Beside ConvNeXt's stages, DINOv2's earlier ones add nothing.
        "convnext+dinov2": (_joined(_CONVNEXT, {**_DINOV2, "out_indices": [11]}), 224),
        "convnext": (_CONVNEXT, 224),
        "dinov2": (_DINOV2, 224),
        "swint": (_SWIN, 224),
    },
    True: {
        "convnext": (BACKBONE, SIDE),
        "convnext+dinov2": (_joined(BACKBONE, _DINOV2_MAPS), 224),
        "dinov2": (_DINOV2_MAPS, 224),
        "swint": (_SWIN, 224),
    },
}
USUAL_VIEWS = 2  # as it lies, and mirrored


def _classifier(
    backbone: ConfigDict, scaling: ConfigDict, leaves: bool, views: int | None
) -> ConfigDict:
    if views is not None and not 1 <= views <= len(VIEWS):
        raise InputError(f"the views must be from 1 to {len(VIEWS)}, not {views}")
    scaling = {key: value for key, value in scaling.items() if key != "num_classes"}
    options = {"views": views or USUAL_VIEWS, "leaves": leaves}
    return {
        "type": "PooledClassifier",
        "backbone": backbone,
        "data_preprocessor": scaling,
        **options,
    }


def _network_in(source: str) -> str:
    """Which of ``SOURCES`` these weights are for. Loading them checks the rest."""
    names = " ".join(read_stored(locate(source)).tensors)
    if "relative_position" in names:
        return "swint"
    return "dinov2" if "cls_token" in names else "convnext"


def pretrained_extractor(
    name: str | None = None,
    weights: Sequence[PathLike] = (),
    leaves: bool = False,
    views: int | None = None,
) -> Model:
    """One of ``PRESETS``: by default the one that the ``weights`` make up, or else the first.

    A network with no file among the ``weights`` is downloaded.
    """
    local, presets = {_network_in(source): source for source in map(str, weights)}, PRESETS[leaves]
    if len(local) < len(weights):
        raise InputError("give the weights of each network once")
    name = name or "+".join(sorted(local)) or next(iter(presets))
    if name not in presets:
        raise InputError(f"the backbone must be one of {list(presets)}, not {name!r}")
    networks = name.split("+")
    if unused := sorted(local.keys() - networks):
        raise InputError(f"{local[unused[0]]}: is not the weights of {' or '.join(networks)}")

    backbone, size = presets[name]
    config = _classifier(backbone, IMAGENET, leaves, views)
    model = build_model(config)
    for network, member in zip(networks, getattr(model.backbone, "members", [model.backbone])):
        load_backbone(member, local.get(network, SOURCES[network]))
    load = {"type": "LoadScan", "size": size, "cache": False, "leaves": leaves, "draft": True}
    return attach_card(model, ModelCard((), config, [load, {"type": "PackInputs"}]))


def extractor_from(base: Model, leaves: bool, views: int | None = None) -> Model:
    """A loaded model's backbone and preprocessing, with outputs from all along its depth."""
    card, backbone = base.card, copy.deepcopy(base.card.model["backbone"])
    if stages := getattr(base.backbone, "spread_outputs", None):
        backbone["out_indices"] = stages
    load, *rest = card.pipeline
    if leaves and not load.get("size"):
        raise InputError("the base's pipeline has no size to cut leaves out at; give --whole-image")
    if leaves and card.preprocess.crop and not card.preprocess.leaves:
        load, rest = {**load, "size": card.preprocess.crop}, rest[1:]  # or it would clip the tips
    config = _classifier(backbone, card.model["data_preprocessor"], leaves, views)
    model = build_model(config)
    own = model.backbone.state_dict()  # Only the added stages' output norms stay as they start.
    load_tensors(model.backbone, own | base.backbone.state_dict(), "the base model")
    return attach_card(
        model, replace(card, model=config, pipeline=[{**load, "leaves": leaves}, *rest])
    )
