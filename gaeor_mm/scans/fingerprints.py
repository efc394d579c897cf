"""Recognising a picture that was saved again, resized, turned by quarters or mirrored.

A fingerprint is a small grey copy's inner product with a few fixed patterns of noise, each laid on
it in all eight ways. Turning the picture then only reorders the numbers, the distance between two
fingerprints estimates that between the copies, and the picture cannot be rebuilt from them.
Model files store fingerprints, so none of this may change within a format.
"""

import hashlib
import os
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

import numpy as np
from PIL import Image

from gaeor_mm.errors import InputError
from gaeor_mm.scans.cache import Arrays, remembered, stamp
from gaeor_mm.scans.images import DRAFT_SIDE, opened
from gaeor_mm.utils.threads import read_each

SIDE, PATTERNS = 32, 6
LENGTH = 8 * PATTERNS
DIGEST_BYTES = 8
_LARGE = 2**19  # bytes; a smaller file is decoded again rather than cached
_FEW = 2000  # fingerprints are searched one by one in less time than SciPy takes to import
Reading = np.ndarray | InputError  # an image's fingerprint, or why it has none


def _eight_ways(square: np.ndarray) -> np.ndarray:
    """(S, S) to (8, S·S)."""
    return np.array([np.rot90(side, n).ravel() for side in (square, square.T) for n in range(4)])


@cache
def _patterns() -> np.ndarray:
    """(LENGTH, SIDE²) of ±1, from a hash, which no library's release will change."""
    noise = hashlib.shake_256(b"gaeor_mm fingerprint").digest(PATTERNS * SIDE**2 // 8)
    signs = np.unpackbits(np.frombuffer(noise, np.uint8)).reshape(PATTERNS, SIDE, SIDE) * 2.0 - 1
    return np.concatenate([_eight_ways(pattern) for pattern in signs]).astype(np.float32)


@cache
def _reorderings() -> np.ndarray:
    """(8, LENGTH): how each way of laying the picture down reorders its fingerprint."""
    ways = _eight_ways(np.arange(4).reshape(2, 2)).tolist()
    table = [
        [ways.index(then) for then in _eight_ways(np.reshape(way, (2, 2))).tolist()] for way in ways
    ]
    return np.hstack([np.transpose(table) + 8 * pattern for pattern in range(PATTERNS)])


def fingerprint_of(image: Image.Image) -> np.ndarray:
    small = image.convert("L").resize((4 * SIDE,) * 2, Image.Resampling.BILINEAR, reducing_gap=3.0)
    grey = np.asarray(small.convert("F").resize((SIDE, SIDE), Image.Resampling.BILINEAR)).ravel()
    # The brightness counts a little, so that blank pictures differ too.
    return (_patterns() @ (grey - 0.98 * grey.mean()) / SIDE).astype(np.float16)


def tolerance(fingerprint: np.ndarray) -> float:
    """How far a copy may lie, in grey levels: compression adds noise, and resizing moves edges."""
    contrast = float(np.sqrt(np.square(fingerprint, dtype=float).mean()))
    return min(0.8 + 0.01 * contrast, 0.1 * contrast)


@lru_cache(maxsize=2**17)
def _known(path: str, version: tuple[int, ...] | None) -> list[np.ndarray]:
    """The place for a file's fingerprint, which is empty until that is worked out."""
    return []


def fingerprint(path: str, decoded: Image.Image | None = None) -> np.ndarray:
    """Of a file, which is decoded once however often it is asked for.

    Args:
        decoded: What ``opened(path, DRAFT_SIDE)`` gives, if the caller has that already.
    """

    def work() -> tuple[Arrays, bool]:
        with opened(path, at_least=DRAFT_SIDE) as image:
            return [fingerprint_of(image)], os.path.getsize(path) > _LARGE

    known = _known(os.fspath(path), stamp(path) if os.path.exists(path) else None)
    if not known:
        known += [fingerprint_of(decoded)] if decoded else remembered(path, "fingerprints", work)
    return known[0]


def read_fingerprints(paths: Sequence[str]) -> list[Reading]:
    return list(read_each(fingerprint, paths, "Checking"))


def digest(path: str) -> bytes:
    """A hash of the exact pixels, by which a model file of format 1 knows its training pictures."""
    with opened(path) as image:
        found = hashlib.sha256(repr(image.size).encode())
        for top in range(0, image.height, 256):
            found.update(image.crop((0, top, image.width, min(top + 256, image.height))).tobytes())
    return found.digest()[:DIGEST_BYTES]


class Index:
    """Finds the copies of a picture among many, in about the logarithm of their number."""

    def __init__(self, fingerprints: np.ndarray) -> None:
        self.fingerprints = fingerprints.reshape(-1, LENGTH)
        self.keys, self.tree = self._keys(self.fingerprints), None
        if len(self.keys) > _FEW:
            from scipy.spatial import KDTree

            self.tree = KDTree(self.keys)

    @staticmethod
    def _keys(fingerprints: np.ndarray) -> np.ndarray:
        """Each pattern's eight numbers in order, which is the same however the picture lies."""
        return np.sort(fingerprints.astype(float).reshape(-1, PATTERNS, 8)).reshape(-1, LENGTH)

    def _near(self, key: np.ndarray, reach: float) -> np.ndarray:
        if self.tree is None:
            return np.flatnonzero(np.abs(self.keys - key).max(axis=1) <= reach)
        return np.array(self.tree.query_ball_point(key, reach, p=np.inf), int)

    def copies(self, fingerprints: np.ndarray) -> Iterator[list[int]]:
        """For each of (N, LENGTH) fingerprints, the places of its copies, the nearest first."""
        for own, key in zip(fingerprints.astype(np.float32), self._keys(fingerprints)):
            limit = tolerance(own)
            near = self._near(key, 3 * limit)
            gaps = self.fingerprints[near, None] - own[_reorderings()]
            distances = np.sqrt(np.square(gaps).mean(axis=2)).min(axis=1)
            order = np.argsort(distances, kind="stable")
            yield near[order][distances[order] <= limit].tolist()


def same_picture(fingerprints: np.ndarray) -> np.ndarray:
    """A number for each of (N, LENGTH) fingerprints, which copies share."""
    distinct, places = np.unique(fingerprints.reshape(-1, LENGTH), axis=0, return_inverse=True)
    found = Index(distinct).copies(distinct)
    links = [(own, other) for own, copies in enumerate(found) for other in copies]
    return connected(len(distinct), links)[places.ravel()]


def connected(count: int, links: Sequence[tuple[int, int]]) -> np.ndarray:
    """A number for each of ``count`` things, shared by those that a chain of links joins."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first, second = np.array(links, int).reshape(-1, 2).T
    graph = coo_array((np.ones(len(first), bool), (first, second)), (count, count))
    return connected_components(graph, directed=False)[1]
