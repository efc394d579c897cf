"""A ``StagePooling`` neck and its head, started from the closed form of ``gaeor fit``."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from mmengine import dist
from mmengine.logging import print_log
from torch import Tensor

from gaeor_mm.collection.calibration import best_scale
from gaeor_mm.collection.discriminant import Discriminant
from gaeor_mm.collection.extractor import VIEWS, network_inputs, turned
from gaeor_mm.collection.gallery import Gallery
from gaeor_mm.collection.pooling import pool_stages
from gaeor_mm.collection.validation import cross_validate
from gaeor_mm.engine.ranks import across_ranks
from gaeor_mm.errors import InputError
from gaeor_mm.scans.batching import reader_of, through_network
from gaeor_mm.scans.catalog import Sample
from gaeor_mm.scans.checks import Findings
from gaeor_mm.scans.preprocess import NoLeafError
from gaeor_mm.utils.precision import cpu_has_bfloat16
from gaeor_mm.weights.card import ModelCard
from gaeor_mm.weights.model_file import Model, attach_card

VIEWS_A_CLASS = 24  # Three images get all eight views each; more images need fewer.


@torch.no_grad()
def _vectors(model: Model, paths: Sequence[str], views: int) -> list[Tensor | InputError]:
    """Return each image's (leaves, views, D) vectors, or why it has none."""

    def network(pixels: np.ndarray) -> np.ndarray:
        with torch.autocast("cpu", torch.bfloat16, enabled=cpu_has_bfloat16()):
            batches = turned(network_inputs(model, pixels), views)
            pooled = [pool_stages(model.extract_feat(batch, "backbone")) for batch in batches]
        return torch.cat(pooled).unflatten(0, (views, -1)).transpose(0, 1).cpu().numpy()

    read = reader_of(model.card.preprocess)
    found = through_network(read, network, paths, max(1, 8 // views), "Fitting")
    return [seen if isinstance(seen, InputError) else torch.from_numpy(seen.rows) for seen in found]


def solve_start(
    model: Model, card: ModelCard, samples: Sequence[Sample], findings: Findings
) -> None:
    """Set a model's neck and head. Each view counts as a leaf, since the model predicts from one.

    Args:
        model: The classifier, with its pretrained backbone.
        card: Gives its classes and test pipeline.
        samples: The training images.
        findings: What checking them found.
    """
    samples = sorted(set(samples))
    views = min(len(VIEWS), math.ceil(VIEWS_A_CLASS * len(card.classes) / len(samples)))
    paths = [sample.path for sample in samples]
    attach_card(model, card)
    found = []
    for own in across_ranks(lambda share: _vectors(model, share, views), paths):
        if isinstance(own, InputError) and not isinstance(own, NoLeafError):
            raise own
        found.append(own if isinstance(own, Tensor) else torch.empty(0))
    vectors = torch.cat(found).flatten(0, 1)
    images = torch.repeat_interleave(torch.tensor([views * len(own) for own in found]))
    fingerprints = np.array([findings.fingerprints[path] for path in paths])
    gallery = Gallery.of_vectors(vectors, images, [vectors.shape[1]], samples, fingerprints)
    gallery = replace(gallery, classes=card.classes)
    held = cross_validate(gallery, asked=torch.arange(len(vectors)) % views == 0).held
    whitening, means = Discriminant.solve(gallery)
    # Not raised by ``as_if_complete``, since training goes on to make the model surer.
    weight = best_scale(held, len(card.classes)) * means
    model.neck.whiten.load_state_dict(whitening.blocks[0].state_dict())
    model.head.fc.load_state_dict({"weight": weight, "bias": torch.zeros(len(means))})
    for parameter in (*model.neck.parameters(), *model.head.parameters()):
        dist.broadcast(parameter.data)  # Unlike processors would round differently.
    print_log("Solved the head in closed form, to start from", "current")
