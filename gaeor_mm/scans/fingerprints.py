"""Recognising a picture that was saved again, resized, turned by quarters or mirrored.

A print is a small grey copy's inner product with a few fixed patterns of noise, each laid on it in
all eight ways. Turning the picture then only reorders the numbers, the distance between two prints
estimates that between the copies, and the picture cannot be rebuilt from them.

A fingerprint is one row that holds two prints. That of the whole picture finds candidates. A finer
one, of the picture with all but its leaves blanked, tells a copy from other leaves in a like frame.
Model files store fingerprints, so none of this may change within a format.
"""

import hashlib
import os
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

import numpy as np
from PIL import Image

from gaeor_mm.scans.cache import Arrays, remembered, stamp
from gaeor_mm.scans.images import DRAFT_SIDE, opened

SIDE, PATTERNS = 32, 6
FINE_SIDE = 256
PRINT = 8 * PATTERNS  # numbers
# A fingerprint's columns:
WHOLE = slice(0, PRINT)
LEAVES = slice(PRINT, 2 * PRINT)
EXTENT = 2 * PRINT  # the root of the share of the picture that its leaves' boxes take
PICTURE_SIDE = EXTENT + 1  # the root of its number of pixels, as it was decoded
GRAIN = EXTENT + 2  # one of those pixels, over the side of a leaf's box
KIND = EXTENT + 3  # whether the leaves' print is unknown, not wanted as in a photo, or there
UNKNOWN, PHOTO, SHEET = range(3)
LENGTH = KIND + 1
DIGEST_BYTES = 8
_LARGE = 2**19  # bytes; a smaller file is decoded again rather than cached
_FEW = 2000  # fingerprints are searched one by one in less time than SciPy takes to import


def _eight_ways(square: np.ndarray) -> np.ndarray:
    """(S, S) to (8, S·S)."""
    return np.array([np.rot90(side, n).ravel() for side in (square, square.T) for n in range(4)])


@cache
def _patterns(side: int) -> np.ndarray:
    """(PRINT, side²) of ±1, from a hash, which no library's release will change."""
    noise = hashlib.shake_256(b"gaeor_mm fingerprint").digest(PATTERNS * side**2 // 8)
    signs = np.unpackbits(np.frombuffer(noise, np.uint8)).reshape(PATTERNS, side, side) * 2.0 - 1
    return np.concatenate([_eight_ways(pattern) for pattern in signs]).astype(np.float32)


@cache
def _reorderings() -> np.ndarray:
    """(8, PRINT): how each way of laying the picture down reorders a print."""
    ways = _eight_ways(np.arange(4).reshape(2, 2)).tolist()
    table = [
        [ways.index(then) for then in _eight_ways(np.reshape(way, (2, 2))).tolist()] for way in ways
    ]
    return np.hstack([np.transpose(table) + 8 * pattern for pattern in range(PATTERNS)])


def from_whole_prints(prints: np.ndarray) -> np.ndarray:
    """Return (N, LENGTH) fingerprints of pictures of which only the whole's print is known."""
    rows = np.zeros((len(prints), LENGTH), np.float16)
    rows[:, WHOLE] = prints
    return rows


def fingerprint_of(image: Image.Image) -> np.ndarray:
    """Return a decoded picture's fingerprint, without the print of its leaves."""
    small = image.convert("L").resize((4 * SIDE,) * 2, Image.Resampling.BILINEAR, reducing_gap=3.0)
    grey = np.asarray(small.convert("F").resize((SIDE, SIDE), Image.Resampling.BILINEAR)).ravel()
    # The brightness counts a little, so that blank pictures differ too.
    whole = _patterns(SIDE) @ (grey - 0.98 * grey.mean()) / SIDE
    return from_whole_prints(whole[None])[0]


def with_leaves(fingerprint: np.ndarray, image: Image.Image, boxes: np.ndarray) -> np.ndarray:
    """Return a fingerprint with the print of its picture's leaves.

    The leaves stay where they lie and are taken with some ground, so the print does not hang on
    exactly where their outlines were found.

    Args:
        fingerprint: What ``fingerprint_of`` gives for the picture.
        image: The picture.
        boxes: (N, 4) left, top, right and bottom of its leaves, in its pixels.
    """
    import cv2

    row = fingerprint.copy()
    row[KIND] = SHEET
    if not len(boxes):
        return row
    square = (FINE_SIDE, FINE_SIDE)
    small = image.convert("L").resize(square, Image.Resampling.BILINEAR, reducing_gap=3.0)
    grey = np.asarray(small, np.float32)
    corners = np.reshape(boxes, (-1, 2, 2)) * np.divide(square, image.size)
    sizes = np.sqrt(np.prod(corners[:, 1] - corners[:, 0], axis=1))
    window = np.zeros(square, np.uint8)
    for (start, stop), size in zip(corners, sizes):
        margin = 2 + 0.04 * size
        left, top = np.round(start - margin).clip(0).astype(int)
        right, bottom = np.round(stop + margin).astype(int)
        window[top:bottom, left:right] = 1
    rim = window > cv2.erode(window, np.ones((3, 3), np.uint8), borderValue=0)
    leaves = (grey - np.median(grey[rim])) * window
    # Resizing moves an edge by part of a pixel, which must count for little beside a leaf's size.
    usual = np.average(sizes, weights=sizes**2)
    leaves = cv2.GaussianBlur(leaves, (0, 0), max(0.7, usual / 40))
    row[LEAVES] = _patterns(FINE_SIDE) @ leaves.ravel() / FINE_SIDE
    row[EXTENT] = np.sqrt(window.mean())
    row[PICTURE_SIDE] = np.sqrt(image.width * image.height)
    row[GRAIN] = FINE_SIDE / (usual * float(row[PICTURE_SIDE]))
    return row


def _strength(prints: np.ndarray) -> np.ndarray:
    """Return the root mean square, in grey levels, of what each print was made from."""
    return np.sqrt(np.square(prints, dtype=np.float32).mean(axis=-1))


def tolerance(fingerprint: np.ndarray) -> float:
    """How far a copy may lie, in grey levels: compression adds noise, and resizing moves edges."""
    contrast = float(_strength(fingerprint[WHOLE]))
    return min(0.8 + 0.01 * contrast, 0.1 * contrast)


def distances(own: np.ndarray, others: np.ndarray, part: slice) -> np.ndarray:
    """Return (N, 8) distances to N fingerprints by one print, for each way that ``own`` may lie."""
    return _strength(others[:, None, part] - own[part].astype(np.float32)[_reorderings()])


def same_leaves(own: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return which of N fingerprints, all candidates for copies of ``own``, their leaves allow."""
    whole = distances(own, others, WHOLE)
    contrast = np.maximum(_strength(own[LEAVES]), _strength(others[:, LEAVES]))
    extent = np.maximum(own[EXTENT], others[:, EXTENT])
    # Compression shifts the greys a little, and resizing moves edges by part of a pixel.
    moved = np.where(own[PICTURE_SIDE] == others[:, PICTURE_SIDE], 0.8, 2.4)
    moved *= np.maximum(own[GRAIN], others[:, GRAIN])
    allowed = extent + (0.008 + moved) * contrast
    gap = np.where(whole <= tolerance(own), distances(own, others, LEAVES), np.inf).min(axis=1)
    # Leaves that differ show it in the whole too, the more so the larger they are. If these don't,
    # the finder has read two copies differently.
    shown = gap * np.minimum(extent**2 / 0.3, 1 / 3)
    misread = whole.min(axis=1) < np.minimum(shown, 0.05 * contrast)
    # Nor can large leaves differ much in size, where the wholes differ only as by compression.
    resized = np.minimum(own[EXTENT], others[:, EXTENT]) < 0.88 * extent
    misread |= resized & (extent > 0.3) & (whole.min(axis=1) < 0.7)
    unjudged = (own[KIND] != SHEET) | (others[:, KIND] != SHEET)
    return (gap <= allowed) | misread | unjudged


@lru_cache(maxsize=2**17)
def _known(path: str, version: tuple[int, ...] | None) -> list[np.ndarray]:
    """The place for a file's fingerprint, which is empty until that is worked out."""
    return []


def fingerprint(path: str, decoded: Image.Image | None = None) -> np.ndarray:
    """Return ``fingerprint_of`` a file, which is decoded once however often it is asked for.

    Args:
        decoded: What ``opened(path, DRAFT_SIDE)`` gives, if the caller has that already.
    """

    def work() -> tuple[Arrays, bool]:
        with opened(path, at_least=DRAFT_SIDE) as image:
            return [fingerprint_of(image)], os.path.isfile(path) and os.path.getsize(path) > _LARGE

    known = _known(os.fspath(path), stamp(path) if os.path.exists(path) else None)
    if not known:
        known += [fingerprint_of(decoded)] if decoded else remembered(path, "fingerprints-2", work)
    return known[0]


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
        wholes = fingerprints[:, WHOLE].astype(float)
        return np.sort(wholes.reshape(-1, PATTERNS, 8)).reshape(-1, PRINT)

    def _near(self, key: np.ndarray, reach: float) -> np.ndarray:
        if self.tree is None:
            return np.flatnonzero(np.abs(self.keys - key).max(axis=1) <= reach)
        return np.array(self.tree.query_ball_point(key, reach, p=np.inf), int)

    def candidates(self, own: np.ndarray) -> np.ndarray:
        """Return the places of the pictures that are like this one as wholes, the nearest first."""
        limit = tolerance(own)
        near = self._near(self._keys(own[None])[0], 3 * limit)
        gaps = distances(own, self.fingerprints[near], WHOLE).min(axis=1)
        order = np.argsort(gaps, kind="stable")
        return near[order][gaps[order] <= limit]

    def copies(self, fingerprints: np.ndarray) -> Iterator[list[int]]:
        """For each of (N, LENGTH) fingerprints, the places of its copies, the nearest first."""
        for own in fingerprints:
            near = self.candidates(own)
            if (self.fingerprints[near] != own).any():
                near = near[same_leaves(own, self.fingerprints[near])]
            yield near.tolist()


def same_picture(fingerprints: np.ndarray) -> np.ndarray:
    """A number for each of (N, LENGTH) fingerprints, which copies share."""
    rows = np.ascontiguousarray(fingerprints, np.float16).reshape(-1, LENGTH)
    as_bytes = rows.view(f"V{2 * LENGTH}").ravel()  # which sort far faster than rows of numbers
    _, first, places = np.unique(as_bytes, return_index=True, return_inverse=True)
    distinct = rows[first]
    found = Index(distinct).copies(distinct)
    links = [(own, other) for own, copies in enumerate(found) for other in copies]
    return connected(len(distinct), links)[places]


def connected(count: int, links: Sequence[tuple[int, int]]) -> np.ndarray:
    """A number for each of ``count`` things, shared by those that a chain of links joins."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first, second = np.array(links, int).reshape(-1, 2).T
    graph = coo_array((np.ones(len(first), bool), (first, second)), (count, count))
    return connected_components(graph, directed=False)[1]
