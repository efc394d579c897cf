"""Opening ``gaeor fit``'s default model without the seconds that MMPretrain takes to import."""

from typing import TYPE_CHECKING, cast

import torch

from gaeor_mm.collection.default_network import BACKBONE, IMAGENET, WIDTHS, DefaultNetwork
from gaeor_mm.collection.turning import VIEWS
from gaeor_mm.weights.card import ModelCard
from gaeor_mm.weights.loading import load_tensors
from gaeor_mm.weights.stored import Stored

if TYPE_CHECKING:
    from gaeor_mm.weights.model_file import Model

SIDE = 288  # of a cut-out


def _is_default(card: ModelCard) -> bool:
    """Whether the card says just what ``fit`` writes, so that nothing in it is passed over."""
    views, load = card.model.get("views"), card.pipeline[0]
    head = {"type": "LinearClsHead", "num_classes": len(card.classes), "in_channels": sum(WIDTHS)}
    model = {"type": "PooledClassifier", "views": views, "leaves": True}
    model |= {"backbone": BACKBONE, "data_preprocessor": IMAGENET}
    model |= {"neck": {"type": "BlockWhitening", "widths": WIDTHS}, "head": head}
    usual = {"type": "LoadScan", "size": SIDE, "cache": False, "leaves": True}
    return (
        card.model == model
        and isinstance(views, int)
        and 1 <= views <= len(VIEWS)
        and load in (usual, {**usual, "draft": True})
        and card.pipeline[1:] == [{"type": "PackInputs"}]
    )


def default_model_in(stored: Stored) -> "Model | None":
    """The file's model for a ``PooledPredictor``, or ``None`` if it is of any other kind."""
    if not _is_default(stored.card):
        return None
    with torch.device("meta"):
        network = DefaultNetwork(stored.card.model["views"], len(stored.card.classes))
    load_tensors(network, stored.tensors, stored.path)
    model = cast("Model", network.eval())
    model.card = stored.card
    return model
