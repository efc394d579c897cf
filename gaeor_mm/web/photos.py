"""The photos that were sent, which lie in memory alone."""

import hashlib
import threading
from dataclasses import dataclass

from cachetools import LRUCache

from gaeor_mm.errors import InputError
from gaeor_mm.pages.photos import Shown
from gaeor_mm.scans.batching import Seen
from gaeor_mm.scans.held import HeldFile

MOST_BYTES = 200 * 2**20  # of one photo
MOST_PHOTOS = 100  # of one plant
PIECE = 4 * 2**20  # bytes in a request, all of which the server reads before it knows the sender
MEMORY = 2**30  # bytes; past them, what was used longest ago is forgotten
AT_ONCE = 500 * 2**20  # bytes of photos that the page counts on being held together
TOO_LARGE = f"It is over the limit of {MOST_BYTES // 2**20} MB."
TOO_MANY = f"One plant can have up to {MOST_PHOTOS} photos, of {AT_ONCE // 2**20} MB in all."


@dataclass
class Photo:
    """A file that was sent, with what has been worked out from it."""

    key: str  # a hash of its bytes
    file: HeldFile
    seen: Seen | InputError | None = None
    shown: Shown | None = None
    is_scene: bool | None = None  # and not of specimens on a ground; None until that matters

    def weight(self) -> int:
        """Return about how many bytes it takes."""
        parts = [self.file.content, *(self.shown.pictures if self.shown else ())]
        leaves = self.seen.leaves if isinstance(self.seen, Seen) else ()
        return min(MEMORY, sum(map(len, parts)) + sum(leaf.pixels.nbytes for leaf in leaves))


class Photos:
    """Holds the latest photos, so that they can be grouped and judged again."""

    def __init__(self) -> None:
        self._whole: LRUCache[str, Photo] = LRUCache(MEMORY, Photo.weight)
        self._begun: LRUCache[str, bytearray] = LRUCache(2 * MOST_BYTES, len)
        self._lock = threading.Lock()

    def receive(self, upload: str, start: int, size: int, piece: bytes) -> Photo | None:
        """Take a piece of a file, and return the photo once it is whole.

        Args:
            upload: The sender's name for this upload.
            start: Where the piece starts in the file.
            size: That of the whole file.
            piece: Its bytes.

        Raises:
            KeyError: The pieces before it are not here.
        """
        if max(size, start + len(piece)) > MOST_BYTES:
            raise InputError(TOO_LARGE)
        with self._lock:
            content = self._begun.pop(upload, bytearray())
            if len(content) != start:
                raise KeyError(upload)
            content += piece
            if len(content) < size:
                self._begun[upload] = content
                return None
            key = hashlib.sha256(content).hexdigest()[:32]
            return self._whole.setdefault(key, Photo(key, HeldFile(bytes(content))))

    def get(self, key: str) -> Photo | None:
        """Return a photo, unless it was never sent or is forgotten."""
        with self._lock:
            return self._whole.get(key)

    def keep(self, photo: Photo) -> None:
        """Count a photo again, now that more of it is worked out, unless it was removed."""
        with self._lock:
            if photo.key in self._whole:
                self._whole[photo.key] = photo

    def forget(self, key: str) -> None:
        """Let go of a photo."""
        with self._lock:
            self._whole.pop(key, None)
