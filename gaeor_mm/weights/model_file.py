"""``model.safetensors``: all that prediction needs, in a file that cannot run code."""

import copy
import errno
from typing import TYPE_CHECKING, Any

from mmengine.registry import DefaultScope
from mmpretrain.registry import MODELS, TRANSFORMS
from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import nn

from gaeor_mm.compat.runner import show_to_inferencer
from gaeor_mm.errors import InputError, listing
from gaeor_mm.utils.files import PathLike, whole_file
from gaeor_mm.weights.allowed import refused_parts
from gaeor_mm.weights.card import KEY, ConfigDict, ModelCard
from gaeor_mm.weights.layouts import State
from gaeor_mm.weights.loading import load_tensors, refuse_unfit
from gaeor_mm.weights.sizing import oversized, unfit_tensors
from gaeor_mm.weights.stored import Stored, read_stored

if TYPE_CHECKING:

    class Model(nn.Module):
        """An MMPretrain classifier with its card, as ``load_model`` returns it."""

        card: ModelCard

        def __getattr__(self, name: str) -> Any: ...
else:
    Model = nn.Module


def require_safe(card: ModelCard, source: PathLike) -> None:
    if refused := refused_parts(card.model, MODELS) + refused_parts(card.pipeline, TRANSFORMS):
        raise InputError(
            f"{source}: names {listing(refused)}, which a model file may not build; "
            "if it is a component of your own, register it and import its module first"
        )
    if sizes := oversized([card.model, card.pipeline]):
        raise InputError(f"{source}: asks for images that are too large: {listing(sizes)}")


def build_model(config: ConfigDict) -> Model:
    with DefaultScope.overwrite_default_scope("mmpretrain"):
        return MODELS.build(copy.deepcopy(config))


def build_described(card: ModelCard, source: PathLike) -> Model:
    """The model that a card from ``source`` describes, with random weights."""
    require_safe(card, source)
    try:
        return build_model(card.model)
    except (TypeError, ValueError, LookupError, AssertionError, ImportError) as error:
        raise InputError(f"{source}: its architecture cannot be built: {error}") from error


def require_sound(stored: Stored) -> None:
    """Check a file's card against its tensors, before anything of the card's size is built."""
    unfit = unfit_tensors(lambda: build_described(stored.card, stored.path), stored.tensors)
    refuse_unfit(unfit, stored.path)


def save_model(
    model: nn.Module, card: ModelCard, path: PathLike, more: State | None = None
) -> None:
    tensors, places = dict(more or {}), set()
    for name, tensor in model.state_dict().items():
        # safetensors refuses weights that a network uses under two names, so those are copied.
        place = tensor.untyped_storage().data_ptr()
        tensors[name] = tensor.to("cpu", copy=place in places).contiguous()
        places.add(place)
    with whole_file(path) as scratch:
        try:
            save_file(tensors, scratch, {KEY: card.to_json()})
        except SafetensorError as error:
            raise OSError(errno.EIO, str(error)) from error


def attach_card(model: Model, card: ModelCard) -> Model:
    """Give a model its ``card``, and make it ready to predict."""
    model.card = card
    show_to_inferencer(model, card.steps(), card.classes)
    model.eval()
    return model


def model_in(stored: Stored) -> Model:
    require_sound(stored)
    model = build_described(stored.card, stored.path)
    load_tensors(model, stored.tensors, stored.path)
    return attach_card(model, stored.card)


def load_model(path: PathLike, device: str = "cpu") -> Model:
    """A model file or one of our checkpoints, as an MMPretrain classifier ready to predict."""
    return model_in(read_stored(path)).to(device)
