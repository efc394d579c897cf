"""Precision by device, and an optimiser with few, fused groups."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmengine.logging import print_log
from mmengine.optim import DefaultOptimWrapperConstructor, OptimWrapper
from mmpretrain.registry import OPTIM_WRAPPER_CONSTRUCTORS, OPTIM_WRAPPERS
from torch import nn

from gaeor_mm.errors import InputError
from gaeor_mm.models.precision import cpu_has_bfloat16

WRAPPERS: dict[str, dict[str, Any]] = {
    "float32": {"type": "OptimWrapper"},
    "bfloat16": {"type": "BFloat16OptimWrapper"},
    "float16": {"type": "AmpOptimWrapper", "dtype": "float16", "loss_scale": "dynamic"},
}


def choose_precision(asked: str, amp: bool = False) -> str:
    """Mixed on a GPU; on a CPU, only if ``amp`` asks for it and the processor gains from it."""
    if asked not in ("auto", *WRAPPERS):
        raise InputError(f"precision must be one of {['auto', *WRAPPERS]}, not {asked!r}")
    if asked == "float16" and not torch.cuda.is_available():
        raise InputError("precision 'float16' needs a GPU")
    if asked != "auto":
        return asked
    if torch.cuda.is_available():
        return "bfloat16" if torch.cuda.get_device_capability()[0] >= 8 else "float16"
    if amp and not cpu_has_bfloat16():
        print_log("This CPU has no bfloat16 instructions, so --amp leaves it at float32", "current")
    return "bfloat16" if amp and cpu_has_bfloat16() else "float32"


def with_precision(wrapper: dict[str, Any], asked: str) -> dict[str, Any]:
    """An ``optim_wrapper`` config for this machine. ``--amp`` arrives as its type."""
    kind = wrapper.get("type", "OptimWrapper")
    if kind not in ("OptimWrapper", "AmpOptimWrapper"):
        return wrapper
    options = dict(wrapper)
    precision = choose_precision(options.pop("dtype", None) or asked, kind == "AmpOptimWrapper")
    scale = options.pop("loss_scale", "dynamic")
    return options | WRAPPERS[precision] | ({"loss_scale": scale} if precision == "float16" else {})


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
