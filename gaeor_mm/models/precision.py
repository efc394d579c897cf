"""Keeping delicate maths out of half precision."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

Function = TypeVar("Function", bound=Callable[..., Any])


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
