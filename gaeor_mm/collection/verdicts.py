"""The words that a user acts on: a verdict on a claimed name, and the trust in an answer."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from gaeor_mm.collection.criteria import FALSE_OFF_TYPES, NEVER, Criteria, fits, gaps
from gaeor_mm.evaluation.answers import Answer, Calibration, Outputs, answer
from gaeor_mm.leaves.quality import fault_of

UNLIKE_THE_REST = "unlike the rest"  # The pages know off-types and mixed lots by it.
_FALSE_MIXED = 0.05  # the most that a pure lot's chance of being called mixed may be
_EXPLAINS = 1.6  # A picture within this factor of being poor is the likelier cause of "unfamiliar".
_COPY = 0.98  # Two leaves with this cosine count as one.


class Judgement(NamedTuple):
    """A verdict on some leaves."""

    verdict: str  # "match", "mismatch", "mixed" or "unsure"
    note: str  # why, or what would settle it
    said: Answer  # of all the leaves together
    off_types: np.ndarray  # whether each leaf is one


def _chance_of(count: int, leaves: int) -> float:
    """Return the chance that so many of a pure lot's leaves, or more, are called off-types."""
    # False off-types gather in the hard classes, so several are judged at twice the usual rate.
    rate = FALSE_OFF_TYPES if count < 2 else 2 * FALSE_OFF_TYPES
    each = math.log(rate / (1 - rate))
    none = leaves * math.log1p(-rate)
    fewer = (math.log(math.comb(leaves, k)) + k * each + none for k in range(count))
    return 1 - sum(map(math.exp, fewer))


def _beyond_any(leaves: int) -> float:
    """Return the gap, in off-type's gaps, that a pure lot's worst leaf passes as seldom as one."""
    normal = NormalDist()
    return normal.inv_cdf(FALSE_OFF_TYPES / leaves) / normal.inv_cdf(FALSE_OFF_TYPES)


def _distinct(embeddings: np.ndarray) -> int:
    """Return how many of a lot's first leaves are no copies of each other."""
    some = embeddings[:50]
    return int((np.triu(some @ some.T, 1).max(axis=0) < _COPY).sum())


class Judge(NamedTuple):
    """Judges leaves by a calibrated collection's criteria."""

    classes: Sequence[str]
    calibration: Calibration
    unfamiliar_below: float | None
    criteria: Criteria | None  # None in an ONNX export of format 2

    def _answer(self, outputs: Outputs) -> Answer:
        return answer(outputs, self.calibration, self.unfamiliar_below)

    def fault(self, qualities: np.ndarray, said: Answer) -> str:
        """Return what is wrong with the picture of some leaves that got this answer, or nothing."""
        if self.criteria is None:
            return ""
        least = np.array(self.criteria.least_quality)
        return fault_of(qualities, _EXPLAINS * least if said.unfamiliar else least)

    def _gaps(self, outputs: Outputs, label: int) -> np.ndarray:
        """Return how far each leaf stands from others of a class, where over 1 is an off-type."""
        none = np.zeros(len(outputs.logits))
        if self.criteria is None or len(none) < 2:
            return none
        cosines = outputs.logits / self.calibration.scale
        rivals = np.delete(cosines, label, axis=1).max(axis=1)
        fit = fits(cosines[:, label], rivals, self.criteria.familiar_above)
        apart = gaps(fit) / max(self.criteria.off_type_gap, 1e-6)
        # In a pure lot of another class, a few leaves lean to this one by chance.
        rest = self._answer(outputs.only(apart <= 1))
        return apart if rest.probabilities.argmax() == label and not rest.unfamiliar else none

    def _doubt(self, said: Answer, label: int, leaves: int) -> str:
        """Return what keeps leaves whose first choice is this class from confirming it."""
        criteria = self.criteria
        if criteria is None:
            return "this ONNX file has no thresholds for a match: export the model again"
        if said.unfamiliar:
            return "it resembles no class that the model learned: check the plant, or take others"
        if criteria.lack:
            return f"this collection cannot confirm a name: {criteria.lack}"
        assert said.similarities is not None
        if said.similarities[label] >= criteria.needed(leaves):
            return ""
        name = self.classes[label]
        cause = f"a look-alike that the model never learned could be as close to {name}"
        if leaves < 3 and criteria.confirmed_from(3) > criteria.confirmed_from(leaves):
            return f"{cause}: judge 3 leaves of the plant together"
        return f"{cause}: add leaves of {name} from other plants, or test it by other means"

    def judge(self, outputs: Outputs, qualities: np.ndarray, label: int) -> Judgement:
        """Judge the claim that some leaves are all of one class.

        Args:
            outputs: What the model gave for each leaf.
            qualities: The ``quality_of`` each.
            label: The claimed class.
        """
        said = self._answer(outputs)
        leaves = len(qualities)
        if fault := self.fault(qualities, said):
            return Judgement("unsure", fault, said, np.zeros(leaves, bool))
        distances = self._gaps(outputs, label)
        off_types = distances > 1
        count = int(off_types.sum())
        apart = f"{count} of the {leaves} leaves {'is' if count == 1 else 'are'} {UNLIKE_THE_REST}"
        if _chance_of(count, leaves) < _FALSE_MIXED or distances.max() > _beyond_any(leaves):
            return Judgement("mixed", apart, said, off_types)

        first = int(said.probabilities.argmax())
        if first == label:
            if doubt := self._doubt(said, label, _distinct(outputs.embeddings)):
                return Judgement("unsure", doubt, said, off_types)
            note = f"{apart}, which a pure lot of this size may show too" if count else ""
            return Judgement("match", note, said, off_types)
        if said.probabilities[label] < self.calibration.mismatch_below:
            return Judgement("mismatch", "", said, outputs.logits.argmax(axis=1) != label)
        if leaves < 3:
            remedy = "judge 3 leaves of the plant together"
        else:
            remedy = "add leaves of both classes from other plants, or test it by other means"
        note = f"{self.classes[first]} is likelier, but not by enough: {remedy}"
        return Judgement("unsure", note, said, off_types)

    def trust(self, outputs: Outputs, qualities: np.ndarray) -> tuple[str, str]:
        """Return how far to trust the first choice for some leaves, and why no further."""
        if (criteria := self.criteria) is None:
            return "unknown", ""
        said = self._answer(outputs)
        first = int(said.probabilities.argmax())
        found = self.judge(outputs, qualities, first)
        probability = said.probabilities[first]
        if found.verdict == "match" and probability >= criteria.high_above and not found.note:
            return "high", ""
        if found.verdict == "mixed" or self.fault(qualities, said):
            return "low", found.note
        if said.unfamiliar:
            return "low", "it resembles no class that the model learned"
        if probability < criteria.medium_above:
            if criteria.medium_above >= NEVER:
                return "low", "too few such answers were right on the collection's own leaves"
            return "low", "other classes are nearly as likely"
        if found.note:
            return "medium", found.note
        return (
            "medium",
            "too few such answers were right on the collection's own leaves to say more",
        )
