"""Precision by device, and an optimiser with few, fused groups."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmengine.optim import DefaultOptimWrapperConstructor, OptimWrapper
from mmpretrain.engine import LearningRateDecayOptimWrapperConstructor
from mmpretrain.registry import OPTIM_WRAPPER_CONSTRUCTORS, OPTIM_WRAPPERS
from torch import nn

from gaeor_mm.errors import InputError
from gaeor_mm.utils.precision import half_precision

WRAPPERS: dict[str, dict[str, Any]] = {
    "float32": {"type": "OptimWrapper"},
    "bfloat16": {"type": "BFloat16OptimWrapper"},
    "float16": {"type": "AmpOptimWrapper", "dtype": "float16"},
}
# Each follows either `layer_decay_rate` or `lr_mult`, and drops the other.
_WITHOUT_BOTH = ("GroupedConstructor", "LearningRateDecayOptimWrapperConstructor")


def choose_precision(wrapper: dict[str, Any], asked: str, device: str) -> str:
    """Mixed wherever that is faster, unless the config names a precision or a wrapper."""
    kind = wrapper.get("type", "OptimWrapper")
    if kind not in ("OptimWrapper", "AmpOptimWrapper"):
        return "bfloat16" if kind == "BFloat16OptimWrapper" else f"{kind}'s own precision"
    asked = wrapper.get("dtype") or asked
    if asked not in ("auto", *WRAPPERS):
        raise InputError(f"precision must be one of {['auto', *WRAPPERS]}, not {asked!r}")
    if asked == "float16" and device != "cuda":
        raise InputError("precision 'float16' needs a GPU")
    if asked != "auto":
        return asked
    return str(half_precision(device) or torch.float32).removeprefix("torch.")


def settle_optimizer(wrapper: dict[str, Any], precision: str) -> dict[str, Any]:
    """An ``optim_wrapper`` config for this precision."""
    options = copy.deepcopy(dict(wrapper))
    by_layer = "layer_decay_rate" in options.get("paramwise_cfg", {})
    if by_layer and options.get("constructor", "GroupedConstructor") in _WITHOUT_BOTH:
        options["constructor"] = "LayerDecayConstructor"
    if precision not in WRAPPERS:
        return options
    options.pop("dtype", None)
    if precision != "float16":
        options.pop("loss_scale", None)
    elif options["optimizer"]["type"] == "SGD":
        # If its first step overflows, fused SGD is left with a momentum that was never filled.
        options["optimizer"].pop("fused", None)
    return options | WRAPPERS[precision]


@OPTIM_WRAPPERS.register_module()
class BFloat16OptimWrapper(OptimWrapper):
    """Autocast on any device, without the loss scaling that bfloat16 has no need of."""

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        device = next(model.parameters()).device
        with super().optim_context(model), torch.autocast(device.type, torch.bfloat16):
            yield


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class GroupedConstructor(DefaultOptimWrapperConstructor):
    """Joins parameters with equal settings. A group for each would undo a fused optimiser."""

    def add_params(
        self, params: list[dict[str, Any]], module: nn.Module, prefix: str = "", **kwargs: Any
    ) -> None:
        super().add_params(params, module, prefix, **kwargs)
        if not prefix:  # the outermost call
            groups: dict[str, dict[str, Any]] = {}
            for group in params:
                tensors = group.pop("params")
                own = {key: value for key, value in group.items() if not key.endswith("_mult")}
                group = {"lr": self.base_lr, "weight_decay": self.base_wd or 0.0, **own}
                key = repr(sorted(group.items()))
                groups.setdefault(key, {**group, "params": []})["params"] += tensors
            params[:] = groups.values()


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class LayerDecayConstructor(LearningRateDecayOptimWrapperConstructor):
    """MMPretrain's layer-wise decay, times the ``lr_mult`` of ``custom_keys``."""

    def add_params(
        self, params: list[dict[str, Any]], module: nn.Module, prefix: str = "", **kwargs: Any
    ) -> None:
        self.base_wd: float = self.base_wd or 0.0  # Without one it reads no custom key.
        super().add_params(params, module, prefix, **kwargs)
        if not prefix:
            for group in params:
                group["lr"] *= group.pop("lr_mult", 1.0)
