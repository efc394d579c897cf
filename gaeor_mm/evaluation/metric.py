"""Our scores as an MMEngine metric."""

from collections.abc import Sequence
from typing import Any

from mmengine.evaluator import BaseMetric
from mmpretrain.registry import METRICS

from gaeor_mm.evaluation.scores import Outcome, outcome, summarise


@METRICS.register_module()
class Scores(BaseMetric):
    """Top-1 and top-5 with intervals, and calibration, for any number of classes.

    Ranks exchange four numbers an image over their process group, so nodes need no shared folder.
    """

    RANKED = ("top1", "top5", "ece")  # what ``save_best`` can go by

    def __init__(self) -> None:
        super().__init__(collect_device="gpu", prefix="")  # "gpu" means the group, gloo's too.
        self.outcomes: list[Outcome] = []  # of the latest evaluation, on rank 0

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            probabilities = sample["pred_score"].float().cpu().numpy()
            self.results.append(tuple(outcome(probabilities, int(sample["gt_label"]))))

    def compute_metrics(self, results: list[tuple[Any, ...]]) -> dict[str, Any]:
        self.outcomes = [Outcome(*result) for result in results]
        return summarise(self.outcomes)
