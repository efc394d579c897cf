"""How a backbone starts from pretrained weights, with none passed over."""

from collections.abc import Iterator
from contextlib import contextmanager

from mmengine.model import BaseModule
from mmpretrain.models import TIMMBackbone
from mmpretrain.registry import WEIGHT_INITIALIZERS

from gaeor_mm.weights.layouts import State
from gaeor_mm.weights.pretrained import adapt_checkpoint


@adapt_checkpoint.register(TIMMBackbone)
def _for_timm(backbone: TIMMBackbone, state: State) -> State:
    bare = (name.removeprefix("backbone.").removeprefix("timm_model.") for name in state)
    return {f"timm_model.{name}": tensor for name, tensor in zip(bare, state.values())}


@contextmanager
def strict_start(backbone: BaseModule) -> Iterator[None]:
    """Around ``init_weights``: sends ``init_cfg=dict(type="Pretrained", ...)`` to our loader.

    MMEngine's own reads one key layout, and only logs the tensors that it fails to load. The random
    start comes first, so that it cannot overwrite what is loaded.
    """
    given = backbone.init_cfg
    steps = [given] if isinstance(given, dict) else list(given or [])
    backbone.init_cfg = [step for step in steps if step["type"] != "Pretrained"] or None
    yield
    backbone.init_cfg = given
    for step in steps:
        if step["type"] == "Pretrained":
            options = {"checkpoint": step["checkpoint"], "prefix": step.get("prefix")}
            WEIGHT_INITIALIZERS.build({"type": "BackboneWeights", **options})(backbone)


class StrictlyPretrained:
    """A backbone that takes ``strict_start`` wherever it is initialised, not only in our runner."""

    def init_weights(self) -> None:
        if not getattr(self, "is_init", False):
            with strict_start(self):
                super().init_weights()  # type: ignore[misc]
