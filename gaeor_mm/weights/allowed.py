"""Which components a model file may name.

Some of upstream's registered types fetch, unpickle or evaluate what their config says, and a
registry imports any dotted name. Types that the user registered are their own affair.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mmengine import Registry

_UPSTREAM = ("mmpretrain.", "mmcv.", "mmengine.", "torch.", "torchvision.", "functools.")
_HARMLESS = (
    *(f"mmpretrain.models.{part}." for part in ("backbones", "necks", "heads", "losses", "peft")),
    *(f"mmpretrain.models.utils.{part}." for part in ("data_preprocessor", "norm", "layer_scale")),
    *(f"mmpretrain.models.utils.{part}." for part in ("attention", "sparse_modules")),
    "mmpretrain.models.classifiers.image.",
    "mmpretrain.datasets.transforms.",
    "mmcv.transforms.processing.",
    "mmcv.cnn.bricks.",
    "torch.nn.modules.",
)
_OPEN_FILES = ("VQAGenerationHead",)
_NAMING_KEYS = ("type", "conv_type", "norm_layer")  # Their values are looked up in a registry.
# They point at weights or code outside the file, so it is written without them.
OUTSIDE_KEYS = (
    *("_scope_", "init_cfg", "pretrained", "checkpoint_path"),
    *("pretrained_cfg", "pretrained_cfg_overlay", "cache_dir"),
)
# Text under these keys is evaluated, fetched or opened, unless it is this plain.
_PLAIN_TEXT = {
    "dtype": r"\w+",
    "model_name": r"[\w.-]+",
    "padding_mode": r"\w+",
    "margins": r"(?!)",
}


def registered(name: str, registry: Registry | None) -> Any:
    """``registry.get``, without its fallback of importing whatever the name says."""
    while registry is not None:
        registry.import_from_location()
        if name in registry.module_dict:
            return registry.module_dict[name]
        registry = registry.parent
    return None


def _is_allowed(name: str, registry: Registry) -> bool:
    found = registered(name, registry)
    if found is None or name in _OPEN_FILES:
        return False
    module = getattr(found, "func", found).__module__ + "."  # torchvision's come as partials
    return module.startswith(_HARMLESS) or not module.startswith(_UPSTREAM)


def refused_parts(config: object, registry: Registry) -> list[str]:
    """What a model file may not name in a config."""
    if isinstance(config, list | tuple):
        return [name for item in config for name in refused_parts(item, registry)]
    if not isinstance(config, dict):
        return []
    refused = []
    for key, value in config.items():
        if key in OUTSIDE_KEYS:
            refused.append(key)
        elif key in _NAMING_KEYS and value is not None and not _is_allowed(str(value), registry):
            refused.append(str(value))
        elif isinstance(value, str) and not re.fullmatch(_PLAIN_TEXT.get(key, r"(?s).*"), value):
            refused.append(f"{key}={value!r}")
    return refused + refused_parts(list(config.values()), registry)
