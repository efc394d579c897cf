"""Extractors from their settings: with pretrained weights, or with those of a model file."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import nn

from gaeor_mm.collection.convnext import PlainConvNeXt
from gaeor_mm.collection.dinov2 import PlainDinov2
from gaeor_mm.collection.extractor import VIEWS, Extractor, Joined, Scaling, Spec
from gaeor_mm.errors import InputError
from gaeor_mm.utils.files import PathLike
from gaeor_mm.utils.widths import put_channels_first
from gaeor_mm.weights.card import ConfigDict, ModelCard
from gaeor_mm.weights.loading import load_tensors, refuse_unfit, under
from gaeor_mm.weights.model_file import build_model, require_safe
from gaeor_mm.weights.pretrained import load_backbone, locate
from gaeor_mm.weights.sizing import require_modest, unfit_tensors
from gaeor_mm.weights.stored import Stored, read_stored

SOURCES = {
    "convnext": "timm/convnext_tiny.fb_in22k",
    "dinov2": "facebook/dinov2-small",
    "swint": "microsoft/swin-tiny-patch4-window7-224",
}
IMAGENET = {"mean": [123.675, 116.28, 103.53], "std": [58.395, 57.12, 57.375], "to_rgb": True}
USUAL_VIEWS = 2  # as it lies, and mirrored
SIDE = 288  # of the default's cut-outs
_PLAIN = {"PlainConvNeXt": PlainConvNeXt, "PlainDinov2": PlainDinov2}
_CONVNEXT_STAGES = {"type": "PlainConvNeXt", "taps": [2, 5, 14, 17]}
_CONVNEXT_THIRDS = {"type": "PlainConvNeXt", "taps": [2, 5, 8, 11, 14, 17]}
_DINOV2 = {"type": "PlainDinov2", "taps": [2, 5, 8, 11]}
_DINOV2_MAPS = {**_DINOV2, "maps": True}
_SWIN = {"type": "FusedSwin", "arch": "tiny", "out_indices": [0, 1, 2, 3]}


def _joined(*members: ConfigDict) -> ConfigDict:
    return {"type": "JoinedBackbones", "members": list(members)}


# For whole images and for cut-out leaves: each backbone with its input size, the default first.
PRESETS: dict[bool, dict[str, tuple[ConfigDict, int]]] = {
    False: {
        # Beside ConvNeXt's stages, DINOv2's earlier ones add nothing.
        "convnext+dinov2": (_joined(_CONVNEXT_STAGES, {**_DINOV2, "taps": [11]}), 224),
        "convnext": (_CONVNEXT_STAGES, 224),
        "dinov2": (_DINOV2, 224),
        "swint": (_SWIN, 224),
    },
    True: {
        "convnext": (_CONVNEXT_THIRDS, SIDE),
        "convnext+dinov2": (_joined(_CONVNEXT_THIRDS, _DINOV2_MAPS), 224),
        "dinov2": (_DINOV2_MAPS, 224),
        "swint": (_SWIN, 224),
    },
}


def _backbone(config: ConfigDict, source: PathLike, channels_first: bool = True) -> nn.Module:
    """Build one of ours by itself, and any other through MMPretrain's registry."""
    options = {key: value for key, value in config.items() if key != "type"}
    if config["type"] == "JoinedBackbones":
        return Joined(_backbone(member, source) for member in options["members"])
    if config["type"] in _PLAIN:
        return _PLAIN[config["type"]](**options)
    require_safe(config, [], source)
    backbone = build_model(config)
    if channels_first:
        put_channels_first(backbone, config)
    return backbone


def _data_preprocessor(config: ConfigDict, source: PathLike) -> nn.Module:
    if config.keys() == IMAGENET.keys() and config["to_rgb"]:
        return Scaling(config["mean"], config["std"])
    require_safe(config, [], source)
    with torch.device("cpu"):  # No file holds its tensors.
        return build_model({"type": "ClsDataPreprocessor", **config})


def build_extractor(spec: Spec, source: PathLike = "the extractor") -> Extractor:
    """Return the extractor that a ``spec`` from ``source`` describes, with random weights."""
    require_modest([spec.backbone, spec.data_preprocessor, list(spec.pipeline)], source)
    if spec.preprocess.further:
        require_safe({}, list(spec.pipeline), source)
    try:
        backbone = _backbone(spec.backbone, source, spec.channels_first)
        scaling = _data_preprocessor(spec.data_preprocessor, source)
    except InputError:
        raise
    except (TypeError, ValueError, LookupError, AssertionError, ImportError) as error:
        raise InputError(f"{source}: its architecture cannot be built: {error}") from error
    extractor = Extractor(spec, backbone, scaling)
    extractor.eval()
    return extractor


def _is_plain(config: ConfigDict) -> bool:
    if config["type"] == "JoinedBackbones":
        return all(map(_is_plain, config["members"]))
    return config["type"] in _PLAIN


def _to_be_loaded(spec: Spec, source: PathLike = "the extractor") -> Extractor:
    """Build an extractor without the random start, where all of its tensors will be loaded."""
    with torch.device("meta" if _is_plain(spec.backbone) else "cpu"):
        return build_extractor(spec, source)


def spec_of(card: ModelCard) -> Spec:
    """Return the settings of a model's backbone, as an extractor's."""
    model = card.model
    scaling = {k: v for k, v in model["data_preprocessor"].items() if k != "num_classes"}
    views = model.get("views", USUAL_VIEWS)
    leaves = model.get("leaves", card.preprocess.leaves)
    return Spec(
        model["backbone"],
        scaling,
        views,
        leaves,
        card.steps(),
        card.tuned_on,
        card.pretrained,
        model.get("channels_first", True),
    )


def extractor_in(stored: Stored) -> Extractor:
    """Return the extractor of a model file, after checking its card against its tensors."""
    try:
        spec = spec_of(stored.card)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{stored.path}: its description is damaged: {error!r}") from error
    unfit = unfit_tensors(lambda: build_extractor(spec, stored.path), stored.tensors)
    refuse_unfit(unfit, stored.path)
    extractor = _to_be_loaded(spec, stored.path)
    load_tensors(extractor, stored.tensors, stored.path)
    return extractor


def _checked_views(views: int | None) -> int:
    if views is not None and not 1 <= views <= len(VIEWS):
        raise InputError(f"the views must be from 1 to {len(VIEWS)}, not {views}")
    return views or USUAL_VIEWS


def _network_in(source: str) -> str:
    """Return which of ``SOURCES`` these weights are for. Loading them checks the rest."""
    names = " ".join(read_stored(locate(source)).tensors)
    if "relative_position" in names:
        return "swint"
    return "dinov2" if "cls_token" in names else "convnext"


def pretrained_extractor(
    name: str | None = None,
    weights: Sequence[PathLike] = (),
    leaves: bool = False,
    views: int | None = None,
) -> Extractor:
    """Return one of ``PRESETS``.

    Args:
        name: By default the one that the ``weights`` make up, or else the first.
        weights: A file for some of its networks. The others are downloaded.
        leaves: Whether it is to read cut-out leaves, or whole images.
        views: How many views of each to average.
    """
    local = {_network_in(source): source for source in map(str, weights)}
    if len(local) < len(weights):
        raise InputError("give the weights of each network once")
    presets = PRESETS[leaves]
    name = name or "+".join(sorted(local)) or next(iter(presets))
    if name not in presets:
        raise InputError(f"the backbone must be one of {list(presets)}, not {name!r}")
    networks = name.split("+")
    if unused := sorted(local.keys() - networks):
        raise InputError(f"{local[unused[0]]}: is not the weights of {' or '.join(networks)}")

    backbone, size = presets[name]
    load = {"type": "LoadScan", "size": size, "cache": False}
    load |= {"leaves": leaves, "masked": leaves, "draft": True}
    pretrained = tuple("a local file" if each in local else SOURCES[each] for each in networks)
    pipeline: list[ConfigDict] = [load, {"type": "PackInputs"}]
    spec = Spec(backbone, IMAGENET, _checked_views(views), leaves, pipeline, pretrained=pretrained)
    extractor = _to_be_loaded(spec)
    members = getattr(extractor.backbone, "members", [extractor.backbone])
    for network, member in zip(networks, members):
        load_backbone(member, local.get(network, SOURCES[network]))
    return extractor


def extractor_from(base: Stored, leaves: bool, views: int | None = None) -> Extractor:
    """Return an extractor on any model's backbone, with outputs from all along its depth.

    Args:
        base: The model's file, which also gives the preprocessing.
        leaves: Whether it is to read cut-out leaves, or whole images.
        views: How many views of each to average.
    """
    original = extractor_in(base)
    spec = original.spec
    load, *rest = spec.pipeline
    if leaves and not load.get("size"):
        raise InputError("the base's pipeline has no size to cut leaves out at; give --whole-image")
    if leaves and spec.preprocess.crop and not spec.preprocess.leaves:
        load = {**load, "size": spec.preprocess.crop}  # The crop would clip the tips.
        rest = rest[1:]
    pipeline = [{**load, "leaves": leaves, "masked": leaves}, *rest]
    spec = replace(spec, views=_checked_views(views), leaves=leaves, pipeline=pipeline)
    if not spec.channels_first:
        put_channels_first(original.backbone, spec.backbone)
        spec = replace(spec, channels_first=True)
    if not (stages := getattr(original.backbone, "spread_outputs", None)):
        return Extractor(spec, original.backbone, original.data_preprocessor).eval()
    extractor = build_extractor(replace(spec, backbone={**spec.backbone, "out_indices": stages}))
    added = extractor.backbone.state_dict()  # The added stages' output norms stay as they start.
    load_tensors(extractor.backbone, added | under("backbone.", base.tensors), base.path)
    return extractor
