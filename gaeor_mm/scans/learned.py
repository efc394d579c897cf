"""No peeking: the pictures that a model trained on, which no score may count."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gaeor_mm.errors import listing
from gaeor_mm.scans.catalog import Catalog, Sample
from gaeor_mm.scans.fingerprints import DIGEST_BYTES, LENGTH, Index, digest, fingerprint
from gaeor_mm.utils.threads import in_threads


@dataclass(frozen=True, eq=False)
class Learned:
    fingerprints: np.ndarray = field(default_factory=lambda: np.empty((0, LENGTH), np.float16))
    digests: frozenset[bytes] = frozenset()  # of format 1, which knows exact copies only

    def to_json(self) -> dict[str, str]:
        """Return the form in which a model's card holds these pictures."""
        fingerprints = base64.b64encode(self.fingerprints.astype("<f2").tobytes()).decode()
        return {"fingerprints": fingerprints, "digests": b"".join(sorted(self.digests)).hex()}

    @classmethod
    def from_json(cls, data: dict[str, str]) -> "Learned":
        """Read what ``to_json`` gave, and raise ``ValueError`` if it is damaged."""
        digests = bytes.fromhex(data["digests"])
        starts = range(0, len(digests), DIGEST_BYTES)
        fingerprints = np.frombuffer(base64.b64decode(data["fingerprints"]), "<f2")
        if not np.isfinite(fingerprints).all():
            raise ValueError("a fingerprint is not finite")
        each = frozenset(digests[at : at + DIGEST_BYTES] for at in starts)
        return cls(fingerprints.reshape(-1, LENGTH), each)

    @cached_property
    def _index(self) -> Index:
        return Index(self.fingerprints)

    def places(self, path: str) -> list[int]:
        """Which of the fingerprints are of this file's picture, the nearest first."""
        return next(self._index.copies(fingerprint(path)[None])) if len(self.fingerprints) else []

    def has_prints(self, fingerprints: np.ndarray) -> np.ndarray:
        return np.array([bool(copies) for copies in self._index.copies(fingerprints)], bool)

    def __contains__(self, path: str) -> bool:
        return bool(self.places(path) or (self.digests and digest(path) in self.digests))

    def among(self, samples: Sequence[Sample]) -> list[bool]:
        return list(in_threads(self.__contains__, [sample.path for sample in samples]))

    def __or__(self, other: "Learned") -> "Learned":
        both = np.concatenate([self.fingerprints, other.fingerprints])
        return Learned(np.unique(both, axis=0), self.digests | other.digests)


def leave_out_seen(
    catalog: Catalog, samples: Sequence[Sample], seen: Learned, strict: bool = True
) -> tuple[list[Sample], list[str]]:
    """The samples to score, and a note on those that were ``seen``.

    Unless ``strict`` they are only noted, since a published split must stay as it is.
    """
    known = seen.among(samples)
    if not any(known):
        return list(samples), []
    names = listing(catalog.short(sample.path) for sample, old in zip(samples, known) if old)
    note = f"{'left out' if strict else 'scored'} images that the model trained on ({sum(known)})"
    return [s for s, old in zip(samples, known) if not (old and strict)], [f"{note}: {names}"]
