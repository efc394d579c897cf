"""A ``StagePooling`` neck and its head, started from the closed form of ``gaeor fit``."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from mmengine import dist
from mmengine.logging import print_log
from torch import Tensor

from gaeor_mm.collection.calibration import best_scale
from gaeor_mm.collection.discriminant import fit_head
from gaeor_mm.collection.feature_set import FeatureSet
from gaeor_mm.collection.fitting import set_head
from gaeor_mm.collection.pooling import pool_stages
from gaeor_mm.collection.turning import VIEWS, turned
from gaeor_mm.collection.validation import cross_validate
from gaeor_mm.engine.ranks import across_ranks
from gaeor_mm.inference.in_torch import TorchPredictor
from gaeor_mm.inference.predictor import through_network
from gaeor_mm.scans.catalog import Sample
from gaeor_mm.scans.checks import Findings
from gaeor_mm.utils.precision import cpu_has_bfloat16
from gaeor_mm.weights.card import ModelCard
from gaeor_mm.weights.model_file import Model, attach_card

VIEWS_A_CLASS = 24  # Three images get all eight views each; more images need fewer.


@torch.no_grad()
def _vectors(predictor: TorchPredictor, paths: Sequence[str], views: int) -> list[Tensor]:
    """(leaves, views, D) of each image, which has no leaves if none was found."""

    def network(pixels: np.ndarray) -> list[Tensor]:
        with torch.autocast("cpu", torch.bfloat16, enabled=cpu_has_bfloat16()):
            batches = turned(predictor.inputs(pixels), views)
            stages = [predictor.model.extract_feat(batch, "backbone") for batch in batches]
        return [*torch.cat([*map(pool_stages, stages)]).unflatten(0, (views, -1)).cpu().unbind(1)]

    found = through_network(predictor.views, network, paths, max(1, 8 // views), "Fitting")
    return [
        torch.stack([v for _, v in own]) if isinstance(own, list) else torch.empty(0)
        for own in found
    ]


def solve_start(
    model: Model, card: ModelCard, samples: Sequence[Sample], findings: Findings
) -> None:
    """Each turned view counts as a leaf of its own, since this model predicts from one."""
    samples = list(dict.fromkeys(samples))
    views = min(len(VIEWS), math.ceil(VIEWS_A_CLASS * len(card.classes) / len(samples)))
    predictor, paths = TorchPredictor(attach_card(model, card)), [s.path for s in samples]
    found = across_ranks(lambda own: _vectors(predictor, own, views), paths)
    vectors = torch.cat(found).flatten(0, 1)
    images = torch.repeat_interleave(torch.tensor([views * len(own) for own in found]))
    fingerprints = np.array([findings.fingerprints[path] for path in paths])
    features = FeatureSet(vectors, images, (vectors.shape[1],), samples, fingerprints, card.classes)
    held, shares = cross_validate(features, asked=torch.arange(len(vectors)) % views == 0)
    # Not raised by ``as_if_complete``, since training goes on to make the model surer.
    set_head(model, fit_head(features), shares, best_scale(held, len(card.classes)))
    for parameter in (*model.neck.parameters(), *model.head.parameters()):
        dist.broadcast(parameter.data)  # Unlike processors would round differently.
    print_log("Solved the head in closed form, to start from", "current")
