"""Whether a card fits its file's tensors, found without taking the memory that it asks for."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from gaeor_mm.errors import InputError, listing
from gaeor_mm.utils.files import PathLike
from gaeor_mm.weights.layouts import State

LARGEST_SIDE = 8192  # pixels that a card may ask an image to be resized to
_SIZE_KEYS = ("size", "scale", "crop_size", "img_size", "pad_size_divisor", "size_divisor")


class _TooLarge(ValueError):
    pass


def _oversized(config: object, key: str = "") -> list[str]:
    """The image sizes in a config that no model has."""
    if isinstance(config, dict):
        return [found for name, value in config.items() for found in _oversized(value, name)]
    if isinstance(config, list | tuple):
        return [found for value in config for found in _oversized(value, key)]
    huge = key in _SIZE_KEYS and isinstance(config, int | float) and config > LARGEST_SIDE
    return [f"{key}={config}"] if huge else []


def require_modest(config: object, source: PathLike) -> None:
    """Refuse a config from ``source`` that asks for images larger than any model's."""
    if sizes := _oversized(config):
        raise InputError(f"{source}: asks for images that are too large: {listing(sizes)}")


class _ShapesOnly(TorchFunctionMode):
    """Under the meta device: keeps the rates of drop path real, and skips the random starts."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is torch.linspace:
            if kwargs.get("steps", args[-1]) > 100_000:
                raise _TooLarge("it has far more layers than the file has tensors")
            kwargs = {**kwargs, "device": "cpu"}
        if getattr(func, "__module__", "") == nn.init.__name__:
            return kwargs.get("tensor", args[0] if args else None)
        return func(*args, **kwargs)


@contextmanager
def _at_most(parameters: int) -> Iterator[None]:
    left = iter(range(parameters))

    def count(*_: object) -> None:
        if next(left, None) is None:
            raise _TooLarge("it has far more layers than the file has tensors")

    with nn.modules.module.register_module_parameter_registration_hook(count):
        yield


def unfit_tensors(build: Callable[[], nn.Module], tensors: State) -> list[str]:
    """The names of the model's tensors that the file lacks, or has in another shape."""
    try:
        with _at_most(3 * len(tensors) + 100), torch.device("meta"), _ShapesOnly():
            wanted = build().state_dict()
    except (NotImplementedError, RuntimeError):
        return []  # A few of upstream's backbones compute with their buffers as they are built.
    return [
        name for name, t in wanted.items() if name not in tensors or tensors[name].shape != t.shape
    ]
