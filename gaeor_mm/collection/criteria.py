"""What a collection asks of leaves before it confirms a name, and how often that goes right."""

from typing import Any, NamedTuple

import numpy as np

from gaeor_mm.leaves.quality import MEASURES

NEVER = 2.0  # above every cosine and probability
STRANGERS_PASSED = 0.05  # the share of look-alikes of unknown classes that may get a match
FALSE_OFF_TYPES = 0.01  # the share of a pure lot's leaves that may be called off-types
HIGH = 0.97  # the share of answers with that trust that must be right
MEDIUM = 0.7


class Criteria(NamedTuple):
    """Thresholds that were set on a collection's own leaves, with the rates that they gave."""

    match_above: list[float]  # the similarity that 1, 2, ... leaves need; the last holds for more
    confirmed: list[float]  # the share of true names that reach it, likewise
    lack: str  # what it would take to confirm a name, if the collection can confirm none
    familiar_above: float  # the similarity that 95% of known leaves reach
    off_type_gap: float  # how far under the rest of its lot an off-type's ``fits`` lies
    high_above: float  # the probability that an answer of high trust needs, beside a match
    medium_above: float
    trusted: list[list[int]]  # at high, medium and low trust: how many were right, and of how many
    least_quality: list[float]  # see ``leaves.quality``

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Criteria":
        """Read the fields of a card, and raise ``ValueError`` if they are damaged."""
        own = cls(**data)
        numbers = np.hstack([np.ravel(value) for name, value in data.items() if name != "lack"])
        sized = own.match_above and own.confirmed and len(own.least_quality) == MEASURES
        if not (sized and np.shape(own.trusted) == (3, 2) and np.isfinite(numbers).all()):
            raise ValueError("the criteria for verdicts are not sound")
        return own

    def needed(self, leaves: int) -> float:
        """Return the similarity to a class at which so many leaves together confirm it."""
        return self.match_above[min(leaves, len(self.match_above)) - 1]

    def confirmed_from(self, leaves: int) -> float:
        """Return the share of true names that so many leaves together confirm."""
        return self.confirmed[min(leaves, len(self.confirmed)) - 1]

    def sentences(self) -> list[str]:
        """Return what the collection can confirm, and what each word of trust means on it."""
        confirms = f"This collection cannot confirm a name: {self.lack}."
        if not self.lack:
            confirms = (
                f"By {sum(answers for _, answers in self.trusted)} held-out answers, this "
                f"collection confirms about {self.confirmed_from(1):.0%} of true names from "
                f"one leaf and {self.confirmed_from(3):.0%} from three, at thresholds that are set "
                f"to pass {STRANGERS_PASSED:.0%} of look-alikes that it never learned."
            )
        counts = [
            f"{right} of {answers} at {word} trust"
            for word, (right, answers) in zip(("high", "medium", "low"), self.trusted)
            if answers
        ]
        return [confirms, f"Held out, its own pictures were named rightly {', '.join(counts)}."]


def fits(own: np.ndarray, rival: np.ndarray, familiar_above: float) -> np.ndarray:
    """Return by how much each leaf is more like its class than like another, or like none."""
    return own - np.maximum(rival, familiar_above)


def gaps(fit: np.ndarray) -> np.ndarray:
    """Return how far each leaf that misses its class lies under the lot's leaves that fit it.

    A leaf that barely misses is no off-type however well the others fit, so no gap is over twice
    the miss.
    """
    if not (fit >= 0).any():
        return np.zeros(len(fit))
    return np.minimum(np.median(fit[fit >= 0]) - fit, -2 * fit).clip(0)
