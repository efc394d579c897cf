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


class Answer(NamedTuple):
    probabilities: np.ndarray  # of each class; what is missing to 1 is that of none of them
    similarities: np.ndarray | None  # the leaves' mean cosine to each class
    unfamiliar: bool | None  # like no known class; None if the model cannot tell


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def agreement(embeddings: np.ndarray) -> float:
    """How much surer (n, D) unit embeddings are together: their mean's cosines over their own.

    It is 1 for one leaf or for copies, and √n for leaves whose errors have nothing in common.
    """
    return 1 / max(float(np.linalg.norm(embeddings.mean(axis=0))), len(embeddings) ** -0.5)


def answer(
    logits: Sequence[np.ndarray],
    embeddings: Sequence[np.ndarray],
    calibration: Calibration | None,
    unfamiliar_below: float | None,
) -> Answer:
    """Pool the leaves of an image or a plant."""
    mean = np.array(logits, dtype=np.float64).mean(axis=0)
    unfamiliar = None if unfamiliar_below is None else bool(mean.max() < unfamiliar_below)
    if calibration is None:
        return Answer(softmax(mean), None, unfamiliar)
    gain = agreement(np.array(embeddings))
    probabilities = softmax(gain * np.append(mean, calibration.stranger))[:-1]
    if unfamiliar and probabilities.max() > MOST_IF_UNFAMILIAR:
        probabilities *= MOST_IF_UNFAMILIAR / probabilities.max()
    return Answer(probabilities, mean / calibration.scale, unfamiliar)


def likely_set(probabilities: np.ndarray, calibration: Calibration) -> np.ndarray:
    """The classes that hold the truth 9 times in 10, the likeliest first; at least that one."""
    count = max(1, int((probabilities >= calibration.set_above).sum()))
    return np.argsort(-probabilities, kind="stable")[:count]


def verdict(probability: float, first: bool, unfamiliar: bool, calibration: Calibration) -> str:
    """On a claimed class with this probability, which is or isn't the ``first`` choice."""
    if first and not unfamiliar:
        return "match"
    return "mismatch" if not first and probability < calibration.mismatch_below else "unsure"
