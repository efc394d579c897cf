"""What our backbones share: how they start."""

from typing import Any

from mmpretrain.registry import WEIGHT_INITIALIZERS


class StrictlyPretrained:
    """Sends ``init_cfg=dict(type="Pretrained", checkpoint=...)`` to our loader.

    MMEngine's own reads one key layout, and only logs the tensors that it fails to load.
    """

    init_cfg: Any

    def init_weights(self) -> None:
        given = self.init_cfg
        steps = [given] if isinstance(given, dict) else list(given or [])
        # Upstream's random start comes first, so that it cannot overwrite what is loaded.
        self.init_cfg = [step for step in steps if step["type"] != "Pretrained"] or None
        if not getattr(self, "is_init", False):
            super().init_weights()  # type: ignore[misc]
            for step in steps:
                if step["type"] == "Pretrained":
                    loader = dict(type="BackboneWeights", checkpoint=step["checkpoint"])
                    WEIGHT_INITIALIZERS.build(loader)(self)
        self.init_cfg = given
