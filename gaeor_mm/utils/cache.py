"""Entries in the user's cache: each whole or absent, and never the cause of a failure."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from gaeor_mm.errors import InputError
from gaeor_mm.utils.files import cache_dir, whole_file

KEEP_FREE = 2 * 2**30  # bytes of the disk; below this the cache stops growing


def keep(entry: Path, content: bytes | memoryview) -> None:
    with suppress(OSError, InputError):
        cache_dir().mkdir(mode=0o700, parents=True, exist_ok=True)  # It holds copies of scans.
        entry.parent.mkdir(parents=True, exist_ok=True)
        if shutil.disk_usage(entry.parent).free > KEEP_FREE:
            with whole_file(entry) as scratch:
                scratch.write_bytes(content)


def trim(folder: Path, limit: int) -> None:
    """Delete the entries that have gone unused the longest, until ``limit`` bytes are left."""
    entries = []
    for place, _, names in os.walk(folder):
        for path in (os.path.join(place, name) for name in names):
            with suppress(OSError):  # Another process may be trimming too.
                status = os.lstat(path)
                entries.append((max(status.st_atime, status.st_mtime), status.st_size, path))
    for _, size, path in sorted(entries, reverse=True):
        limit -= size
        if limit < 0:
            with suppress(OSError):
                os.unlink(path)
