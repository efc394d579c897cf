"""Tells MMEngine and MMPretrain where our components, models and checkpoint reader are."""

from typing import Any

from gaeor_mm.compat import patches
from gaeor_mm.utils.files import CONFIGS

LOCATIONS = {
    "MODELS": "gaeor_mm.models",
    "WEIGHT_INITIALIZERS": "gaeor_mm.engine.initialisers",
    "DATASETS": "gaeor_mm.datasets",
    "TRANSFORMS": "gaeor_mm.datasets",
    "DATA_SAMPLERS": "gaeor_mm.datasets",
    "METRICS": "gaeor_mm.engine.metric",
    "HOOKS": "gaeor_mm.engine",
    "OPTIM_WRAPPERS": "gaeor_mm.engine",
    "OPTIM_WRAPPER_CONSTRUCTORS": "gaeor_mm.engine",
    "RUNNERS": "gaeor_mm.engine",
}


def register() -> None:
    from mmpretrain import registry
    from mmpretrain.apis import ModelHub

    for name, module in LOCATIONS.items():
        patches.add_location(getattr(registry, name), module)
    ModelHub.register_model_index(CONFIGS / "model-index.yml", CONFIGS)


def load_from_local(filename: str, map_location: object = None) -> Any:
    """Named as MMEngine's own, since its log quotes the name. Tensors arrive on the CPU."""
    from mmpretrain.registry import TRANSFORMS

    from gaeor_mm.weights.allowed import refused_parts
    from gaeor_mm.weights.card import KEY, ModelCard
    from gaeor_mm.weights.stored import read_content

    content = read_content(filename)
    if isinstance(content, dict) and KEY in (meta := content.get("meta") or {}):
        card = ModelCard.from_json(meta[KEY], filename)
        pipeline = None if refused_parts(card.pipeline, TRANSFORMS) else card.steps()
        meta["dataset_meta"] = {"classes": card.classes, "pipeline": pipeline}
    return content


def extend_runner() -> None:
    patches.replace_local_loader(load_from_local)
    patches.honour_runner_type()
    patches.cycle_stand_in_loaders()
