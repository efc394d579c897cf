"""From a run's config to the card of the model file that it will leave."""

from typing import Any

from gaeor_mm.errors import InputError
from gaeor_mm.weights.allowed import OUTSIDE_KEYS
from gaeor_mm.weights.card import ModelCard


def _timm_architecture(hub_name: str) -> dict[str, Any]:
    """What timm would fetch for a name on the hub, so that opening the file needs no download."""
    from timm.models import load_model_config_from_hf

    _, name, arguments = load_model_config_from_hf(hub_name.partition(":")[2])
    return {"model_name": name, **arguments}


def portable(config: Any, place: str = "") -> Any:
    """A config as plain JSON values, without what points outside the model file."""
    if isinstance(config, dict):
        if str(config.get("model_name")).startswith(("hf-hub:", "hf_hub:")):
            fetched = _timm_architecture(config["model_name"])
            config = {**fetched, **config, "model_name": fetched["model_name"]}
        kept = {key: value for key, value in config.items() if key not in OUTSIDE_KEYS}
        return {key: portable(value, f"{place}.{key}") for key, value in kept.items()}
    if isinstance(config, list | tuple | range):
        return [portable(value, place) for value in config]
    if config is not None and not isinstance(config, str | int | float):
        raise InputError(
            f"{place} is {config!r}, which a model file cannot hold: give a number, or the name "
            "of a registered component"
        )
    return config


def describe(
    model: dict[str, Any], pipeline: list[dict[str, Any]], classes: tuple[str, ...]
) -> ModelCard:
    """The card for a model's config and its test pipeline."""
    first, *rest = portable(pipeline, "pipeline")
    if first["type"] != "LoadScan":
        raise InputError("the test pipeline must start with LoadScan or LoadImageFromFile")
    config = portable({**model, "train_cfg": None}, "model")
    return ModelCard(classes, config, [{**first, "cache": False}, *rest])
