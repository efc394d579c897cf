"""From the logits of one or more leaves to one answer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

MOST_IF_UNFAMILIAR = 0.5  # the probability that a leaf like no known class can get


class Calibration(NamedTuple):
    """What cross-validation found of a model whose logits are cosines times ``scale``."""

    scale: float
    stranger: float  # the logit of "none of these"
    set_above: float  # the classes with at least this probability hold the truth 9 times in 10
    mismatch_below: float  # a true label's probability is seldom under this


class Outputs(NamedTuple):
    """What a model gives for each of some leaves."""

    logits: np.ndarray  # (N, K)
    embeddings: np.ndarray  # (N, D) unit vectors; D is 0 where the model has none

    @classmethod
    def joined(cls, parts: Sequence["Outputs"]) -> "Outputs":
        """Return the leaves of all the parts, in turn."""
        return cls(*(np.concatenate(arrays) for arrays in zip(*parts)))

    def only(self, kept: np.ndarray | list[int]) -> "Outputs":
        """Return the leaves that a mask or a list of places picks."""
        return Outputs(self.logits[kept], self.embeddings[kept])


class Answer(NamedTuple):
    """What a model says of some leaves together."""

    probabilities: np.ndarray  # of each class; what is missing to 1 is that of none of them
    similarities: np.ndarray | None  # the leaves' mean cosine to each class
    unfamiliar: bool | None  # like no known class; None if the model cannot tell


def agreement(means: np.ndarray, leaves: np.ndarray | int) -> np.ndarray:
    """Return how much surer some leaves are together, from their (..., D) mean embedding.

    It is 1 for one leaf or for copies, and √n for n leaves whose errors have nothing in common.
    """
    return 1 / np.maximum(np.linalg.norm(means, axis=-1), np.power(leaves, -0.5))


def probabilities(
    logits: np.ndarray,
    gains: np.ndarray,
    stranger: float = -np.inf,
    unfamiliar_below: float | None = None,
    sizes: np.ndarray | int = 1,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (N, C) probabilities of the classes, and the (N,) ones of none of them.

    Args:
        logits: (N, C), each row the mean over the leaves of one answer.
        gains: The ``agreement`` of each row's leaves.
        stranger: The logit of "none of these".
        unfamiliar_below: A row with no logit above this gets at most ``MOST_IF_UNFAMILIAR``.
        sizes: How many classes each column stands for.
    """
    top = logits.max(axis=1)
    shift = np.maximum(top, stranger)
    weights = np.exp(gains[:, None] * (logits - shift[:, None]))
    none = np.exp(gains * (stranger - shift))
    total = (weights * sizes).sum(axis=1) + none
    stated = weights / total[:, None]
    if unfamiliar_below is not None:
        most = np.where(top < unfamiliar_below, MOST_IF_UNFAMILIAR, 1)
        stated *= (most / np.maximum(stated.max(axis=1), most))[:, None]
    return stated, none / total


def answer(
    outputs: Outputs, calibration: Calibration | None, unfamiliar_below: float | None
) -> Answer:
    """Return one answer for the leaves of an image or a plant.

    Args:
        outputs: What the model gave for each leaf.
        calibration: The model's own, if it has one.
        unfamiliar_below: The top logit under which leaves resemble no known class.
    """
    mean = outputs.logits.mean(axis=0, dtype=np.float64, keepdims=True)
    unfamiliar = None if unfamiliar_below is None else bool(mean.max() < unfamiliar_below)
    if calibration is None:
        return Answer(probabilities(mean, np.ones(1))[0][0], None, unfamiliar)
    gains = agreement(outputs.embeddings.mean(axis=0, keepdims=True), len(outputs.logits))
    stated, _ = probabilities(mean, gains, calibration.stranger, unfamiliar_below)
    return Answer(stated[0], mean[0] / calibration.scale, unfamiliar)


def likely_set(probabilities: np.ndarray, calibration: Calibration) -> np.ndarray:
    """Return the classes that hold the truth 9 times in 10, the likeliest first; at least one."""
    count = max(1, int((probabilities >= calibration.set_above).sum()))
    return np.argsort(-probabilities, kind="stable")[:count]
