"""What was worked out from a large scan, kept for all epochs, workers, ranks and runs."""

import hashlib
import io
import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from gaeor_mm.errors import InputError
from gaeor_mm.utils.files import PathLike, cache_dir, whole_file

_FOLDER = "scans-2"  # Count up whenever the same file would give other arrays.
_KEEP_FREE = 2 * 2**30  # bytes; below this the cache stops growing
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
        with suppress(OSError, InputError):
            entry.parent.mkdir(parents=True, exist_ok=True)
            if shutil.disk_usage(entry.parent).free > _KEEP_FREE:
                with whole_file(entry) as scratch:
                    scratch.write_bytes(content.getbuffer())
    return arrays
