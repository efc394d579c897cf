"""What was worked out from a large scan, kept for all epochs, workers, ranks and runs."""

import hashlib
import io
import os
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from gaeor_mm.utils.cache import keep, trim
from gaeor_mm.utils.files import PathLike, cache_dir

_FOLDER = "scans-2"  # Count up whenever the same file would give other arrays.
LIMIT = 20 * 10**9  # bytes that are left of earlier runs when a new one starts
Arrays = Sequence[np.ndarray]


def stamp(path: PathLike) -> tuple[int, ...]:
    """Changes whenever the file does, even if its size and date are put back."""
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def remembered(path: PathLike, kind: str, work: Callable[[], tuple[Arrays, bool]]) -> Arrays:
    """The arrays that ``work`` makes of a file, which also says whether they are worth keeping.

    Where the cache can't be written, the work is done each time.
    """
    if not os.path.isfile(path):
        return work()[0]
    key = hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()[:32]
    entry, now = cache_dir() / _FOLDER / kind / key[:2] / key[2:], repr(stamp(path)).encode()
    with suppress(OSError, ValueError, EOFError), entry.open("rb") as file:
        if file.readline().rstrip() == now:
            return [np.load(file) for _ in range(int(file.readline()))]

    arrays, worth_keeping = work()
    if worth_keeping:
        content = io.BytesIO()
        content.write(b"%s\n%d\n" % (now, len(arrays)))
        for array in arrays:
            np.save(content, array)
        keep(entry, content.getbuffer())
    return arrays


def trim_scans() -> None:
    trim(cache_dir() / _FOLDER, LIMIT)
