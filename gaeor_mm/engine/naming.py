"""A config of either style as plain values, with each class under its registered name."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from mmengine import FUNCTIONS, Config, Registry
from mmpretrain import registry as mmpretrain_registries

from gaeor_mm.weights.allowed import registered

_REGISTRIES = [r for r in vars(mmpretrain_registries).values() if isinstance(r, Registry)]


def _registered_name(component: Callable[..., Any]) -> str | None:
    for registry in (*_REGISTRIES, FUNCTIONS):
        if registry.scope != "mmpretrain" and registry is not FUNCTIONS:
            continue
        names = [*registry.module_dict, *(registry.parent.module_dict if registry.parent else ())]
        for name in sorted(names, key=lambda name: name != getattr(component, "__name__", "")):
            if registry.module_dict.get(name, component) is not component:
                continue
            if registered(name, registry) is component:
                return name
    return None


def _plain(value: Any, key: object = None) -> Any:
    if isinstance(value, dict):
        return {name: _plain(item, name) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_plain(item) for item in value)
    if key in ("type", "constructor", "runner_type") and callable(value):
        # A registry imports a dotted name, so a class that isn't registered still builds.
        name = _registered_name(value) or f"{value.__module__}.{value.__qualname__}"
        return f"mmpretrain.{name}" if key == "runner_type" else name
    return value


def plain_config(cfg: Config) -> Config:
    """A copy. What a new-style config merely imported is left out."""
    values = {key: _plain(cfg[key], key) for key in cfg}
    kept = {k: v for k, v in values.items() if not callable(v) and not isinstance(v, ModuleType)}
    return Config(kept, cfg_text=cfg.text, filename=cfg.filename, format_python_code=False)
