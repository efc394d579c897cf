"""What a model costs to keep and to run."""

from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from gaeor_mm import apis
from gaeor_mm.inference.in_torch import TorchPredictor


class Cost(NamedTuple):
    parameters: int  # with those that only training uses
    flops: int  # to predict one image, where a multiplication with its addition counts once


@torch.no_grad()
def count_flops(model: nn.Module, inputs: Tensor) -> int:
    """Of convolutions and matrix products. Attention is unfused, or the counter would miss it."""
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        model(inputs)
    return counter.get_total_flops() // 2


def cost_of(model_file: Path, image: str) -> Cost:
    predictor = TorchPredictor(apis.load_model(model_file))
    inputs, model = predictor.inputs(predictor.leaves_in(image)[0].pixels[None]), predictor.model
    parameters = sum(parameter.numel() for parameter in model.parameters())
    return Cost(parameters, count_flops(model.requires_grad_(False), inputs))
