"""Accuracy and calibration, from what a model said about each image."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

BINS = 10
# What cross-validation said of a training ``image`` or, in a score within sheets, of one of its
# leaves. ``predicted`` is -1 if it has no leaf, and ``rank`` is -1 if it could not be held out.
# ``own`` is the probability of its label.
OUT_OF_FOLD = np.dtype(
    [(name, "<i4") for name in ("image", "label", "predicted", "rank", "unfamiliar")]
    + [(name, "<f4") for name in ("confidence", "own", "similarity")]
)


class Outcome(NamedTuple):
    label: int
    predicted: int
    confidence: float  # the probability given to the predicted class
    rank: int  # of the true class, from 0
    unfamiliar: bool = False
    trust: str = "unknown"


def outcome_of(row: np.void) -> Outcome:
    """Return the outcome that a row of ``OUT_OF_FOLD`` holds."""
    return Outcome(*(row[name].item() for name in Outcome._fields if name != "trust"))


def no_answer(label: int) -> Outcome:
    """An image in which no leaf was found counts as wrong."""
    return Outcome(label, -1, 0.0, 2**31 - 1)


class Bin(NamedTuple):
    images: int
    confidence: float
    hits: int


def outcome(probabilities: np.ndarray, label: int, unfamiliar: bool = False) -> Outcome:
    """Ties go to the earlier class, as in ``argmax``, so that they never count as hits twice."""
    own = probabilities[label]
    rank = (
        len(probabilities)
        - 1
        - (probabilities < own).sum()
        - (probabilities[label + 1 :] == own).sum()
    )
    return Outcome(
        label, int(probabilities.argmax()), float(probabilities.max()), int(rank), unfamiliar
    )


def wilson(hits: int, total: int) -> tuple[float, float]:
    """Wilson's 95% interval for a share, in percent."""
    z = 1.959964
    centre = (hits + z**2 / 2) / (total + z**2)
    half = z * math.sqrt(hits * (total - hits) / total + z**2 / 4) / (total + z**2)
    return max(0.0, 100 * (centre - half)), min(100.0, 100 * (centre + half))


def reliability(outcomes: Sequence[Outcome]) -> list[Bin]:
    """The occupied ones of ten equal bins of confidence."""
    confidence = np.array([item.confidence for item in outcomes])
    hit = np.array([item.rank == 0 for item in outcomes])
    place = np.minimum(confidence * BINS, BINS - 1).astype(int)
    members = (place == index for index in np.unique(place))
    return [Bin(int(m.sum()), float(confidence[m].mean()), int(hit[m].sum())) for m in members]


def summarise(outcomes: Sequence[Outcome]) -> dict[str, float]:
    """Top-1 and top-5 in percent with their intervals, and the expected calibration error."""
    total = len(outcomes)
    scores: dict[str, float] = {}
    for k in (1, 5):
        hits = sum(item.rank < k for item in outcomes)
        scores[f"top{k}"] = 100 * hits / total
        scores[f"top{k}_low"], scores[f"top{k}_high"] = wilson(hits, total)
    gaps = (abs(part.images * part.confidence - part.hits) for part in reliability(outcomes))
    return {**scores, "ece": sum(gaps) / total, "images": total}
