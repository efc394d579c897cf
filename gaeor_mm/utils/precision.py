"""Where half precision pays, and keeping delicate maths out of it."""

import copy
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, nn

Function = TypeVar("Function", bound=Callable[..., Any])


def cpu_has_bfloat16() -> bool:
    """Without these instructions bfloat16 is emulated, and slower than float32."""
    in_use = torch.backends.cpu.get_cpu_capability() == "AVX512"  # A user may hold it to AVX2.
    return in_use and torch.cpu._is_avx512_bf16_supported()


def half_precision(device: str) -> torch.dtype | None:
    """The 16-bit type that this kind of device is faster in, if there is one."""
    if device == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability()[0] >= 8 else torch.float16
    return torch.bfloat16 if device == "cpu" and cpu_has_bfloat16() else None


def lowered(network: nn.Module, dtype: torch.dtype) -> nn.Module:
    """A copy whose weights autocast need not cast at every call. It shares the other tensors."""
    tensors: dict[int, Tensor] = {id(t): t for t in (*network.parameters(), *network.buffers())}
    for layer in network.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d):
            for weight in layer.parameters(recurse=False):
                tensors[id(weight)] = nn.Parameter(weight.detach().to(dtype), requires_grad=False)
    return copy.deepcopy(network, tensors)


def widen(value: Any) -> Any:
    """A half-precision tensor as float32; anything else, float64 included, as it is."""
    half = isinstance(value, Tensor) and value.dtype in (torch.float16, torch.bfloat16)
    return value.float() if half else value


def full_precision(function: Function) -> Function:
    """Run a function with autocast off and its positional tensors in float32 at least."""

    @wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        device = next(arg for arg in args if isinstance(arg, Tensor)).device
        with torch.autocast(device.type, enabled=False):
            return function(*[widen(arg) for arg in args], **kwargs)

    return cast(Function, wrapper)
