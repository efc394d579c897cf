"""The defaults that the papers' classifiers had in formats 1 and 2, which cards left unsaid."""

from typing import Any

_GAEOR = {
    "projected": False,
    "shared_masks": False,
    "gat_detached": True,
}
_PARTS: dict[str, dict[str, Any]] = {
    "SDANeck": {"detached": True},
    "PolarHead": {"strength": "norm", "circular": True},
}


def with_earlier_defaults(model: dict[str, Any]) -> dict[str, Any]:
    """Return the config that builds today what ``model`` built in those formats."""
    is_gaeor = model["type"] == "GAEor" or "polar_head" in model  # or a subclass of it
    is_ours = is_gaeor or model["type"] in ("CLEViT", "PooledClassifier")
    if is_ours and model["backbone"]["type"] == "TIMMBackbone":
        model = {**model, "channels_first": False}
    if not is_gaeor:
        return model
    parts = {
        name: {**_PARTS.get(model[name]["type"], {}), **model[name]}
        for name in ("sda", "polar_head")
        if model.get(name)
    }
    weights = {"cls": 1.0, **(model.get("loss_weights") or {})}
    return {**_GAEOR, **model, **parts, "loss_weights": weights}
