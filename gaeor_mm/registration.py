"""Tells MMPretrain's registries where our components are."""

LOCATIONS = {
    "MODELS": "gaeor_mm.models",
    "WEIGHT_INITIALIZERS": "gaeor_mm.weights.pretrained",
    "DATASETS": "gaeor_mm.datasets",
    "TRANSFORMS": "gaeor_mm.datasets",
    "DATA_SAMPLERS": "gaeor_mm.datasets",
    "METRICS": "gaeor_mm.evaluation.metric",
    "HOOKS": "gaeor_mm.engine",
    "OPTIM_WRAPPERS": "gaeor_mm.engine",
    "OPTIM_WRAPPER_CONSTRUCTORS": "gaeor_mm.engine",
    "RUNNERS": "gaeor_mm.engine",
}


def register() -> None:
    from mmpretrain import registry

    for name, module in LOCATIONS.items():
        table = getattr(registry, name)
        table._locations = [*table._locations, module]
        table._imported = False
