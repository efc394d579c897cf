"""What a batch should be classified as."""

import torch
from mmpretrain.structures import DataSample
from torch import Tensor


def targets(samples: list[DataSample]) -> Tensor:
    """(B,) labels or, under Mixup and CutMix, each image's (B, K) shares of the classes."""
    if "gt_score" in samples[0]:
        return torch.stack([sample.gt_score for sample in samples])
    return torch.cat([sample.gt_label for sample in samples])
