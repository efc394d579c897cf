"""A ``StagePooling`` neck and its linear head, solved in closed form from training images."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from gaeor_mm.inference.features import VIEWS
from gaeor_mm.models.closed_form import fit_discriminant
from gaeor_mm.scans.catalog import Sample

VIEWS_A_CLASS = 24  # Three images get all eight views each; more images need fewer.


def enough_views(images: int, classes: int) -> int:
    return min(len(VIEWS), math.ceil(VIEWS_A_CLASS * classes / images))


def number(samples: Sequence[Sample], classes: Sequence[str]) -> tuple[Tensor, Tensor]:
    """Each sample's class and group as integers, the groups numbered class by class."""
    index = {name: place for place, name in enumerate(classes)}
    groups: dict[str, int] = {}
    for sample in sorted(samples, key=lambda sample: sample.label):
        groups.setdefault(sample.group or sample.path, len(groups))
    labels = torch.tensor([index[sample.label] for sample in samples])
    return labels, torch.tensor([groups[sample.group or sample.path] for sample in samples])


def solve(model: Any, features: Tensor, labels: Tensor, scale: float) -> None:
    """Set the model's neck and head from (N, views, D) pooled stages."""
    classes = model.head.num_classes
    fitted = fit_discriminant(features, labels, classes)
    model.neck.whiten.load_state_dict({"weight": fitted.weight, "bias": fitted.bias})
    bias = torch.zeros(classes)
    model.head.fc.load_state_dict({"weight": scale * fitted.prototypes, "bias": bias})
