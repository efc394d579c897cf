"""What a collection asks of leaves before it confirms a name, and how often that goes right."""

from typing import Any, NamedTuple

import numpy as np

from gaeor_mm.leaves.quality import MEASURES

NEVER = 2.0  # above every cosine and probability
STRANGERS_PASSED = 0.05  # the share of look-alikes of unknown classes that may get a match
FALSE_OFF_TYPES = 0.01  # the share of a pure lot's leaves that may be called off-types
HIGH, MEDIUM = 0.97, 0.7  # the share of answers with that trust that must be right
FEW_CLASSES = 20  # Fewer cannot show one stranger in twenty.


class Criteria(NamedTuple):
    """Thresholds that were set on a collection's own leaves, with the rates that they gave."""

    match_above: list[float]  # the similarity that 1, 2, ... leaves need; the last holds for more
    confirmed: list[float]  # the share of true names that reach it, likewise
    usual: list[float]  # each class's own similarity, if there are few classes; or else empty
    spread: float  # of a leaf's similarity about its class's usual one
    ample: float  # a similarity that suffices even so, as it lies far above all its strangers
    familiar_above: float  # the similarity that 95% of known leaves reach
    off_type_gap: float  # how far under the rest of its lot an off-type's ``fits`` lies
    high_above: float  # the probability that an answer of high trust needs, beside a match
    medium_above: float
    right: list[float | None]  # the share that was right at high, medium and low trust
    least_quality: list[float]  # see ``leaves.quality``

    @classmethod
    def from_json(cls, data: dict[str, Any], classes: int) -> "Criteria":
        """Read the fields of a card with so many classes, and raise if they are damaged."""
        own = cls(**data)
        lists = own.match_above, own.confirmed, own.usual, own.least_quality
        numbers = [
            own.spread,
            own.ample,
            own.familiar_above,
            own.off_type_gap,
            own.high_above,
            own.medium_above,
        ]
        sized = own.match_above and own.confirmed and len(own.usual) in (0, classes)
        if not (
            sized
            and len(own.least_quality) == MEASURES
            and np.isfinite(np.hstack([*lists, numbers])).all()
        ):
            raise ValueError("the criteria for verdicts are not sound")
        return own

    def needed(self, label: int, leaves: int) -> float:
        """Return the similarity to a class at which so many leaves together confirm it."""
        least = self.match_above[min(leaves, len(self.match_above)) - 1]
        if not self.usual:
            return least
        # One leaf in ten is further under its class's usual value. Plants differ too, so a lot
        # of many leaves is not held to their standard error.
        typical = self.usual[label] - max(1.28 / leaves**0.5, 0.75) * self.spread
        return max(least, min(typical, self.ample))

    def confirmed_from(self, leaves: int) -> float:
        """Return the share of true names that so many leaves together confirm."""
        return self.confirmed[min(leaves, len(self.confirmed)) - 1]

    def sentences(self) -> list[str]:
        """Return what the collection can confirm, and what each word of trust means on it."""
        if min(self.match_above) >= NEVER:
            confirms = (
                "This collection cannot confirm a name: too few of its own leaves stand out from "
                "look-alikes that it never learned. More leaves of each class, and at least three "
                "classes, may change that."
            )
        else:
            confirms = (
                f"This collection confirms about {self.confirmed_from(1):.0%} of true names from "
                f"one leaf and {self.confirmed_from(3):.0%} from three, while about "
                f"{STRANGERS_PASSED:.0%} of look-alikes that it never learned would pass."
            )
        shares = [
            f"{share:.0%} at {word} trust"
            for word, share in zip(("high", "medium", "low"), self.right)
            if share is not None
        ]
        return [confirms, f"Of its own leaves, held out, it named rightly {', '.join(shares)}."]


def fits(own: np.ndarray, rival: np.ndarray, familiar_above: float) -> np.ndarray:
    """Return by how much each leaf is more like its class than like another, or like none."""
    return own - np.maximum(rival, familiar_above)


def gaps(fit: np.ndarray) -> np.ndarray:
    """Return how far each leaf that misses its class lies under the lot's leaves that fit it."""
    if not (fit >= 0).any():
        return np.zeros(len(fit))
    return np.where(fit < 0, np.median(fit[fit >= 0]) - fit, 0)
