"""Our scores as an MMEngine metric."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
from mmengine.evaluator import BaseMetric
from mmpretrain.registry import METRICS

from gaeor_mm.evaluation.answers import answer
from gaeor_mm.evaluation.scores import Outcome, no_answer, outcome, summarise


@METRICS.register_module()
class Scores(BaseMetric):
    """Top-1 and top-5 with intervals, and calibration, for any number of classes.

    Ranks exchange a few numbers an image over their process group, so nodes need no shared folder.

    Args:
        images: Each image's label and number of leaves, where the data set has an item for each
            leaf. The runner supplies them.
    """

    RANKED = ("top1", "top5", "ece")  # what ``save_best`` can go by

    def __init__(self, images: Sequence[Sequence[int]] | None = None) -> None:
        super().__init__(collect_device="gpu", prefix="")  # "gpu" means the group, gloo's too.
        self.images = images
        self.outcomes: list[Outcome] = []  # of the latest evaluation, on rank 0

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            probabilities = sample["pred_score"].float().cpu().numpy()
            if self.images:
                self.results.append(np.log(probabilities.clip(1e-38)))
            else:
                self.results.append(tuple(outcome(probabilities, int(sample["gt_label"]))))

    def compute_metrics(self, results: list[Any]) -> dict[str, float]:
        if not self.images:
            self.outcomes = [Outcome(*result) for result in results]
            return summarise(self.outcomes)
        self.outcomes, leaves = [], iter(results)
        for label, count in self.images:
            own = list(islice(leaves, count))
            pooled = answer(own, [], None, None).probabilities if own else None
            self.outcomes.append(no_answer(label) if pooled is None else outcome(pooled, label))
        return summarise(self.outcomes)
