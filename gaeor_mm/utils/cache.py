"""The one cache: arrays under a key, each entry whole or absent. It never causes a failure."""

import json
import os
import shutil
import sqlite3
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import diskcache
import numpy as np
import safetensors.numpy

from gaeor_mm.utils.files import cache_dir

LIMIT = 25 * 10**9  # bytes; past them, the oldest entries go
KEEP_FREE = 2 * 2**30  # bytes of the disk; below this the cache stops growing
Arrays = Sequence[np.ndarray]
_UNUSABLE = (OSError, sqlite3.Error, diskcache.Timeout)
_DAMAGED = (ValueError, TypeError, KeyError, safetensors.SafetensorError)


class _BytesOnly(diskcache.Disk):
    """Refuses the pickles that DiskCache would open, since we never write one."""

    def fetch(self, mode: int, *args: Any) -> Any:
        if mode == diskcache.core.MODE_PICKLE:
            raise ValueError("the cache holds a pickle")
        return super().fetch(mode, *args)


@lru_cache(maxsize=1)
def _opened(folder: Path, process: int) -> diskcache.Cache:
    """Open the cache once in each process, as a connection to SQLite must not cross a fork."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # It holds copies of scans.
    # Write-ahead logging needs shared memory, which a cluster's network folders don't give.
    options = {"size_limit": LIMIT, "sqlite_journal_mode": "truncate", "sqlite_mmap_size": 0}
    return diskcache.Cache(folder / "arrays", 5, _BytesOnly, sqlite_synchronous=0, **options)


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4, "little")


def fetch(key: str) -> list[np.ndarray] | None:
    """Return the arrays under a key, or None if there are none or they fail their checksum."""
    with suppress(*_UNUSABLE, *_DAMAGED):
        content = _opened(cache_dir(), os.getpid()).get(key)
        if content and content[:4] == _checksum(content[4:]):
            stored = safetensors.numpy.load(content[4:])
            layouts = json.loads(stored["layouts"].tobytes())
            return [
                stored[str(n)].view(kind).reshape(shape) for n, (kind, shape) in enumerate(layouts)
            ]
    return None


def holds(key: str) -> bool:
    """Return whether there is an entry under a key, without reading it."""
    with suppress(*_UNUSABLE):
        return key in _opened(cache_dir(), os.getpid())
    return False


def keep(key: str, arrays: Arrays) -> None:
    """Put arrays under a key, if the cache can be written and the disk has room."""
    # As bytes, since safetensors has no type for text. Reading .npy in threads can crash Python.
    stored = {str(n): np.frombuffer(array.tobytes(), np.uint8) for n, array in enumerate(arrays)}
    layouts = json.dumps([(array.dtype.str, array.shape) for array in arrays])
    content = safetensors.numpy.save(
        {**stored, "layouts": np.frombuffer(layouts.encode(), np.uint8)}
    )
    with suppress(*_UNUSABLE):
        cache = _opened(cache_dir(), os.getpid())
        if shutil.disk_usage(cache.directory).free > KEEP_FREE:
            cache.set(key, _checksum(content) + content)
