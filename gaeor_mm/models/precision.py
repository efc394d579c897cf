"""Where half precision pays, and keeping delicate maths out of it."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

Function = TypeVar("Function", bound=Callable[..., Any])


def cpu_has_bfloat16() -> bool:
    """Without these instructions bfloat16 is emulated, and slower than float32."""
    return torch.cpu._is_avx512_bf16_supported()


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
