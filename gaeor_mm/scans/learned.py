"""No peeking: the pictures that a model trained on, which no score may count."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gaeor_mm.errors import listing
from gaeor_mm.scans.catalog import Catalog, Sample
from gaeor_mm.scans.fingerprints import (
    DIGEST_BYTES,
    KIND,
    LENGTH,
    PRINT,
    SHEET,
    UNKNOWN,
    Index,
    digest,
    fingerprint,
    from_whole_prints,
)
from gaeor_mm.scans.surveys import survey
from gaeor_mm.utils.threads import in_threads


def _text(numbers: np.ndarray) -> str:
    return base64.b64encode(numbers.astype("<f2").tobytes()).decode()


def _numbers(text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), "<f2")


@dataclass(frozen=True, eq=False)
class Learned:
    """What a model file knows of its pictures: a fingerprint for each."""

    fingerprints: np.ndarray = field(default_factory=lambda: np.empty((0, LENGTH), np.float16))
    digests: frozenset[bytes] = frozenset()  # of format 1, which knows exact copies only

    def to_json(self) -> dict[str, str]:
        """Return the form in which a model's card holds these pictures."""
        return {
            "fingerprints": _text(self.fingerprints[:, :PRINT]),
            "leaves": _text(self.fingerprints[:, PRINT:]),
            "digests": b"".join(sorted(self.digests)).hex(),
        }

    @classmethod
    def from_json(cls, data: dict[str, str]) -> "Learned":
        """Read what ``to_json`` gave, and raise ``ValueError`` if it is damaged."""
        digests = bytes.fromhex(data["digests"])
        starts = range(0, len(digests), DIGEST_BYTES)
        fingerprints = from_whole_prints(_numbers(data["fingerprints"]).reshape(-1, PRINT))
        if data.get("leaves"):
            leaves = _numbers(data["leaves"])
            fingerprints[:, PRINT:] = leaves.reshape(len(fingerprints), LENGTH - PRINT)
        if not np.isfinite(fingerprints).all():
            raise ValueError("a fingerprint is not finite")
        each = frozenset(digests[at : at + DIGEST_BYTES] for at in starts)
        return cls(fingerprints, each)

    @cached_property
    def _index(self) -> Index:
        return Index(self.fingerprints)

    @property
    def unconfirmed(self) -> np.ndarray:
        """Whether each picture is known by the print of its whole alone, as in a file of format 2.

        ``places`` may give such a place for other leaves in a like frame.
        """
        return self.fingerprints[:, KIND] == UNKNOWN

    def places(self, path: str) -> list[int]:
        """Return which of the fingerprints are of this file's picture, the nearest first.

        The file's leaves are looked for only if a stored print of leaves could refute a candidate.
        """
        if not len(self.fingerprints):
            return []
        own = fingerprint(path)
        near = self._index.candidates(own)
        if (self.fingerprints[near, KIND] != SHEET).all():
            return near.tolist()
        return next(self._index.copies(survey(path).fingerprint[None]))

    def has_prints(self, fingerprints: np.ndarray) -> np.ndarray:
        """Return whether each of (N, LENGTH) fingerprints is of one of these pictures."""
        return np.array([bool(copies) for copies in self._index.copies(fingerprints)], bool)

    def __contains__(self, path: str) -> bool:
        return bool(self.places(path) or (self.digests and digest(path) in self.digests))

    def among(self, samples: Sequence[Sample]) -> list[bool]:
        return list(in_threads(self.__contains__, [sample.path for sample in samples]))

    def __or__(self, other: "Learned") -> "Learned":
        both = np.concatenate([self.fingerprints, other.fingerprints])
        return Learned(np.unique(both, axis=0), self.digests | other.digests)


def leave_out_seen(
    catalog: Catalog,
    samples: Sequence[Sample],
    is_learned: Callable[[str], bool],
    strict: bool = True,
) -> tuple[list[Sample], list[str]]:
    """Return the samples to score, and a note on those whose file ``is_learned``.

    Unless ``strict`` they are only noted, since a published split must stay as it is.
    """
    known = list(in_threads(is_learned, [sample.path for sample in samples]))
    if not any(known):
        return list(samples), []
    names = listing(catalog.short(sample.path) for sample, old in zip(samples, known) if old)
    note = f"{'left out' if strict else 'scored'} images that the model trained on ({sum(known)})"
    return [s for s, old in zip(samples, known) if not (old and strict)], [f"{note}: {names}"]
