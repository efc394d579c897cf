"""Our scores as an MMEngine metric."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
from mmengine.evaluator import BaseMetric
from mmpretrain.registry import METRICS

from gaeor_mm.evaluation.answers import Calibration, Outputs, answer
from gaeor_mm.evaluation.scores import Outcome, no_answer, outcome, summarise


@METRICS.register_module()
class Scores(BaseMetric):
    """Top-1 and top-5 with intervals, and calibration, for any number of classes.

    Ranks exchange a few numbers an image over their process group, so nodes need no shared folder.

    Args:
        images: Each image's label and number of leaves, where the data set has an item for each
            leaf. The runner supplies them, and the next two.
        calibration: That of a model from ``gaeor fit``, which needs ``images`` too.
        unfamiliar_below: Likewise.
    """

    RANKED = ("top1", "top5", "ece")  # what ``save_best`` can go by

    def __init__(
        self,
        images: Sequence[Sequence[int]] | None = None,
        calibration: Sequence[float] | None = None,
        unfamiliar_below: float | None = None,
    ) -> None:
        super().__init__(collect_device="gpu", prefix="")  # "gpu" means the group, gloo's too.
        self.images, self.unfamiliar_below = images, unfamiliar_below
        self.calibration = Calibration(*calibration) if calibration else None
        self.outcomes: list[Outcome] = []  # of the latest evaluation, on rank 0

    def process(self, data_batch: object, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            probabilities = sample["pred_score"].float().cpu().numpy()
            if self.calibration:
                self.results.append(
                    [sample[k].float().cpu().numpy() for k in ("logits", "embedding")]
                )
            elif self.images:
                self.results.append([np.log(probabilities.clip(1e-38)), np.empty(0)])
            else:
                self.results.append(tuple(outcome(probabilities, int(sample["gt_label"]))))

    def _together(self, label: int, leaves: list[list[np.ndarray]]) -> Outcome:
        if not leaves:
            return no_answer(label)
        said = answer(
            Outputs(*map(np.array, zip(*leaves))), self.calibration, self.unfamiliar_below
        )
        return outcome(said.probabilities, label)

    def compute_metrics(self, results: list[Any]) -> dict[str, float]:
        if self.images:
            leaves = iter(results)
            self.outcomes = [
                self._together(label, [*islice(leaves, n)]) for label, n in self.images
            ]
        else:
            self.outcomes = [Outcome(*result) for result in results]
        return summarise(self.outcomes)
