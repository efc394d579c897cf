"""``model.safetensors``: all that prediction needs, in a file that cannot run code."""

import copy
import errno
from typing import Any

from mmengine.registry import DefaultScope
from mmpretrain.registry import MODELS, TRANSFORMS
from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import nn

from gaeor_mm.compat.runner import show_to_inferencer
from gaeor_mm.errors import InputError, listing
from gaeor_mm.models.backbones.layouts import State
from gaeor_mm.utils.files import PathLike, whole_file
from gaeor_mm.weights.allowed import refused_parts
from gaeor_mm.weights.card import KEY, ModelCard
from gaeor_mm.weights.stored import read_stored


def require_safe(card: ModelCard, source: PathLike) -> None:
    if refused := refused_parts(card.model, MODELS) + refused_parts(card.pipeline, TRANSFORMS):
        raise InputError(
            f"{source}: names {listing(refused)}, which a model file may not build; "
            "if it is a component of your own, register it and import its module first"
        )


def build_model(config: dict[str, Any]) -> Any:
    with DefaultScope.overwrite_default_scope("mmpretrain"):
        return MODELS.build(copy.deepcopy(config))


def build_described(card: ModelCard, source: PathLike) -> Any:
    """The model that a card from ``source`` describes, with random weights."""
    require_safe(card, source)
    try:
        return build_model(card.model)
    except (TypeError, ValueError, LookupError, AssertionError, ImportError, RuntimeError) as error:
        raise InputError(f"{source}: its architecture cannot be built: {error}") from error


def load_tensors(
    model: nn.Module, tensors: State, source: PathLike, needed: Any = ("",)
) -> list[str]:
    """Load what fits. All tensors under the ``needed`` prefixes must; the others are returned."""
    wanted = model.state_dict()
    unfit = [n for n, t in wanted.items() if n not in tensors or tensors[n].shape != t.shape]
    if faults := [name for name in unfit if name.startswith(needed)]:
        raise InputError(f"{source}: lacks these tensors, or has other shapes: {listing(faults)}")
    fitting = {name: tensors[name] for name in wanted.keys() - set(unfit)}
    # Not strictly, since some of MMPretrain's backbones drop the buffers that they compute.
    model.load_state_dict(wanted | fitting, strict=False)
    return unfit


def save_model(model: nn.Module, card: ModelCard, path: PathLike) -> None:
    # Copies, since safetensors refuses weights that a network uses under two names.
    tensors = {name: t.cpu().contiguous().clone() for name, t in model.state_dict().items()}
    with whole_file(path) as scratch:
        try:
            save_file(tensors, scratch, {KEY: card.to_json()})
        except SafetensorError as error:
            raise OSError(errno.EIO, str(error)) from error


def attach_card(model: Any, card: ModelCard) -> Any:
    """Give a model its ``card``, and what MMPretrain's inferencer looks for."""
    model.card = card
    show_to_inferencer(model, card.pipeline, card.classes)
    return model.eval()


def load_model(path: PathLike, device: str = "cpu") -> Any:
    """A model file or one of our checkpoints, as an MMPretrain classifier ready to predict."""
    stored = read_stored(path)
    card = stored.card
    model = build_described(card, path)
    load_tensors(model, stored.tensors, path)
    return attach_card(model.to(device), card)
