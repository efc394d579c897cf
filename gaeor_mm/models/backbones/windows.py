"""Swin's shifted windows, as one permutation of the tokens."""

from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor


class Windows(NamedTuple):
    order: Tensor  # (H·W,): the token at each place, window by window
    inverse: Tensor  # (H·W,): the place of each token
    mask: Tensor | None  # (windows, 1, N, N): parts what the shift wrapped around


def _lay_out(height: int, width: int, size: int, shift: int, device: torch.device) -> Windows:
    def partition(grid: Tensor) -> Tensor:
        return grid.view(height // size, size, width // size, size).transpose(1, 2).flatten()

    index = torch.arange(height * width, device=device)
    order = partition(index.view(height, width).roll((-shift, -shift), (0, 1)))
    places = index.view(height // size, width // size, size, size).transpose(1, 2)
    inverse = places.reshape(height, width).roll((shift, shift), (0, 1)).flatten()
    if not shift:
        return Windows(order, inverse, None)
    region = 2 * (order // width < shift).long() + (order % width < shift).long()
    region = region.view(-1, 1, size * size)
    return Windows(order, inverse, (region[..., None] != region[..., None, :]) * -100.0)


@lru_cache(maxsize=64)
def _remembered(*key: Any) -> Windows:
    with torch.inference_mode(False):  # Training may use what prediction left here.
        return _lay_out(*key)


def windows(height: int, width: int, size: int, shift: int, device: torch.device) -> Windows:
    """The layout of a map whose sides are multiples of the window's ``size``."""
    build = _lay_out if torch.compiler.is_compiling() else _remembered
    return build(height, width, size, shift, device)


class Permute(torch.autograd.Function):
    """Reorders (B, L, C) tokens. Its gradient is a gather too, where autograd would scatter."""

    @staticmethod
    def forward(ctx: Any, tokens: Tensor, order: Tensor, inverse: Tensor) -> Tensor:
        ctx.save_for_backward(inverse)
        return tokens.index_select(1, order)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:  # type: ignore[override]
        return gradient.index_select(1, ctx.saved_tensors[0]), None, None
