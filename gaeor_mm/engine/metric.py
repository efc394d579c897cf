"""Our scores as an MMEngine metric."""

import math
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
from mmengine.evaluator import BaseMetric
from mmpretrain.registry import METRICS

from gaeor_mm.evaluation.answers import Calibration, Outputs, answer
from gaeor_mm.evaluation.scores import Outcome, no_answer, outcome, summarise

Scored = tuple[Outcome, float | None]  # an image's outcome and its loss


def _scored(probabilities: np.ndarray, label: int) -> Scored:
    return outcome(probabilities, label), -math.log(max(float(probabilities[label]), 1e-38))


@METRICS.register_module()
class Scores(BaseMetric):
    """Top-1 and top-5 with intervals, calibration and the loss, for any number of classes.

    The loss is the mean cross-entropy of the predictions, over the images that have one.
    Ranks exchange a few numbers an image over their process group, so nodes need no shared folder.

    Args:
        images: Each image's label and number of leaves, where the data set has an item for each
            leaf. The runner supplies them, and the next two.
        calibration: That of a model from ``gaeor fit``, which needs ``images`` too.
        unfamiliar_below: Likewise.
    """

    RANKED = ("top1", "top5", "ece", "loss")  # what ``save_best`` can go by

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
                self.results.append(_scored(probabilities, int(sample["gt_label"])))

    def _together(self, label: int, leaves: list[list[np.ndarray]]) -> Scored:
        if not leaves:
            return no_answer(label), None
        outputs = Outputs(*map(np.array, zip(*leaves)))
        said = answer(outputs, self.calibration, self.unfamiliar_below)
        return _scored(said.probabilities, label)

    def compute_metrics(self, results: list[Any]) -> dict[str, float]:
        if self.images:
            leaves = iter(results)
            results = [self._together(label, [*islice(leaves, n)]) for label, n in self.images]
        self.outcomes = [Outcome(*own) for own, _ in results]  # They arrive as plain tuples.
        losses = [loss for _, loss in results if loss is not None]
        return {**summarise(self.outcomes), "loss": float(np.mean(losses))}
