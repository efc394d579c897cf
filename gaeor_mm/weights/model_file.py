"""A model file as an MMPretrain classifier. MMPretrain is imported when the first is built."""

import copy
from typing import TYPE_CHECKING, Any

from torch import nn

from gaeor_mm.errors import InputError, listing
from gaeor_mm.utils.files import PathLike
from gaeor_mm.weights.allowed import refused_parts
from gaeor_mm.weights.card import ConfigDict, ModelCard
from gaeor_mm.weights.layouts import State
from gaeor_mm.weights.loading import load_tensors, refuse_unfit
from gaeor_mm.weights.sizing import require_modest, unfit_tensors
from gaeor_mm.weights.stored import Stored, read_stored

if TYPE_CHECKING:

    class Model(nn.Module):
        """An MMPretrain classifier with its card, as ``load_model`` returns it."""

        card: ModelCard
        gallery_tensors: State  # none, unless it is a collection

        def __getattr__(self, name: str) -> Any: ...
else:
    Model = nn.Module


def require_safe(model: ConfigDict, pipeline: list[ConfigDict], source: PathLike) -> None:
    """Refuse configs from ``source`` that name what a model file may not build."""
    from mmpretrain.registry import MODELS, TRANSFORMS

    if refused := refused_parts(model, MODELS) + refused_parts(pipeline, TRANSFORMS):
        raise InputError(
            f"{source}: names {listing(refused)}, which a model file may not build; "
            "if it is a component of your own, register it and import its module first"
        )


def build_model(config: ConfigDict) -> Model:
    """Build any of MMPretrain's registered models, or part of one."""
    from mmengine.registry import DefaultScope
    from mmpretrain.registry import MODELS

    with DefaultScope.overwrite_default_scope("mmpretrain"):
        return MODELS.build(copy.deepcopy(config))


def build_described(card: ModelCard, source: PathLike) -> Model:
    """Return the model that a card from ``source`` describes, with random weights."""
    require_safe(card.model, card.pipeline, source)
    require_modest([card.model, card.pipeline], source)
    try:
        return build_model(card.model)
    except (TypeError, ValueError, LookupError, AssertionError, ImportError) as error:
        raise InputError(f"{source}: its architecture cannot be built: {error}") from error


def require_sound(stored: Stored) -> None:
    """Check a file's card against its tensors, before anything of the card's size is built."""
    require_safe(stored.card.model, stored.card.pipeline, stored.path)
    unfit = unfit_tensors(lambda: build_described(stored.card, stored.path), stored.tensors)
    refuse_unfit(unfit, stored.path)


def attach_card(model: Model, card: ModelCard) -> Model:
    """Give a model its ``card``, and make it ready to predict."""
    from gaeor_mm.compat.inferencer import show_to_inferencer

    model.card = card
    show_to_inferencer(model, card.steps(), card.classes)
    model.eval()
    return model


def model_in(stored: Stored) -> Model:
    """Return the classifier that a file holds."""
    require_sound(stored)
    model = build_described(stored.card, stored.path)
    load_tensors(model, stored.tensors, stored.path)
    model.gallery_tensors = {n: t for n, t in stored.tensors.items() if n.startswith("gallery.")}
    return attach_card(model, stored.card)


def load_model(path: PathLike, device: str = "cpu") -> Model:
    """Return a model file or one of our checkpoints as an MMPretrain classifier, ready to predict.

    Args:
        path: The file.
        device: Where to put the classifier.
    """
    return model_in(read_stored(path)).to(device)
