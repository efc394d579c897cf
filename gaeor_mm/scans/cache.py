"""What was worked out from a large scan, kept for all epochs, workers, ranks and runs."""

import os
from collections.abc import Callable

from gaeor_mm.utils.cache import Arrays, fetch, keep
from gaeor_mm.utils.files import PathLike


def stamp(path: PathLike) -> tuple[int, ...]:
    """Return numbers that change whenever a file does, even if its size and date are put back."""
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def remembered(path: PathLike, kind: str, work: Callable[[], tuple[Arrays, bool]]) -> Arrays:
    """Return the arrays that are made of a file, from the cache if the file has not changed.

    Args:
        path: The file.
        kind: Names the work, with its settings and version.
        work: Makes the arrays, and says whether they are worth keeping.
    """
    if not os.path.isfile(path):
        return work()[0]
    key = ascii([kind, os.path.realpath(path), stamp(path)])
    if (kept := fetch(key)) is not None:
        return kept
    arrays, worth_keeping = work()
    if worth_keeping:
        keep(key, arrays)
    return arrays
