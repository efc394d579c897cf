"""Image files that lie in memory alone, under names that every reader takes for a path."""

import io
import os
import secrets
from typing import BinaryIO
from weakref import WeakValueDictionary

from gaeor_mm.utils.files import PathLike


class HeldFile:
    """A file's bytes, which ``path`` names for as long as this object lives.

    The disk has no file of that name, so nothing that is worked out from it enters the cache.
    """

    def __init__(self, content: bytes) -> None:
        self.content = content
        self.path = f"held-{secrets.token_hex(16)}"
        _HELD[self.path] = self


_HELD: WeakValueDictionary[str, HeldFile] = WeakValueDictionary()


def open_file(path: PathLike) -> BinaryIO:
    """Open a file for reading, whether it is held in memory or lies on disk."""
    if held := _HELD.get(os.fspath(path)):
        return io.BytesIO(held.content)
    return open(path, "rb")
