"""``model.safetensors``: all that prediction needs, in a file that cannot run code."""

import copy
import errno
from typing import Any

from mmengine import Config, Registry
from mmengine.registry import DefaultScope
from mmpretrain.registry import MODELS, TRANSFORMS
from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import nn

from gaeor_mm.errors import InputError, listing
from gaeor_mm.files import PathLike, whole_file
from gaeor_mm.weights.card import KEY, ModelCard
from gaeor_mm.weights.layouts import State
from gaeor_mm.weights.stored import read_stored

# Some of upstream's registered types fetch, unpickle or evaluate what their config names, so a
# file may use only these, which do not. Types that the user registered are their own affair.
_UPSTREAM = ("mmpretrain", "mmcv", "mmengine", "torch", "torchvision", "functools")
_HARMLESS = {
    *("ImageClassifier", "ClsDataPreprocessor", "GlobalAveragePooling", "GeneralizedMeanPooling"),
    *("SwinTransformer", "VisionTransformer", "ResNet", "ResNetV1c", "ResNetV1d", "ResNeXt"),
    *("ConvNeXt", "LinearClsHead", "VisionTransformerClsHead", "StackedLinearClsHead"),
    *("CrossEntropyLoss", "LabelSmoothLoss", "FocalLoss", "Conv2d", "Dropout", "DropPath"),
    *("LN", "LN2d", "BN", "BN1d", "BN2d", "SyncBN", "GN", "ReLU", "GELU", "SiLU", "Tanh"),
    *("Resize", "ResizeEdge", "CenterCrop", "EfficientNetCenterCrop", "Pad", "PackInputs"),
}


def _registered(name: str, registry: Registry) -> Any:
    """``registry.get``, without its fallback of importing whatever the name says."""
    while registry is not None:
        registry.import_from_location()
        if name in registry.module_dict:
            return registry.module_dict[name]
        registry = registry.parent
    return None


def refused_types(config: Any, registry: Registry) -> list[str]:
    """The types in a config that a model file may not build."""
    if isinstance(config, list):
        return [name for item in config for name in refused_types(item, registry)]
    if not isinstance(config, dict):
        return []
    refused = [key for key in ("_scope_", "init_cfg", "pretrained") if key in config]
    for key in {"type", "conv_type"} & config.keys():
        name = str(config[key])
        found = _registered(name, registry)
        if found is None or (found.__module__.split(".")[0] in _UPSTREAM and name not in _HARMLESS):
            refused.append(name)
    return refused + refused_types(list(config.values()), registry)


def require_safe(card: ModelCard, source: PathLike) -> None:
    if refused := refused_types(card.model, MODELS) + refused_types(card.pipeline, TRANSFORMS):
        raise InputError(
            f"{source}: names {listing(refused)}, which a model file may not build; "
            "if it is a component of your own, import its module first"
        )


def build_model(config: dict[str, Any]) -> Any:
    with DefaultScope.overwrite_default_scope("mmpretrain"):
        return MODELS.build(copy.deepcopy(config))


def load_tensors(
    model: nn.Module, tensors: State, source: PathLike, needed: Any = ("",)
) -> list[str]:
    """Load what fits. All tensors under the ``needed`` prefixes must; the others are returned."""
    wanted = model.state_dict()
    unfit = [n for n, t in wanted.items() if n not in tensors or tensors[n].shape != t.shape]
    if faults := [name for name in unfit if name.startswith(needed)]:
        raise InputError(f"{source}: lacks these tensors, or has other shapes: {listing(faults)}")
    model.load_state_dict(wanted | {name: tensors[name] for name in wanted.keys() - set(unfit)})
    return unfit


def save_model(model: nn.Module, card: ModelCard, path: PathLike) -> None:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in model.state_dict().items()}
    with whole_file(path) as scratch:
        try:
            save_file(tensors, scratch, {KEY: card.to_json()})
        except SafetensorError as error:
            raise OSError(errno.EIO, str(error)) from error


def attach_card(model: Any, card: ModelCard) -> Any:
    """Give a model its ``card``, and what MMPretrain's inferencer looks for."""
    model.card = card
    model._config = Config({"test_dataloader": {"dataset": {"pipeline": card.pipeline}}})
    model._dataset_meta = {"classes": card.classes}
    return model.eval()


def load_model(path: PathLike, device: str = "cpu") -> Any:
    """A model file or one of our checkpoints, as an MMPretrain classifier ready to predict."""
    stored = read_stored(path)
    card = stored.card
    require_safe(card, path)
    try:
        model = build_model(card.model)
    except (TypeError, ValueError, LookupError, AssertionError) as error:
        raise InputError(f"{path}: its architecture cannot be built: {error}") from error
    load_tensors(model, stored.tensors, path)
    return attach_card(model.to(device), card)
