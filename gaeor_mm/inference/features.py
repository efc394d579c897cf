"""A backbone's pooled features of turned and flipped views."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from gaeor_mm.inference.in_torch import TorchPredictor
from gaeor_mm.models.necks.stage_pooling import pool_stages
from gaeor_mm.models.precision import cpu_has_bfloat16
from gaeor_mm.utils.threads import batches, in_threads, progress

# Mirrored or not, and quarter turns: the eight ways to lay a leaf down, the plainest first.
VIEWS = [(False, 0), (True, 2), (False, 1), (True, 3), (True, 0), (False, 2), (True, 1), (False, 3)]


@torch.no_grad()
def extract(predictor: TorchPredictor, paths: Sequence[str], views: int) -> Tensor:
    """(N, views, D) features. A CPU that has bfloat16 uses it, which nearly halves the time."""
    prepared = in_threads(lambda path: predictor.prepare(path, cache=True), paths)
    features, done = torch.empty(0), 0
    for batch in batches(progress(prepared, "Fitting", len(paths)), max(1, 8 // views)):
        by_view = [
            np.stack([np.rot90(image[:, ::-1] if mirrored else image, turns) for image in batch])
            for mirrored, turns in VIEWS[:views]
        ]
        # A turned view of an image that isn't square has another shape.
        alike = [np.concatenate(list(run)) for _, run in groupby(by_view, lambda v: v.shape)]
        with torch.autocast("cpu", torch.bfloat16, enabled=cpu_has_bfloat16()):
            stages = [predictor.model.extract_feat(predictor.inputs(v), "backbone") for v in alike]
        pooled = torch.cat([*map(pool_stages, stages)]).unflatten(0, (views, -1)).transpose(0, 1)
        features = features if done else torch.empty(len(paths), *pooled.shape[1:])
        features[done : done + len(batch)] = pooled
        done += len(batch)
    return features
